#include "tools/report/text_table.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/base/text.h"

namespace sluice {
namespace {

// The text's width in terminal cells. fmt knows which characters are wide but has no call to ask, so the width is
// worked out from how much padding it adds.
size_t width_of(const std::string& text) { return 2 * text.size() - fmt::formatted_size("{:{}}", text, text.size()); }

}  // namespace

std::string to_text(const TextTable& table) {
  std::vector<std::vector<std::string>> lines(1);
  for (const TextTable::Column& column : table.columns) lines[0].push_back(column.heading);
  lines.insert(lines.end(), table.rows.begin(), table.rows.end());

  std::vector<size_t> widths(table.columns.size());
  for (std::vector<std::string>& cells : lines) {
    cells.resize(widths.size());
    for (size_t at = 0; at < cells.size(); ++at) {
      cells[at] = printable(cells[at]);
      widths[at] = std::max(widths[at], width_of(cells[at]));
    }
  }

  std::string text;
  for (const std::vector<std::string>& cells : lines) {
    std::string line;
    for (size_t at = 0; at < cells.size(); ++at) {
      const std::string padding(widths[at] - width_of(cells[at]), ' ');
      line += table.columns[at].align == Align::left ? cells[at] + padding : padding + cells[at];
      line += "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace sluice
