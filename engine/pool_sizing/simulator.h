// Runs a history of demand through a Fleet, with a pool that starts full and no throttle. The fleet learns of each step
// of demand only when its time has come.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/pools/simulated_provisioner.h"

namespace sluice::pools {

inline constexpr uint64_t kUndatedStartMs = 1'704'067'200'000;  // a Monday, at 00:00 UTC

struct DemandStep {
  uint64_t time_ms = 0;  // counted from the first step, like every time here but Conditions::start_unix_ms
  uint64_t instances = 0;

  bool operator==(const DemandStep&) const = default;
};

struct PoolShape {
  uint64_t max_ready = 0;
  uint64_t min_ready = 0;
  Power power = Power::running;

  auto operator<=>(const PoolShape&) const = default;  // NOLINT(modernize-use-nullptr)
};

// A time in which every create and start in the zone fails.
struct ZoneOutage {
  std::string zone;
  uint64_t from_ms = 0;
  uint64_t until_ms = 0;
};

struct ModelChange {
  uint64_t at_ms = 0;
  // If this is set, every create of the new model fails, until the old one is put back at this time.
  std::optional<uint64_t> taken_back_ms = {};
};

// What befalls the pool besides demand.
struct Incidents {
  std::vector<ZoneOutage> outages = {};
  std::optional<ModelChange> model_change = {};
  uint64_t death_every_ms = 0;  // so often a ready machine dies unnoticed; 0 for never

  [[nodiscard]] bool any() const { return !outages.empty() || model_change || death_every_ms != 0; }
};

struct Conditions {
  Durations durations = {
      .create_ms = 300'000, .start_ms = 60'000, .resume_ms = 30'000, .stop_ms = 60'000, .probe_ms = 2'000};
  Prices prices = {};
  PoolSpec settings = {};  // what a pool has besides its shape
  std::vector<std::string> zones = {};
  Incidents incidents = {};
  TimeZones time_zones = nullptr;
  uint64_t start_unix_ms = kUndatedStartMs;  // above 0, which a fleet uses for a timer that is not set
  uint64_t judged_from_ms = 0;               // the pool runs before this time too, but its outcome leaves that out
};

struct IncidentEffects {
  uint64_t failed_orders = 0;
  uint64_t dead_handed_out = 0;
  // These two are about a change of model, from then until the pool is ready with that model alone, or it is taken
  // back.
  std::optional<uint64_t> rollout_ms = {};  // empty if the rollout did not finish
  uint64_t least_ready_in_rollout = 0;
};

struct Outcome {
  PoolShape shape = {};
  uint64_t warm = 0;
  uint64_t cold = 0;
  uint64_t median_wait_ms = 0;  // from a scale-out until its instance runs
  uint64_t p95_wait_ms = 0;
  uint64_t worst_wait_ms = 0;
  double mean_wait_ms = 0;
  double idle_machine_hours = 0;
  double cost = 0;  // of the pooled machines alone
  IncidentEffects effects = {};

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

  bool operator==(const TimelinePoint&) const = default;
};

// Gets the share of a job that is done, from 0 to 1.
using OnProgress = std::function<void(double)>;

[[nodiscard]] PoolSpec with_shape(PoolSpec pool, const PoolShape& shape);
[[nodiscard]] uint64_t scale_outs_in(std::span<const DemandStep> demand);

// `demand` is in time order and not empty. Throws a Refusal for settings that a pool cannot have.
[[nodiscard]] Outcome simulate_pool(std::span<const DemandStep> demand, const PoolSpec& pool,
                                    const Conditions& conditions, std::vector<TimelinePoint>* timeline = nullptr,
                                    const OnProgress& on_progress = {});
// The same for the pool that has this shape and the settings of the conditions.
[[nodiscard]] Outcome simulate(std::span<const DemandStep> demand, const PoolShape& shape, const Conditions& conditions,
                               std::vector<TimelinePoint>* timeline = nullptr);

}  // namespace sluice::pools
