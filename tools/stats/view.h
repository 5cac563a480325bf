#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "tools/stats/sample.h"

namespace sluice {

// Formats a sample as text that is safe for a terminal. Given an `earlier` sample of the same nodes, it also shows
// rates. The least busy rows of the tables are dropped as needed to fit in `max_lines`.
std::string stats_text(const StatsSample& sample, const StatsSample* earlier = nullptr, size_t max_lines = SIZE_MAX);

}  // namespace sluice
