#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/stats/statistics.h"

namespace sluice {

inline constexpr std::string_view kMetricsContentType = "text/plain; version=0.0.4; charset=utf-8";

// The bodies of GET /v1/stats and GET /metrics.
std::string stats_page(const Statistics& statistics, const std::vector<PoolStatistics>& pools);
std::string metrics_page(const Statistics& statistics, const std::vector<PoolStatistics>& pools);

struct Status {
  Statistics server;
  std::vector<PoolStatistics> pools;
  bool has_latency = true;  // false if a node is of a release that does not time its requests
};

// The reverse of stats_page. A field that is absent, as from an older server, keeps its default. Returns nothing if the
// body is not such a page.
std::optional<Status> read_stats_page(std::string_view body);

}  // namespace sluice
