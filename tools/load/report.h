#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/base/json_writer.h"
#include "tools/load/run_counts.h"

namespace sluice::load {

// What a soak or a trace adds to the report: lines for the text form, and members for the JSON form.
struct Findings {
  std::string lines = {};
  std::vector<std::function<void(JsonWriter&)>> json_members = {};
};

void print_report(const RunCounts& counts, const Findings& findings, bool json);

}  // namespace sluice::load
