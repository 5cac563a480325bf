#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "io/protocol/rls/series.h"

namespace sluice {

// The hits of one series. A descriptor that takes its counter across a threshold has hits on both sides of it.
struct RlsHits {
  // `left_before` is what the limit had left before these hits.
  void add_limited(uint64_t hits, uint64_t limit, uint64_t left_before, bool is_over, bool is_shadow_rule,
                   uint8_t near_limit_percent) {
    const uint64_t fitting = std::min(hits, left_before);
    const uint64_t near_span = limit - limit * near_limit_percent / 100;
    add_to(total, hits);
    add_to(near_limit, std::min(left_before, near_span) - std::min(left_before - fitting, near_span));
    add_to(is_over ? over_limit : within_limit, is_over ? hits - fitting : hits);
    if (is_over && is_shadow_rule) add_to(shadow_mode, hits - fitting);
  }
  void add_unlimited(uint64_t hits) {
    add_to(total, hits);
    add_to(within_limit, hits);
  }

  // One descriptor can bring nearly 2^64 hits, and a counter that wrapped would read as a restart.
  static void add_to(uint64_t& sum, uint64_t hits) { sum += std::min(hits, UINT64_MAX - sum); }

  uint64_t total = 0;
  uint64_t within_limit = 0;
  uint64_t over_limit = 0;
  uint64_t near_limit = 0;
  uint64_t shadow_mode = 0;
  uint64_t negative = 0;
};

// One worker's part of the metrics of Envoy's rate-limit service.
class RlsHitCounts {
 public:
  explicit RlsHitCounts(RlsSeriesTable& table) : series(&table), by_series(RlsSeriesTable::kMaxSeries) {}

  RlsSeriesTable* series;
  std::vector<RlsHits> by_series;
  uint64_t call_count = 0;  // includes the next
  uint64_t error_count = 0;
};

}  // namespace sluice
