#pragma once

#include <vector>

#include "engine/pool_sizing/simulator.h"
#include "tools/input/line_reader.h"

namespace sluice::pools {

// Reads CSV with the columns `time,instances`, or `start,end` with a row for each job. Rows may come in any order. A
// file of jobs starts from zero instances. The result is in time order and is never empty. Every failure is a
// std::runtime_error that names the file and the line.
[[nodiscard]] std::vector<DemandStep> read_demand(LineReader& lines);

}  // namespace sluice::pools
