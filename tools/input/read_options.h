// What a user can say about a request log or a demand file, and what is said back about the rows that were not used,
// or that may have been misread.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/input/parse_time.h"

namespace sluice {

// From `--column time=creation_time`.
struct NamedColumn {
  std::string meaning;
  std::string column;  // or a JSON path
};

struct ReadOptions {
  std::vector<NamedColumn> columns = {};
  DateOrder date_order = DateOrder::unknown;
  bool skips_bad_rows = false;
};

struct UnusedRows {
  // A sentence for each of the counts that is not 0. `rows_are` is "requests", say.
  [[nodiscard]] std::vector<std::string> sentences(std::string_view rows_are) const;

  uint64_t passed_over = 0;  // they are well-formed, but about something else
  uint64_t skipped = 0;      // they are bad
  std::string first_skipped = {};
  std::vector<std::string> useless_files = {};        // why, for each of several files that gave nothing
  std::vector<std::string> files_of_day_counts = {};  // those whose times may be a spreadsheet's dates
};

}  // namespace sluice
