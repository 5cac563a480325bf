#include "io/pools/pool_statistics.h"

#include "io/pools/names.h"

namespace sluice::pools {

std::vector<PoolStatistics> statistics_of(const RouteContext& context, const Prices& prices) {
  const FleetState& state = context.fleet.fleet_state();
  std::vector<PoolStatistics> pools;
  pools.reserve(state.pools_by_name().size());
  for (const auto& [key, set] : state.pools_by_name()) {
    pools.push_back({id_text(set->pool.id, kPoolType), set->pool.id.name, context.trouble_of(*set).empty(),
                     set->target(), set->ready_count(), set->pooled_count(), set->instances.size(), set->activity.warm,
                     set->activity.cold, set->cost_per_hour(prices), set->usage_at(state.now_ms(), prices).cost});
  }
  return pools;
}

}  // namespace sluice::pools
