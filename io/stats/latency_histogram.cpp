#include "io/stats/latency_histogram.h"

#include <algorithm>
#include <numeric>

namespace sluice {

LatencyHistogram& LatencyHistogram::operator+=(const LatencyHistogram& other) {
  for (size_t bucket = 0; bucket < counts.size(); ++bucket) counts[bucket] += other.counts[bucket];
  total_us += other.total_us;
  return *this;
}

// No count goes below zero, even if a server has been restarted in between.
LatencyHistogram LatencyHistogram::since(const LatencyHistogram& earlier) const {
  LatencyHistogram growth = *this;
  for (size_t bucket = 0; bucket < counts.size(); ++bucket) {
    growth.counts[bucket] -= std::min(counts[bucket], earlier.counts[bucket]);
  }
  growth.total_us -= std::min(total_us, earlier.total_us);
  return growth;
}

uint64_t LatencyHistogram::count() const { return std::accumulate(counts.begin(), counts.end(), uint64_t{0}); }

std::optional<uint64_t> LatencyHistogram::quantile_us(uint64_t per_mille) const {
  const uint64_t rank = (count() * per_mille + 999) / 1000;
  uint64_t within_count = 0;
  for (size_t bucket = 0; rank > 0 && bucket < kBoundsUs.size(); ++bucket) {
    within_count += counts[bucket];
    if (within_count >= rank) return kBoundsUs[bucket];
  }
  return std::nullopt;
}

}  // namespace sluice
