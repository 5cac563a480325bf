#pragma once

#include <vector>

#include "io/azure/pacer/statistics.h"
#include "io/stats/status_pages.h"

namespace sluice {

// Combines the status of several nodes into one. Counts are added, and those of policies and offenders are matched by
// name. Shards and pools are listed node after node. The uptime is the shortest of all. A cluster's buckets and pools
// count once.
Status sum_of(std::vector<Status> nodes);

// Adds the statistics of another proxy.
void add_to(pacer::Statistics& sum, const pacer::Statistics& more);

}  // namespace sluice
