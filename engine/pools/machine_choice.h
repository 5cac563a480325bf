// Which of a pool's machines is handed out next, and which is given up first.
#pragma once

#include "engine/pools/scale_set.h"

namespace sluice::pools {

[[nodiscard]] const Machine* oldest_ready_in(const ByReadiness& machines);  // or null

// With `shuns_failing`, a failing zone comes last even if it has the only ready machines.
[[nodiscard]] const Zone& zone_for_scale_out(const ScaleSet& set, bool shuns_failing = false);
[[nodiscard]] const Machine* machine_to_hand_out(const ScaleSet& set, const Zone& zone);  // null if none is ready
// The zone must have a pooled machine.
[[nodiscard]] const Machine& machine_to_trim(const ScaleSet& set, const Zone& zone);

}  // namespace sluice::pools
