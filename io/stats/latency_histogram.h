#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace sluice {

// How long requests took, from their arrival to their answer. docs/monitoring.md says what those two mean.
struct LatencyHistogram {
  // Bucket N holds the times up to bound N that no earlier bucket holds. One more bucket holds the rest.
  static constexpr std::array<uint64_t, 20> kBoundsUs = {
      5,      10,     25,     50,      100,     250,     500,       1'000,     2'500,     5'000,
      10'000, 25'000, 50'000, 100'000, 250'000, 500'000, 1'000'000, 2'500'000, 5'000'000, 10'000'000};

  // Nearly all times are in the first few buckets, where this is faster than a binary search.
  static size_t bucket_of(uint64_t time_us) {
    size_t bucket = 0;
    while (bucket < kBoundsUs.size() && time_us > kBoundsUs[bucket]) ++bucket;
    return bucket;
  }

  // Counts requests that each took this long.
  void add(uint64_t time_ns, uint64_t request_count) {
    counts[bucket_of((time_ns + 999) / 1000)] += request_count;
    total_us += (time_ns * request_count + 500) / 1000;
  }

  LatencyHistogram& operator+=(const LatencyHistogram& other);
  // The requests that have been counted since `earlier` was copied from this histogram.
  [[nodiscard]] LatencyHistogram since(const LatencyHistogram& earlier) const;

  [[nodiscard]] uint64_t count() const;
  // The least bound within which so many of every thousand requests were answered. There is none if the histogram is
  // empty, or if too many took longer than the last bound.
  [[nodiscard]] std::optional<uint64_t> quantile_us(uint64_t per_mille) const;

  std::array<uint64_t, kBoundsUs.size() + 1> counts = {};
  uint64_t total_us = 0;  // in nanoseconds, it could wrap within weeks on a busy server
};

}  // namespace sluice
