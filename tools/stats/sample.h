#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/azure/pacer/statistics.h"
#include "io/stats/status_pages.h"

namespace sluice {

// The statistics of all nodes, from one round of asking.
struct StatsSample {
  Status status;                         // the sum over the nodes that answered
  std::vector<std::string> shard_names;  // one for each shard in `status`
  std::vector<std::string> failures;     // why the other nodes did not answer; safe to print
  double taken_at_seconds = 0;
  bool is_sum = false;                     // several nodes were asked
  std::optional<pacer::Statistics> proxy;  // the sum over those that are proxies

  [[nodiscard]] bool has_answer() const { return !shard_names.empty() || proxy.has_value(); }
};

// Never negative, although a policy that one reload removed and another restored counts from zero again.
inline uint64_t growth(uint64_t count, uint64_t earlier_count) { return count - std::min(count, earlier_count); }

// How fast a count has grown between two samples.
inline uint64_t per_second(uint64_t grown_by, const StatsSample& sample, const StatsSample& earlier) {
  return std::llround(grown_by / (sample.taken_at_seconds - earlier.taken_at_seconds));
}

}  // namespace sluice
