#pragma once

#include <cstddef>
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

// Formats a sample as text that is safe for a terminal. Given an `earlier` sample of the same nodes, it also shows
// rates. The least busy rows of the tables are dropped as needed to fit in `max_lines`.
std::string stats_text(const StatsSample& sample, const StatsSample* earlier = nullptr, size_t max_lines = SIZE_MAX);

}  // namespace sluice
