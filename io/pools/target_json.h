// Schedules and dynamic sizing in a pool's JSON.
#pragma once

#include <string>
#include <vector>

#include "engine/pools/fleet_state.h"
#include "io/base/json_writer.h"

namespace sluice::pools {

// PoolSpec::schedules for those that a user has typed. Throws a Refusal. One that is among the `stored` schedules is
// taken even if its time zone is no longer installed.
[[nodiscard]] std::string read_schedules(const std::vector<std::string>& typed, std::string_view stored = {});

// The member of a pool's elasticityProfile, with each schedule as it was understood. Nothing if there is none.
void write_schedules(JsonWriter& json, const PoolSpec& pool);

// The members `schedule` and `prediction` of a runtime view, for a pool that has them.
void write_target_members(JsonWriter& json, const ScaleSet& set, const FleetState& fleet_state);

}  // namespace sluice::pools
