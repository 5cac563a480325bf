// The flags of every command that reads a request log or a demand file.
#pragma once

#include <string>
#include <vector>

#include "tools/command.h"
#include "tools/input/read_options.h"

namespace sluice {

struct ReadFlags {
  void add_to(std::vector<Argument>& arguments);
  [[nodiscard]] ReadOptions options() const;  // throws if a flag is wrong

  std::vector<std::string> columns;
  std::string date_order;
  bool skip_bad_rows = false;
};

// To standard error, a line each.
void print_notes(const std::vector<std::string>& notes);

}  // namespace sluice
