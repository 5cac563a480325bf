// Machines that fail their probes one after another make their pool degraded, and in the end slow its refills.
#pragma once

#include <string>

#include "engine/pools/fleet_state.h"

namespace sluice::pools {

// These two may begin or end a pause, and leave it to the caller to keep the pool at its target.
void count_failed_probe(FleetState& state, ScaleSet& set, const std::string& failure);
void forget_failed_probes(FleetState& state, ScaleSet& set);

}  // namespace sluice::pools
