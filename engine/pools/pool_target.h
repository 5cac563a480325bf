// The target of a pool that has schedules or dynamic sizing. fleet_target.cpp keeps it up to date.
#pragma once

#include <cstdint>

#include "engine/pools/records.h"

namespace sluice::pools {

[[nodiscard]] inline bool has_moving_target(const PoolSpec& pool) { return pool.dynamic || !pool.schedules.empty(); }

[[nodiscard]] uint64_t present_target_of(const PoolSpec& pool, const TargetState& state, uint64_t instance_count);

void note_refill(RefillTimes& times, uint64_t duration_ms, uint64_t now_ms);
// How long dynamic sizing expects a machine to take, and how long before a window its machines are ordered.
[[nodiscard]] uint64_t usual_refill_ms(const PoolSpec& pool, const RefillTimes& times);
[[nodiscard]] uint64_t schedule_lead_ms(const PoolSpec& pool, const RefillTimes& times);

// Throws a Refusal for schedules or dynamic sizing that a pool cannot have.
void require_valid_target(const PoolSpec& pool);
// Null unless that would throw.
[[nodiscard]] const char* contradiction_in_target(const PoolSpec& pool);

}  // namespace sluice::pools
