#include "tools/read_flags.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "io/base/text.h"

namespace sluice {

void ReadFlags::add_to(std::vector<Argument>& arguments) {
  arguments.push_back(
      {"--column", &columns, "The column or JSON path that holds something, as in time=creation_time", "WHAT=NAME"});
  arguments.push_back({.name = "--date-order",
                       .target = &date_order,
                       .help = "Whether 01/02/2025 starts with the day or the month, if no date in the file shows it",
                       .value_name = "ORDER",
                       .choices = {"dmy", "mdy"}});
  arguments.push_back(
      {"--skip-bad-rows", &skip_bad_rows, "Count the rows that cannot be read, and go on without them"});
}

ReadOptions ReadFlags::options() const {
  ReadOptions options{.skips_bad_rows = skip_bad_rows};
  if (!date_order.empty()) options.date_order = date_order == "dmy" ? DateOrder::day_first : DateOrder::month_first;
  for (const std::string_view flag : columns) {
    const size_t equals = std::min(flag.find('='), flag.size());
    const NamedColumn named{std::string(trimmed(flag.substr(0, equals))),
                            std::string(trimmed(flag.substr(std::min(equals + 1, flag.size()))))};
    if (named.meaning.empty() || named.column.empty()) {
      throw std::runtime_error("--column takes WHAT=NAME, as in time=creation_time, and not " + in_quotes(flag));
    }
    const auto is_same = [&](const NamedColumn& other) { return equal_folded(other.meaning, named.meaning); };
    if (std::ranges::any_of(options.columns, is_same)) {
      throw std::runtime_error("--column names two columns for " + in_quotes(named.meaning) + "; keep one");
    }
    options.columns.push_back(named);
  }
  return options;
}

void print_notes(const std::vector<std::string>& notes) {
  for (const std::string& note : notes) fmt::print(stderr, "sluice: {}\n", note);
}

}  // namespace sluice
