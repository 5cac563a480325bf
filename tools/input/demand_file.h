#pragma once

#include <vector>

#include "engine/pool_sizing/simulator.h"
#include "tools/input/line_reader.h"
#include "tools/input/read_options.h"

namespace sluice::pools {

struct DemandTrace {
  uint64_t first_ms = 0;  // the time of the first step, as the file gives it
  std::vector<DemandStep> steps = {};
  std::vector<std::string> notes = {};  // on what was left out or assumed; safe to print
};

// Reads CSV or JSON with the columns `time,instances`, or `start,end` with a row for each job. Rows may come in any
// order. A job with no start runs from the beginning, and one with no end runs to the end. The result is in time order
// and is never empty. Every failure is a std::runtime_error that names the file and the line.
[[nodiscard]] DemandTrace read_demand_trace(LineReader& lines, const ReadOptions& options = {});
[[nodiscard]] inline std::vector<DemandStep> read_demand(LineReader& lines) { return read_demand_trace(lines).steps; }

}  // namespace sluice::pools
