#include "io/stats/rls_statistics.h"

#include <algorithm>
#include <tuple>

namespace sluice {

void merge_series(std::vector<RlsSeriesStatistics>& series) {
  using Series = RlsSeriesStatistics;
  const auto labels_of = [](const Series& each) { return std::tie(each.domain, each.key1, each.key2); };
  std::ranges::sort(series, {}, labels_of);
  std::vector<Series> merged;
  for (Series& each : series) {
    if (merged.empty() || labels_of(merged.back()) != labels_of(each)) {
      merged.push_back(std::move(each));
      continue;
    }
    for (const auto count : {&Series::total_hits, &Series::within_limit, &Series::over_limit, &Series::near_limit,
                             &Series::shadow_mode, &Series::negative_hits}) {
      merged.back().*count += std::min(each.*count, UINT64_MAX - merged.back().*count);
    }
  }
  series = std::move(merged);
}

}  // namespace sluice
