#pragma once

#include <vector>

#include "io/pools/routes.h"
#include "io/stats/statistics.h"

namespace sluice::pools {

// As of the fleet's own time.
[[nodiscard]] std::vector<PoolStatistics> statistics_of(const RouteContext& context, const Prices& prices);

}  // namespace sluice::pools
