#pragma once

#include <vector>

#include "io/admin/status_pages.h"

namespace sluice {

// Several nodes as one. Counts add up, by name where they have one; shards and pools are listed node after node; the
// uptime is the shortest.
Status sum_of(const std::vector<Status>& nodes);

}  // namespace sluice
