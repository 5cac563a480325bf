#pragma once

#include <vector>

#include "engine/pools/simulator.h"
#include "io/formats/line_reader.h"

namespace sluice::pools {

// Reads CSV with the columns `time,instances` in time order, or `start,end` with a row per job in any order. Jobs begin
// from no instances. Never empty. Every failure is a std::runtime_error that names the file and the line.
[[nodiscard]] std::vector<DemandStep> read_demand(LineReader& lines);

}  // namespace sluice::pools
