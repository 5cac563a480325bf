// What becomes of an instance whose probe gets no result, although probes are offered.
#pragma once

#include "engine/pools/fleet_state.h"

namespace sluice::pools {

// The pool's `overdue_ms` applies if it is shorter.
inline constexpr uint64_t kLongestProbeWaitMs = 300'000;

// True if the machine's instance has waited long enough. It then takes no other ready machine, and the pool is overdue.
[[nodiscard]] bool give_up_on_probe(FleetState& state, ScaleSet& set, const Machine& machine);

// Whether the pool's failure is one that give_up_on_probe has noted.
[[nodiscard]] bool has_unanswered_probe(const ScaleSet& set);
void forget_unanswered_probe(FleetState& state, ScaleSet& set);

}  // namespace sluice::pools
