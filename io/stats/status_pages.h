#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "io/admin/exchange.h"
#include "io/server/statistics.h"

namespace sluice {

// The answers to GET /v1/stats and GET /metrics.
AdminResponse stats_page(const Statistics& statistics, const std::vector<PoolStatistics>& pools);
AdminResponse metrics_page(const Statistics& statistics, const std::vector<PoolStatistics>& pools);

struct Status {
  Statistics server;
  std::vector<PoolStatistics> pools;
};

// The reverse of stats_page. A field that is absent, as from an older server, keeps its default. Returns nothing if the
// body is not such a page.
std::optional<Status> read_stats_page(std::string_view body);

}  // namespace sluice
