// The plots of a replay's page.
#pragma once

#include <span>
#include <vector>

#include "tools/replay/worst_buckets.h"
#include "tools/report/svg_plot.h"

namespace sluice {

// The admitted and the refused requests of one policy, or of all policies if `policy` is null.
Plot requests_over_time(const Replay& replay, const Totals& totals, const PolicyEntry* policy);

// For each bucket, its tokens left over the whole log. A second plot shows its worst spell from close up, if that is
// too short to make out in the first.
std::vector<std::vector<Plot>> tokens_left_plots(const Replay& replay, const Totals& totals,
                                                 std::span<const WorstBucket> buckets);

}  // namespace sluice
