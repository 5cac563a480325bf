#pragma once

#include <cstdint>

namespace sluice::pools {

// The most that one fleet holds, so that its memory has a bound. Scale sets and machines count until they are
// forgotten. A fleet that was saved with more still loads; it can shrink, but not grow.
struct FleetLimits {
  uint64_t subscriptions = 20'000;
  uint64_t scale_sets = 20'000;  // and so pools, since each needs a scale set of its own
  uint64_t machines = 500'000;
  uint64_t document_bytes = 128 << 20;  // of all scale sets and pools
  uint64_t details_bytes = 256 << 20;   // of all machines
};

// Details up to this size are taken even past the limit, so that an address always fits.
inline constexpr uint64_t kSmallDetailsBytes = 256;

}  // namespace sluice::pools
