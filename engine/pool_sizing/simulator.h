// Runs a history of demand through a Fleet: one zone, a pool that starts full, no failures and no throttle.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/pools/simulated_provisioner.h"

namespace sluice::pools {

struct DemandStep {
  uint64_t time_ms = 0;  // counted from the first step
  uint64_t instances = 0;

  bool operator==(const DemandStep&) const = default;
};

struct PoolShape {
  uint64_t max_ready = 0;
  uint64_t min_ready = 0;
  Power power = Power::running;

  auto operator<=>(const PoolShape&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct Conditions {
  Durations durations = {.create_ms = 300'000, .start_ms = 60'000, .resume_ms = 30'000, .stop_ms = 60'000};
  Prices prices = {};
  PoolSpec settings = {};     // what a pool has besides its shape
  int64_t start_unix_ms = 0;  // when the first step is, for schedules and dynamic sizing
  TimeZones time_zones = nullptr;
};

struct Outcome {
  PoolShape shape = {};
  uint64_t warm = 0;
  uint64_t cold = 0;
  uint64_t median_wait_ms = 0;  // from a scale-out until its instance runs
  uint64_t p95_wait_ms = 0;
  uint64_t worst_wait_ms = 0;
  double idle_machine_hours = 0;
  double cost = 0;  // of the pooled machines alone

  // 100 if demand never rose.
  [[nodiscard]] double warm_percent() const {
    return cold == 0 ? 100 : 100 * static_cast<double>(warm) / static_cast<double>(warm + cold);
  }
};

// The state of the scale set and its pool just after a change.
struct TimelinePoint {
  uint64_t time_ms = 0;
  uint64_t instances = 0;
  uint64_t ready = 0;
  uint64_t cold = 0;  // cold scale-outs so far
};

[[nodiscard]] PoolSpec with_shape(PoolSpec pool, const PoolShape& shape);

// `demand` is in time order and not empty. Throws a Refusal for settings that a pool cannot have.
[[nodiscard]] Outcome simulate_pool(std::span<const DemandStep> demand, const PoolSpec& pool,
                                    const Conditions& conditions, std::vector<TimelinePoint>* timeline = nullptr);
// The same for the pool that has this shape and the settings of the conditions.
[[nodiscard]] Outcome simulate(std::span<const DemandStep> demand, const PoolShape& shape, const Conditions& conditions,
                               std::vector<TimelinePoint>* timeline = nullptr);

}  // namespace sluice::pools
