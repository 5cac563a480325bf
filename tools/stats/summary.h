#pragma once

#include <string>

#include "tools/stats/sample.h"

namespace sluice {

// The lines above the tables. Given an `earlier` sample of the same nodes, they tell what has happened since.
std::string summary_text(const StatsSample& sample, const StatsSample* earlier);

}  // namespace sluice
