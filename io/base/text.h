#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tables/ascii_case.h"

namespace sluice {

// A user's text made safe for a terminal or a log: control characters and invalid UTF-8 become backslash escapes.
std::string printable(std::string_view text);

// Like printable(), and also safe inside an HTML element or a quoted attribute.
std::string html_text(std::string_view text);

// Like printable(), but in quotes, for use in a message. Long text is cut short.
std::string in_quotes(std::string_view text);

// Without the spaces, tabs, line ends and no-break spaces at either end.
std::string_view trimmed(std::string_view text);

// Like printable(), for a message that may already contain escaped names. It leaves backslashes and quotes alone, so
// that nothing is escaped twice.
std::string printable_message(std::string_view message);

// `start` is the first bytes of the file `name`. Throws std::runtime_error, saying what to do, if they show the file to
// be UTF-16 or compressed.
void require_plain_text(const std::string& name, std::string_view start);

// 1234567 as "1,234,567".
std::string with_commas(uint64_t number);

}  // namespace sluice
