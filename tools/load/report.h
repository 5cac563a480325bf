#pragma once

#include <string>

#include "tools/load/tally.h"

namespace sluice::load {

// What one kind of run has to add to the tally, in both forms.
struct Findings {
  std::string lines = {};
  std::string json_members = {};  // each after a comma
};

void print_report(const Tally& tally, const Findings& findings, bool json);

}  // namespace sluice::load
