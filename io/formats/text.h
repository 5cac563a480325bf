#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sluice {

// A user's text made safe for a terminal or a log: control characters and invalid UTF-8 become backslash escapes.
std::string printable(std::string_view text);

// 1234567 as "1,234,567".
std::string with_commas(uint64_t number);

}  // namespace sluice
