#include "tools/report/csv_cell.h"

#include <csv.h>

#include <algorithm>

#include "io/base/text.h"

namespace sluice {

void append_csv_cell(std::string& row, std::string_view text) {
  if (trimmed(text).substr(0, 1).find_first_of("=+-@") == 0 || text.starts_with('\t') || text.starts_with('\r')) {
    return append_csv_cell(row, "'" + std::string(text));
  }
  // Some spreadsheets split on semicolons or tabs.
  const auto is_found = [&](char mark) { return text.find(mark) != text.npos; };
  if (std::ranges::none_of(std::string_view(",;\t\"\r\n"), is_found)) {
    row += text;
    return;
  }
  const size_t start = row.size();
  row.resize(start + 2 * text.size() + 2);
  row.resize(start + csv_write(&row[start], row.size() - start, text.data(), text.size()));
}

}  // namespace sluice
