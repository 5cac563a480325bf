#pragma once

#include <string_view>

namespace sluice {

// The longest start of the text that is valid UTF-8.
std::string_view utf8_prefix(std::string_view text);

bool is_utf8(std::string_view text);

}  // namespace sluice
