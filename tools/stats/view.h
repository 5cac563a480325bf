#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "io/admin/status_pages.h"

namespace sluice {

// The nodes that answered, at one moment.
struct StatsSample {
  Status status;                         // their sum
  std::vector<std::string> shard_names;  // for each of its shards
  std::vector<std::string> failures;     // of the others; safe to print
  double taken_at_seconds = 0;
};

// As text that is safe for a terminal. An `earlier` sample of the same nodes adds rates. The tables give up their
// least busy rows to fit in `max_lines`.
std::string stats_text(const StatsSample& sample, const StatsSample* earlier = nullptr, size_t max_lines = SIZE_MAX);

}  // namespace sluice
