#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "io/base/text.h"

namespace sluice {

// Writes a configuration's warnings to standard error. `source` goes before each, to say which server gave it.
inline void print_config_warnings(const std::vector<std::string>& warnings, const std::string& source = "") {
  for (const std::string& warning : warnings) fmt::print(stderr, "sluice: {}warning: {}\n", source, printable(warning));
}

}  // namespace sluice
