#pragma once

#include <string>
#include <string_view>

namespace sluice {

// Appends a user's text as one CSV cell, without a separator. It is quoted if need be, and gets a leading apostrophe if
// a spreadsheet would run it as a formula.
void append_csv_cell(std::string& row, std::string_view text);

}  // namespace sluice
