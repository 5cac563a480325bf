// Private to FleetState.
#pragma once

#include <cstdint>

#include "engine/pools/fleet_state.h"

namespace sluice::pools {

// Adds a timer that must be new, or removes one that must be there. An `at_ms` of 0 is no timer.
void set_timer(FleetState::Timers& timers, uint64_t at_ms, uint64_t serial, bool present);

// Marks the zones that the scale set lists, and drops other zones once they are empty. A scale set that lists no zones
// gets a single zone with an empty name.
void offer_zones(ScaleSet& set);

}  // namespace sluice::pools
