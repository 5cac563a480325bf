#include "io/server/rls_counts.h"

#include "io/base/text.h"
#include "io/protocol/rls/hit_counts.h"

namespace sluice {

RlsStatistics gather_rls_counts(const RlsSeriesTable& table, std::span<Worker* const> workers) {
  RlsStatistics statistics;
  std::vector<uint16_t> numbers;
  table.for_each([&](uint16_t number, const RlsSeriesTable::Labels& labels) {
    numbers.push_back(number);
    statistics.series.push_back(
        {printable(labels.domain.text()), printable(labels.key1.text()), printable(labels.key2.text())});
  });
  for (Worker* each : workers) {
    each->call([&](Worker& worker) {
      const RlsHitCounts& counts = *worker.dispatcher().rls_hits();
      statistics.calls += counts.call_count;
      statistics.errors += counts.error_count;
      for (size_t at = 0; at < numbers.size(); ++at) {
        const RlsHits& hits = counts.by_series[numbers[at]];
        RlsSeriesStatistics& sum = statistics.series[at];
        RlsHits::add_to(sum.total_hits, hits.total);
        RlsHits::add_to(sum.within_limit, hits.within_limit);
        RlsHits::add_to(sum.over_limit, hits.over_limit);
        RlsHits::add_to(sum.near_limit, hits.near_limit);
        RlsHits::add_to(sum.shadow_mode, hits.shadow_mode);
        RlsHits::add_to(sum.negative_hits, hits.negative);
      }
    });
  }
  const RlsSeriesStatistics& overflow = statistics.series.front();
  if (overflow.total_hits == 0 && overflow.negative_hits == 0) statistics.series.erase(statistics.series.begin());
  merge_series(statistics.series);
  return statistics;
}

}  // namespace sluice
