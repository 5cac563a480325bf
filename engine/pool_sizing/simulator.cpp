#include "engine/pool_sizing/simulator.h"

#include <algorithm>

#include "engine/pools/pool_target.h"

namespace sluice::pools {
namespace {

constexpr uint64_t kStartMs = 1;  // a fleet uses time 0 for a timer that is not set

const ScaleSet& start_full(Fleet& fleet, PoolSpec pool, uint64_t instances) {
  const ResourceId id{"simulated", "simulated", "simulated"};
  fleet.advance(kStartMs);
  fleet.register_subscription(id.subscription);
  fleet.put_scale_set({.id = id, .hibernation = true}, instances);
  pool.id = id;
  pool.location.clear();
  const ScaleSet& set = fleet.put_pool(std::move(pool), id);
  SimulatedProvisioner({}, {}).run_until(fleet, kStartMs);
  return set;
}

// Nothing fails or is throttled in a simulation, so all warm instances wait the same time, and so do all cold ones. A
// percentile is therefore one of those two waits.
uint64_t wait_percentile_ms(const Outcome& outcome, const Durations& durations, uint64_t percent) {
  const uint64_t warm_waits_ms[] = {0, durations.start_ms, durations.resume_ms};
  const std::pair warm(warm_waits_ms[static_cast<size_t>(outcome.shape.power)], outcome.warm);
  const std::pair cold(durations.create_ms, outcome.cold);
  const uint64_t rank = ((outcome.warm + outcome.cold) * percent + 99) / 100;
  if (rank == 0) return 0;
  return (rank <= std::min(warm, cold).second ? std::min(warm, cold) : std::max(warm, cold)).first;
}

}  // namespace

PoolSpec with_shape(PoolSpec pool, const PoolShape& shape) {
  pool.max_ready = shape.max_ready;
  pool.min_ready = shape.min_ready;
  pool.power = shape.power;
  return pool;
}

Outcome simulate(std::span<const DemandStep> demand, const PoolShape& shape, const Conditions& conditions,
                 std::vector<TimelinePoint>* timeline) {
  return simulate_pool(demand, with_shape(conditions.settings, shape), conditions, timeline);
}

Outcome simulate_pool(std::span<const DemandStep> demand, const PoolSpec& pool, const Conditions& conditions,
                      std::vector<TimelinePoint>* timeline) {
  Fleet fleet({.prices = conditions.prices, .remember_ms = 0, .is_watched = false, .time_zones = conditions.time_zones},
              {});
  fleet.set_calendar(kStartMs, conditions.start_unix_ms - static_cast<int64_t>(kStartMs));
  const ScaleSet& set = start_full(fleet, pool, demand.front().instances);
  SimulatedProvisioner provisioner(conditions.durations, {});
  const auto run_until = [&](uint64_t now_ms) {
    provisioner.run_until(fleet, now_ms);
    if (timeline == nullptr) return;
    timeline->push_back({now_ms - kStartMs, set.instances.size(), set.ready_count(), set.activity.cold});
  };
  const auto next_due_ms = [&] {
    return std::min(provisioner.next_due_ms(), has_moving_target(pool) ? fleet.next_due_ms() : UINT64_MAX);
  };
  for (const DemandStep& step : demand) {
    const uint64_t now_ms = kStartMs + step.time_ms;
    while (next_due_ms() <= now_ms) run_until(next_due_ms());
    fleet.advance(now_ms);
    fleet.scale(set, step.instances);
    run_until(now_ms);
  }

  const Usage usage = set.usage_at(fleet.fleet_state().now_ms(), conditions.prices);
  Outcome outcome{.shape = {pool.max_ready, pool.min_ready, pool.power},
                  .warm = set.activity.warm,
                  .cold = set.activity.cold,
                  .idle_machine_hours = usage.machine_hours,
                  .cost = usage.cost};
  outcome.median_wait_ms = wait_percentile_ms(outcome, conditions.durations, 50);
  outcome.p95_wait_ms = wait_percentile_ms(outcome, conditions.durations, 95);
  outcome.worst_wait_ms = wait_percentile_ms(outcome, conditions.durations, 100);
  return outcome;
}

}  // namespace sluice::pools
