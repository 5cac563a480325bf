#pragma once

#include <vector>

#include "io/admin/exchange.h"
#include "io/server/statistics.h"

namespace sluice {

// The answers to GET /v1/stats and GET /metrics.
AdminResponse stats_page(const Statistics& statistics, const std::vector<PoolStatistics>& pools);
AdminResponse metrics_page(const Statistics& statistics, const std::vector<PoolStatistics>& pools);

}  // namespace sluice
