// Proposes a weekly schedule from a history of demand.
//
// The days of the week are split into busy and quiet ones, if they differ enough. For each hour of each kind of day,
// the counting model tells how many scale-outs would be cold at each size. A price is put on a cold scale-out, each
// hour gets the size that then costs least, and the price is the lowest at which few enough are cold. A change of size
// has a price too, which keeps the schedule short and the chance peaks of the history out of it.
#pragma once

#include <span>
#include <string>

#include "engine/pool_sizing/sizing.h"

namespace sluice::pools {

// The pool has the settings of the conditions, the given state, a constant size, and schedules for the hours that need
// more, if any do. It reaches the goal on `demand`, unless a few rounds of enlarging it were not enough.
[[nodiscard]] PoolSpec fit_schedule(std::span<const DemandStep> demand, const Goal& goal, Power power,
                                    const std::string& time_zone, const Conditions& conditions,
                                    const OnProgress& on_progress);

}  // namespace sluice::pools
