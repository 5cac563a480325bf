#pragma once

#include <cstdint>
#include <string>

namespace sluice {

// Writes a time as "2023-09-14T13:48:37Z", dropping any fraction of a second.
std::string format_time(int64_t unix_ns);

}  // namespace sluice
