#pragma once

#include <cstdint>

#include "sluice/check.h"

namespace sluice {

// A check of cost 0 only looks at its buckets, and is not counted. Nor is a check that could have paid, in a group that
// another refused.
struct VerdictCounts {
  uint64_t admitted = 0;  // includes the next two
  uint64_t shadow_refused = 0;
  uint64_t admitted_when_full = 0;
  uint64_t throttled = 0;
  uint64_t too_costly = 0;
  uint64_t overloaded = 0;
  uint64_t refunds = 0;
  uint64_t blocked = 0;
  uint64_t settlements = 0;  // includes the next
  uint64_t settled_when_full = 0;

  bool operator==(const VerdictCounts&) const = default;

  void count_refusal(Verdict verdict) {
    ++(verdict == Verdict::throttled    ? throttled
       : verdict == Verdict::too_costly ? too_costly
       : verdict == Verdict::blocked    ? blocked
                                        : overloaded);
  }

  VerdictCounts& operator+=(const VerdictCounts& other) {
    admitted += other.admitted;
    shadow_refused += other.shadow_refused;
    admitted_when_full += other.admitted_when_full;
    throttled += other.throttled;
    too_costly += other.too_costly;
    overloaded += other.overloaded;
    refunds += other.refunds;
    blocked += other.blocked;
    settlements += other.settlements;
    settled_when_full += other.settled_when_full;
    return *this;
  }
};

}  // namespace sluice
