#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "io/azure/pacer/statistics.h"

namespace sluice {

// Text that is safe for a terminal. The callers that spent least are dropped as needed to fit in `max_lines`.
std::string proxy_stats_text(const pacer::Statistics& statistics, size_t max_lines = SIZE_MAX);

}  // namespace sluice
