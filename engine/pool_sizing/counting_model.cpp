#include "engine/pool_sizing/counting_model.h"

#include <algorithm>

#include "engine/pool_sizing/bisect.h"
#include "engine/pool_sizing/wait_meter.h"

namespace sluice::pools {

// The settings are compared as a whole, so that one which is added later is left to the fleet.
bool can_be_counted(const Conditions& conditions) {
  const PoolSpec& settings = conditions.settings;
  const PoolSpec plain{
      .id = settings.id, .location = settings.location, .delay_ms = settings.delay_ms, .document = settings.document};
  return with_shape(settings, {}) == plain && conditions.zones.size() <= 1 && !conditions.incidents.any() &&
         conditions.judged_from_ms == 0;
}

CountingModel::CountingModel(std::span<const DemandStep> demand, const Conditions& conditions)
    : demand_(demand), conditions_(conditions), scale_outs_(scale_outs_in(demand)), batches_(demand.size()) {}

std::optional<PoolCounts> CountingModel::count(const PoolShape& shape, uint64_t most_cold, const OnCold& on_cold) {
  const uint64_t create_ms = conditions_.durations.create_ms;
  const uint64_t delay_ms = conditions_.settings.delay_ms;
  const uint64_t prepare_ms = delay_ms + (shape.power == Power::running ? 0 : conditions_.durations.stop_ms);
  const uint64_t end_ms = demand_.back().time_ms;
  const auto target_beside = [max = shape.max_ready, min = shape.min_ready](uint64_t instances) {
    return std::max(min, max - std::min(max, instances));
  };
  const auto prepared_by_end_ms = [&](const Batch& batch) {
    return std::min(prepare_ms, end_ms - std::min(end_ms, batch.created_ms));
  };

  uint64_t instances = demand_.front().instances;
  uint64_t pooled = target_beside(instances);
  uint64_t ready = pooled;
  // A machine is charged up to the end when it gets ready, and the rest is refunded when it leaves.
  PoolCounts counts{.ready_ms = ready * end_ms};
  Batch* oldest = batches_.data();
  Batch* past_newest = oldest;
  for (const DemandStep step : demand_) {
    for (; oldest != past_newest && oldest->created_ms + prepare_ms <= step.time_ms; ++oldest) {
      ready += oldest->count;
      counts.preparing_ms += oldest->count * prepare_ms;
      counts.ready_ms += oldest->count * (end_ms - oldest->created_ms - prepare_ms);
    }

    const uint64_t added = step.instances - std::min(step.instances, instances);
    uint64_t leaving = std::min(added, ready);
    instances = step.instances;
    pooled -= leaving;
    if (added > leaving) {
      counts.cold += added - leaving;
      if (counts.cold > most_cold) return std::nullopt;
      if (on_cold) on_cold(step.time_ms, added - leaving);
    }

    const uint64_t target = target_beside(instances);
    if (pooled < target) *past_newest++ = {step.time_ms + create_ms, target - pooled};
    for (; pooled > target && oldest != past_newest;) {
      Batch& newest = past_newest[-1];
      const uint64_t trimmed = std::min(newest.count, pooled - target);
      // An order under way ends before the delete: a create at no cost, and a stop at the cost of all its time.
      const bool is_stopping = step.time_ms >= newest.created_ms + delay_ms;
      counts.preparing_ms += trimmed * (is_stopping ? prepared_by_end_ms(newest)
                                                    : step.time_ms - std::min(step.time_ms, newest.created_ms));
      pooled -= trimmed;
      newest.count -= trimmed;
      if (newest.count == 0) --past_newest;
    }
    leaving += pooled - std::min(pooled, target);
    ready -= leaving;
    counts.ready_ms -= leaving * (end_ms - step.time_ms);
    pooled = target;
  }
  for (; oldest != past_newest; ++oldest) counts.preparing_ms += oldest->count * prepared_by_end_ms(*oldest);
  return counts;
}

Outcome CountingModel::outcome_of(const PoolShape& shape, const PoolCounts& counts) const {
  const Durations& durations = conditions_.durations;
  const Prices& prices = conditions_.prices;
  const double hours = static_cast<double>(counts.preparing_ms + counts.ready_ms) / kHourMs;
  const double running_hours =
      shape.power == Power::running ? hours : static_cast<double>(counts.preparing_ms) / kHourMs;
  Outcome outcome{.shape = shape,
                  .warm = scale_outs_ - counts.cold,
                  .cold = counts.cold,
                  .idle_machine_hours = hours,
                  .cost = running_hours * prices.compute + hours * (prices.storage + prices.network)};
  const uint64_t warm_waits_ms[] = {0, durations.start_ms, durations.resume_ms};
  WaitCounts waits;
  waits[warm_waits_ms[static_cast<size_t>(shape.power)]] += outcome.warm;
  waits[durations.create_ms] += outcome.cold;
  set_waits(outcome, waits);
  return outcome;
}

uint64_t CountingModel::least_keep(Power power, uint64_t most_cold) {
  return bisect(0, kMaxPoolSize, [&](uint64_t keep) { return count({keep, keep, power}, most_cold).has_value(); });
}

}  // namespace sluice::pools
