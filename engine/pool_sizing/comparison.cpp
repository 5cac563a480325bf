#include "engine/pool_sizing/comparison.h"

#include <algorithm>

#include "engine/pool_sizing/counting_model.h"
#include "engine/pool_sizing/schedule_fit.h"

namespace sluice::pools {
namespace {

// Its maximum only has to stay out of the way, so it is twice what served every scale-out so far.
PoolSpec dynamic_pool(std::span<const DemandStep> demand, const Goal& goal, Power power, const Conditions& conditions) {
  const uint64_t enough = CountingModel(demand, conditions).least_keep(power, 0);
  PoolSpec pool = with_shape(conditions.settings, {std::clamp<uint64_t>(2 * enough, 1, kMaxPoolSize), 0, power});
  pool.dynamic = true;
  pool.warm_percent = std::clamp(goal.needed_warm_percent(conditions.durations), kLeastWarmPercent, kMostWarmPercent);
  return pool;
}

bool serves_better(const Goal& goal, const Outcome& a, const Outcome& b) {
  if (goal.is_met_by(a) != goal.is_met_by(b)) return goal.is_met_by(a);
  return goal.is_met_by(a) || a.cold == b.cold ? is_better(a, b) : a.cold < b.cold;
}

bool is_near_miss(const Outcome& outcome, const Outcome& best, double needed_warm_percent) {
  constexpr double kMostPointsShort = 1;
  constexpr double kMostCostShare = 0.75;
  const double points_short = needed_warm_percent - outcome.warm_percent();
  return points_short > 0 && points_short <= kMostPointsShort && best.cost > 0 &&
         outcome.cost <= kMostCostShare * best.cost;
}

}  // namespace

uint64_t start_of_later_part_ms(uint64_t length_ms) {
  const uint64_t unit_ms = length_ms < 10 * kDayMs ? kDayMs : 7 * kDayMs;
  return (length_ms + unit_ms) / (2 * unit_ms) * unit_ms;
}

std::optional<Comparison> compare_pools(std::span<const DemandStep> demand, const Goal& goal,
                                        std::span<const Power> powers, const std::string& time_zone,
                                        const Conditions& conditions, const OnProgress& on_progress) {
  const auto is_earlier = [&](const DemandStep& step) { return step.time_ms < conditions.judged_from_ms; };
  std::vector<DemandStep> earlier(demand.begin(), std::partition_point(demand.begin() + 1, demand.end(), is_earlier));
  earlier.push_back({conditions.judged_from_ms, earlier.back().instances});
  Conditions fitting = conditions;
  fitting.judged_from_ms = 0;

  const Sizing sizing = find_sizes(earlier, goal, powers, fitting, part_of(on_progress, 0, 0.2));
  if (sizing.choices.empty()) return std::nullopt;
  const PoolShape fixed = sizing.choices.front().shape;
  Comparison comparison{{with_shape(conditions.settings, fixed),
                         fit_schedule(earlier, goal, fixed.power, time_zone, fitting, part_of(on_progress, 0.2, 0.4)),
                         dynamic_pool(earlier, goal, fixed.power, fitting)}};

  for (size_t at = 0; at < comparison.pools.size(); ++at) {
    const double from = 0.4 + 0.2 * static_cast<double>(at);
    comparison.outcomes[at] =
        simulate_pool(demand, comparison.pools[at], conditions, nullptr, part_of(on_progress, from, from + 0.2));
    if (serves_better(goal, comparison.outcomes[at], comparison.outcomes[comparison.best])) comparison.best = at;
  }
  for (size_t at = 0; at < comparison.pools.size(); ++at) {
    comparison.is_near_miss[at] = is_near_miss(comparison.outcomes[at], comparison.outcomes[comparison.best],
                                               goal.needed_warm_percent(conditions.durations));
  }
  return comparison;
}

}  // namespace sluice::pools
