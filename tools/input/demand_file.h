#pragma once

#include <vector>

#include "engine/pool_sizing/simulator.h"
#include "tools/input/line_reader.h"

namespace sluice::pools {

struct DemandTrace {
  uint64_t first_ms = 0;  // the time of the first step, as the file gives it
  std::vector<DemandStep> steps = {};
};

// Reads CSV with the columns `time,instances`, or `start,end` with a row for each job. Rows may come in any order. A
// file of jobs starts from zero instances. The result is in time order and is never empty. Every failure is a
// std::runtime_error that names the file and the line.
[[nodiscard]] DemandTrace read_demand_trace(LineReader& lines);
[[nodiscard]] inline std::vector<DemandStep> read_demand(LineReader& lines) { return read_demand_trace(lines).steps; }

}  // namespace sluice::pools
