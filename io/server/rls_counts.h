#pragma once

#include <span>

#include "io/stats/rls_statistics.h"
#include "io/worker/worker.h"

namespace sluice {

// For the control thread of a server that has --rls-config.
RlsStatistics gather_rls_counts(const RlsSeriesTable& table, std::span<Worker* const> workers);

}  // namespace sluice
