#pragma once

#include <cstdint>

namespace sluice {

// Looks (cost 0) are not counted.
struct VerdictCounts {
  uint64_t admitted = 0;  // with the two below
  uint64_t shadow_refused = 0;
  uint64_t admitted_when_full = 0;
  uint64_t throttled = 0;
  uint64_t too_costly = 0;
  uint64_t overloaded = 0;
  uint64_t refunds = 0;

  VerdictCounts& operator+=(const VerdictCounts& other) {
    admitted += other.admitted;
    shadow_refused += other.shadow_refused;
    admitted_when_full += other.admitted_when_full;
    throttled += other.throttled;
    too_costly += other.too_costly;
    overloaded += other.overloaded;
    refunds += other.refunds;
    return *this;
  }
};

}  // namespace sluice
