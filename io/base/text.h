#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sluice {

// A user's text made safe for a terminal or a log: control characters and invalid UTF-8 become backslash escapes.
std::string printable(std::string_view text);

// The same, made safe for an HTML element or a quoted attribute too.
std::string html_text(std::string_view text);

// The same in quotes, for a message. Long text is cut short.
std::string in_quotes(std::string_view text);

// Without the spaces, tabs, line ends and no-break spaces at either end.
std::string_view trimmed(std::string_view text);

// Changes ASCII letters only.
std::string lower_case(std::string_view text);

// The same for a message whose names may be escaped already: it leaves backslashes and quotes as they are.
std::string printable_message(std::string_view message);

// 1234567 as "1,234,567".
std::string with_commas(uint64_t number);

}  // namespace sluice
