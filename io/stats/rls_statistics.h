#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sluice {

// The hits of the rules of Envoy's rate-limit service that have these labels.
struct RlsSeriesStatistics {
  std::string domain;
  std::string key1;
  std::string key2;  // empty for a rule at the first level
  uint64_t total_hits = 0;
  uint64_t within_limit = 0;
  uint64_t over_limit = 0;
  uint64_t near_limit = 0;
  uint64_t shadow_mode = 0;
  uint64_t negative_hits = 0;
};

struct RlsStatistics {
  uint64_t calls = 0;  // includes the next
  uint64_t errors = 0;
  std::vector<RlsSeriesStatistics> series;
};

// Sorts the series by their labels, and adds up those whose labels are the same.
void merge_series(std::vector<RlsSeriesStatistics>& series);

}  // namespace sluice
