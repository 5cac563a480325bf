#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sluice {

enum class Align : uint8_t { left, right };

// Rows of plain text, for a terminal or an HtmlReport. Both escape the cells, so these may hold users' text as it is.
//
//   TextTable table{{{"policy"}, {"admitted", Align::right}}};
//   table.rows.push_back({name, with_commas(count)});
struct TextTable {
  struct Column {
    std::string heading;
    Align align = Align::left;
  };
  std::vector<Column> columns;
  std::vector<std::vector<std::string>> rows = {};  // a short row ends in empty cells
};

// The headings and the rows, a line each, with two spaces between columns.
std::string to_text(const TextTable& table);

}  // namespace sluice
