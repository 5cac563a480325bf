#include "engine/admission/bucket.h"

#include <algorithm>

namespace sluice {
namespace {

// tend_branched moves an anchor to no less than this age, and by at least a day, in which any tariff gains a token.
constexpr uint64_t kYoungestMovedAnchorMs = kOldestAnchorMs - 2 * kDayMs;

// Moves the anchor over the periods that paid something back, so that a full bucket's age is how long it has been full.
Bucket credited(const Terms& terms, Bucket bucket) {
  if (bucket.age_ms < terms.period_ms) return bucket;
  const uint64_t periods = std::min(bucket.age_ms / terms.period_ms, divide_up(bucket.spent, terms.refill));
  return {bucket.age_ms - periods * terms.period_ms, bucket.spent - std::min(bucket.spent, periods * terms.refill)};
}

// One change of limit, made `since_ms` ago: credit under the old terms until then, and keep what was still spent.
Bucket change_terms(const Terms& from, const Terms& to, Bucket bucket, uint64_t since_ms) {
  since_ms = std::min(since_ms, bucket.age_ms);
  bucket.age_ms -= since_ms;
  const bool same_rhythm = from.period_ms == to.period_ms && from.mode == to.mode;
  if (same_rhythm && to.mode == Refill::stepped) {
    bucket = credited(from, bucket);
    return {bucket.age_ms + since_ms, std::min<uint64_t>(bucket.spent, to.capacity)};
  }
  const Balance then = balance_of(from, bucket);
  if (then.owed == 0) return kForgottenBucket;
  const uint64_t owed = std::min<uint64_t>(then.owed, to.capacity);
  if (same_rhythm && from.refill == to.refill) return {then.age_ms + since_ms, then.spent - then.owed + owed};
  return {since_ms, owed};
}

Bucket enter_child(const Tariff& parent, const Tariff& child, Bucket bucket, uint64_t now_ms) {
  return change_terms(parent, child, bucket, now_ms - std::min(now_ms, child.since_ms));
}

Bucket descend(const LimitBook& book, const Tariff& ancestor, const Tariff& to, Bucket bucket, uint64_t now_ms) {
  const Tariff& parent = book.tariffs()[to.parent];
  if (&parent != &ancestor) bucket = descend(book, ancestor, parent, bucket, now_ms);
  return enter_child(parent, to, bucket, now_ms);
}

// The entry may belong to any descendant of its tariff, and only a check, which brings the name, can tell which.
Fullness tend_branched(const Tariff& tariff, Bucket& bucket) {
  if (bucket.age_ms >= tariff.forgotten_at_age_ms(bucket.spent)) return Fullness::forgotten;
  if (bucket.age_ms <= kOldestAnchorMs) return Fullness::owed;
  const uint64_t shift_ms = (bucket.age_ms - kYoungestMovedAnchorMs) / tariff.period_ms * tariff.period_ms;
  const __uint128_t credit = static_cast<__uint128_t>(shift_ms) * tariff.slowest_refill / tariff.slowest_period_ms;
  if (credit >= bucket.spent) return Fullness::forgotten;
  bucket = {bucket.age_ms - shift_ms, bucket.spent - static_cast<uint64_t>(credit)};
  return Fullness::owed;
}

Fullness tend_settled(const Tariff& tariff, Bucket& bucket) {
  const Bucket now = credited(tariff, bucket);
  if (bucket.age_ms > kOldestAnchorMs) bucket = now;
  if (tariff.mode == Refill::smooth) return balance_of(tariff, now).owed > 0 ? Fullness::owed : Fullness::forgotten;
  if (now.spent > 0) return Fullness::owed;
  return now.age_ms < kRhythmPeriods * tariff.period_ms ? Fullness::full : Fullness::forgotten;
}

}  // namespace

Bucket carry_over(const LimitBook& book, const Tariff& from, const Tariff& to, Bucket bucket, uint64_t now_ms) {
  for (uint32_t at = to.parent; at != Tariff::kNone; at = book.tariffs()[at].parent) {
    if (&book.tariffs()[at] == &from) return descend(book, from, to, bucket, now_ms);
  }
  return change_terms(from, to, bucket, 0);
}

Fullness tend(const LimitBook& book, uint64_t& state, uint64_t now_ms, uint64_t gap_ms, uint64_t adopted_ms) {
  const Tariff* tariff = book.tariff_of(code_of(state));
  if (tariff == nullptr) return Fullness::forgotten;
  Bucket bucket{age_ms_of(state, now_ms - gap_ms) + gap_ms, code_of(state) - tariff->first_code};
  while (tariff->heir != Tariff::kNone) {
    const Tariff& heir = book.tariffs()[tariff->heir];
    bucket = enter_child(*tariff, heir, bucket, now_ms);
    tariff = &heir;
  }
  // Only a check can have set an anchor this late, and it knew where the entry belongs.
  const bool checked_since = bucket.age_ms < kYoungestMovedAnchorMs && now_ms > adopted_ms + bucket.age_ms;
  const Fullness fullness =
      tariff->branched && !checked_since ? tend_branched(*tariff, bucket) : tend_settled(*tariff, bucket);
  const uint64_t tended = pack_state(now_ms - bucket.age_ms, tariff->first_code + bucket.spent);
  if (fullness != Fullness::forgotten && tended != state) state = tended;
  return fullness;
}

}  // namespace sluice
