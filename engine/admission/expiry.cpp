#include "engine/admission/expiry.h"

#include "engine/admission/holds.h"
#include "engine/admission/window_counter.h"

namespace sluice {
namespace {

bool has_counter_expired(uint64_t key, uint64_t state, uint64_t now_ms, uint64_t gap_ms, Calendar& calendar) {
  // An end in seconds may have wrapped during a long gap, which it cannot have outlasted.
  if (!counts_in_days(key) && gap_ms > 2 * kHourS * 1000) return true;
  if (!calendar.is_known()) return false;
  return unpack_any_counter(key, state, calendar.unix_ms(now_ms) / 1000).count == 0;
}

}  // namespace

bool has_expired(const BucketTable& table, uint64_t key, uint64_t state, uint64_t now_ns, uint64_t gap_ms,
                 Calendar& calendar) {
  if (!is_counting_state(state)) return throttle_debt_ns(state, now_ns - gap_ms * kNsPerMs) <= gap_ms * kNsPerMs;
  const uint64_t now_ms = now_ns / kNsPerMs;
  switch (counting_kind_of(key)) {
    case CountingKind::hold:
      return has_hold_ended(state, now_ms, gap_ms);
    case CountingKind::hold_slot:
      return is_slot_unneeded(table, key, now_ms, gap_ms);
    default:
      return has_counter_expired(key, state, now_ms, gap_ms, calendar);
  }
}

}  // namespace sluice
