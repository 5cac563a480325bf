// The steps that every way of giving an instance a machine has in common.
#pragma once

#include "engine/pools/fleet_state.h"

namespace sluice::pools {

// Turns a ready machine into the instance's own. Call it within FleetState::edit().
void hand_out(Machine& ready, Instance instance);

// For an instance that has lost its machine and needs a new one. If it counted as warm, it now counts as cold instead.
void count_as_cold(FleetState& state, ScaleSet& set, Instance& instance);

}  // namespace sluice::pools
