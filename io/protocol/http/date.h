#pragma once

#include <cstdint>
#include <string_view>

namespace sluice {

// A whole header line, such as "Date: Mon, 01 Jul 2024 19:54:21 GMT\r\n". It is valid until this thread's next call.
// Each thread formats it once a second, without allocating.
std::string_view http_date_line(uint64_t unix_ms);

}  // namespace sluice
