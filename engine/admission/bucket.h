// The arithmetic of one policy bucket. Its clock ticks in whole milliseconds.
#pragma once

#include <cstdint>

#include "tables/entry.h"
#include "tables/limit_book.h"
#include "tables/policy_rules.h"

namespace sluice {

inline constexpr uint64_t kNsPerMs = 1'000'000;
inline constexpr uint64_t kDayMs = 86'400'000;

// A pass leaves no anchor older than kOldestAnchorMs, and is forced if none began within kLongestGapMs.
inline constexpr uint64_t kOldestAnchorMs = kRhythmPeriods * kMaxPeriodMs;
inline constexpr uint64_t kLongestGapMs = 6 * kDayMs;
static_assert(kOldestAnchorMs + kLongestGapMs < kAnchorWrapMs);
static_assert(~uint64_t{0} / kNsPerMs / kMinPeriodMs <= ~uint64_t{0} / kMaxTokens, "periods times refill must fit");
static_assert(4 * uint64_t{kMaxTokens} <= ~uint64_t{0} / kMaxPeriodMs, "tokens times a period must fit");

// An entry's state, unpacked: `spent` tokens were missing `age_ms` ago, at a beat of its rhythm.
struct Bucket {
  uint64_t age_ms = 0;
  uint64_t spent = 0;
};
inline constexpr Bucket kForgottenBucket{kOldestAnchorMs, 0};

// A bucket credited up to now, with its anchor at the latest beat. It lacks `owed` tokens; if it is smooth, that is
// `spent` less what has accrued since the beat.
struct Balance : Bucket {
  uint64_t owed = 0;
};

constexpr uint64_t divide_up(uint64_t dividend, uint64_t divisor) { return (dividend + divisor - 1) / divisor; }

inline Balance balance_of(const Terms& terms, Bucket bucket) {
  if (bucket.age_ms >= terms.period_ms) {
    const uint64_t periods = bucket.age_ms / terms.period_ms;
    if (periods >= kRhythmPeriods && (periods - kRhythmPeriods) * terms.refill >= bucket.spent) return {};
    const uint64_t credit = periods * terms.refill;
    bucket = {bucket.age_ms % terms.period_ms, bucket.spent > credit ? bucket.spent - credit : 0};
  }
  if (terms.mode == Refill::stepped) return {bucket, bucket.spent};
  const uint64_t accrued = bucket.age_ms * terms.refill / terms.period_ms;
  return accrued >= bucket.spent ? Balance{} : Balance{bucket, bucket.spent - accrued};
}

inline void spend(Balance& balance, uint64_t cost) {
  balance.spent += cost;
  balance.owed += cost;
}

// How long until the bucket has gained that many tokens, from 1 up.
inline uint64_t ms_to_gain(const Terms& terms, const Balance& balance, uint64_t tokens) {
  if (terms.mode == Refill::stepped) {
    return (tokens <= terms.refill ? 1 : divide_up(tokens, terms.refill)) * terms.period_ms - balance.age_ms;
  }
  return divide_up((balance.spent - balance.owed + tokens) * terms.period_ms, terms.refill) - balance.age_ms;
}

// A bucket that was written under tariff `from`, as it stands under `to` after the reloads in between.
Bucket carry_over(const LimitBook& book, const Tariff& from, const Tariff& to, Bucket bucket, uint64_t now_ms);

// How far a bucket has refilled. A full one may be dropped to make room; dropping a forgotten one changes no answer.
enum class Fullness : uint8_t { owed, full, forgotten };

// The refill pass's work on one entry, whose anchor was last in range `gap_ms` ago. It rewrites the state only to keep
// the anchor from wrapping, or to hand the entry to its tariff's heir. The book has been in use since `adopted_ms`.
Fullness tend(const LimitBook& book, uint64_t& state, uint64_t now_ms, uint64_t gap_ms, uint64_t adopted_ms);

}  // namespace sluice
