#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sluice {

// Reads a duration such as "90s", "1m", "1h30m", "1.5 hours" or "1d". Throws std::invalid_argument.
uint64_t parse_duration_ms(std::string_view text);

// Writes a duration as "1h30m", in a form that parse_duration_ms reads back.
std::string format_duration(uint64_t duration_ms);

}  // namespace sluice
