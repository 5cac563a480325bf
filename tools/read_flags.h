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

// To standard error. `rows_are` is "requests", say.
void print_unused_rows(const UnusedRows& unused, std::string_view rows_are);

}  // namespace sluice
