// The plots of a replay's page.
#pragma once

#include <span>
#include <vector>

#include "tools/replay/ranking.h"
#include "tools/replay/worst_buckets.h"
#include "tools/report/svg_plot.h"

namespace sluice {

// The admitted and the refused requests of one policy, or of all policies if `policy` is null.
Plot requests_over_time(const Replay& replay, const Totals& totals, const PolicyEntry* policy);

struct BucketHistory {
  TimeRange draining;  // in which the tokens were spent that it then lacked
  // Its tokens left over the whole log. A second shows its worst spell from close up, if the first cannot.
  std::vector<Plot> plots = {};
};

std::vector<BucketHistory> histories_of(const Replay& replay, const Totals& totals,
                                        std::span<const WorstBucket> buckets);

}  // namespace sluice
