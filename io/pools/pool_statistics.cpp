#include "io/pools/pool_statistics.h"

#include <unordered_map>

#include "io/pools/names.h"

namespace sluice::pools {
namespace {

PoolStatistics statistics_of(const RouteContext& context, const Prices& prices, const ScaleSet& set) {
  std::string trouble = context.trouble_of(set);
  PoolStatistics pool{.id = id_text(set.pool.id, kPoolType),
                      .name = set.pool.id.name,
                      .healthy = trouble.empty(),
                      .target = set.target(),
                      .ready = set.ready_count(),
                      .pooled = set.pooled_count(),
                      .instances = set.instances.size(),
                      .warm = set.activity.warm,
                      .cold = set.activity.cold,
                      .cost_per_hour = set.cost_per_hour(prices),
                      .cost_total = set.usage_at(context.fleet.fleet_state().now_ms(), prices).cost,
                      .trouble = std::move(trouble),
                      .deleting = !set.has_pool,
                      .deleting_machines = set.retired_count,
                      .wait_total_ms = set.activity.waits.total_ms};
  if (!pool.healthy) pool.trouble_kind = context.ledger_trouble.empty() ? kind_of_trouble(pool.trouble) : "ledger";
  const std::vector<uint64_t>& counts = set.activity.waits.counts;
  for (size_t bucket = 0; !counts.empty() && bucket <= kWaitBoundsMs.size(); ++bucket) {
    pool.waits.push_back(
        {bucket < kWaitBoundsMs.size() ? kWaitBoundsMs[bucket] : 0, bucket < counts.size() ? counts[bucket] : 0});
  }
  return pool;
}

}  // namespace

std::vector<PoolStatistics> statistics_of(const RouteContext& context, const Prices& prices) {
  const FleetState& state = context.fleet.fleet_state();
  const std::vector<const ScaleSet*> deleting = state.deleting_pools();
  std::vector<PoolStatistics> pools;
  pools.reserve(state.pools_by_name().size() + deleting.size());
  std::unordered_map<std::string, size_t> places;
  for (const auto& [key, set] : state.pools_by_name()) {
    if (!deleting.empty()) places.emplace(key, pools.size());
    pools.push_back(statistics_of(context, prices, *set));
  }
  // Two series cannot share an id, so what is left of a pool counts toward a later pool of the same name.
  for (const ScaleSet* set : deleting) {
    const auto [place, is_new] = places.emplace(set->pool.id.key(), pools.size());
    if (is_new) {
      pools.push_back(statistics_of(context, prices, *set));
    } else {
      pools[place->second].cost_per_hour += set->cost_per_hour(prices);
      pools[place->second].deleting_machines += set->retired_count;
    }
  }
  return pools;
}

}  // namespace sluice::pools
