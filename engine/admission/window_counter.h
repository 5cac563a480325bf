// The arithmetic of a quota's counter, which holds a count and the end of the window in which it was counted.
// tables/buckets/counting_entry.h draws it.
//
// The end is stored in seconds for a window that is shorter than a day, and otherwise in days. Only its low 21 bits are
// stored, which for seconds wrap after 24 days, so it is read relative to the present.
#pragma once

#include <cstdint>

#include "tables/buckets/counting_entry.h"
#include "tables/limits/policy_rules.h"

namespace sluice {

inline constexpr unsigned kCountBits = 33;
inline constexpr unsigned kWindowEndBits = kPayloadBits - kCountBits;
inline constexpr uint64_t kMaxCount = (uint64_t{1} << kCountBits) - 1;  // a count that would pass this stays at it
static_assert(kMaxQuota < kMaxCount);

inline constexpr uint64_t kNsPerS = 1'000'000'000;
inline constexpr uint64_t kHourS = 3'600;
inline constexpr uint64_t kDayS = 24 * kHourS;

// The longest that each window can be, by Window.
inline constexpr uint64_t kLongestWindowS[] = {0, 1, 60, kHourS, kDayS, 7 * kDayS, 31 * kDayS, 366 * kDayS};

struct WindowCounter {
  uint64_t count = 0;
  uint64_t end_s = 0;  // Unix time
};

constexpr bool counts_in_days(uint64_t key) { return counting_kind_of(key) == CountingKind::counter_in_days; }

constexpr uint64_t pack_counter(uint64_t key, uint32_t tag, WindowCounter counter) {
  const uint64_t end = counts_in_days(key) ? counter.end_s / kDayS : counter.end_s;
  return counting_state(tag, low_bits(end, kWindowEndBits) << kCountBits | counter.count);
}

// The counter in an entry, or WindowCounter{} if its window has ended.
//
// The clock can have gone back while the server was down, so the counter of the next window is in force too. One that
// ends later still was written under a clock that was wrong, and must not keep its subscription out until then.
constexpr WindowCounter unpack_counter(uint64_t key, uint64_t state, uint64_t longest_window_s, uint64_t unix_s) {
  const uint64_t now = counts_in_days(key) ? unix_s / kDayS : unix_s;
  const uint64_t end = now + low_bits((payload_of(state) >> kCountBits) - now, kWindowEndBits);
  const uint64_t end_s = counts_in_days(key) ? end * kDayS : end;
  if (end == now || end_s - unix_s > 2 * longest_window_s) return {};
  return {low_bits(state, kCountBits), end_s};
}
constexpr WindowCounter unpack_counter(uint64_t key, uint64_t state, Window window, uint64_t unix_s) {
  return unpack_counter(key, state, kLongestWindowS[static_cast<size_t>(window)], unix_s);
}

// The same without the counter's policy, which allows for the longest window that its key can have.
constexpr WindowCounter unpack_any_counter(uint64_t key, uint64_t state, uint64_t unix_s) {
  return unpack_counter(key, state, counts_in_days(key) ? Window::year : Window::hour, unix_s);
}

}  // namespace sluice
