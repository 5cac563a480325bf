#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sluice {

// Nanoseconds since 1970, from any of these. A time with no zone is UTC.
//
//   2023-09-14T13:48:37.25Z     2023-09-14 15:48:37 +02:00     2023/09/14 1:48 PM     14.09.2023 13:48     2023-09-14
//   14/Sep/2023:13:48:37 +0000  Thu, 14 Sep 2023 13:48:37 GMT  Sep 14, 2023 13:48     20230914T134837Z
//   1694699317.25 or 75 (seconds)                              1694699317250 (milli-, micro- or nanoseconds, by size)
//
// Throws std::invalid_argument, naming the text and the cure, for anything else, and for 01/02/2024, which is
// ambiguous.
int64_t parse_time_ns(std::string_view text);

// "2023-09-14T13:48:37Z", without the fraction.
std::string format_time(int64_t unix_ns);

// From "90s", "1m", "1h30m", "1.5 hours" or "1d". Throws std::invalid_argument.
uint64_t parse_duration_ms(std::string_view text);

// "1h30m", which parse_duration_ms reads.
std::string format_duration(uint64_t duration_ms);

}  // namespace sluice
