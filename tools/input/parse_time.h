#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace sluice {

// Smaller times, which would be before 1973, count from the start of a recording.
inline constexpr uint64_t kEarliestDateMs = 100'000'000'000;

// Which comes first in a date such as 01/02/2024.
enum class DateOrder : uint8_t { unknown, day_first, month_first };

// Reads a time in any of these forms, and returns nanoseconds since 1970. A time with no zone is UTC.
//
//   2023-09-14T13:48:37.25Z     2023-09-14 15:48:37 +02:00     2023/09/14 1:48 PM     14.09.2023 13:48     2023-09-14
//   14/Sep/2023:13:48:37 +0000  Thu, 14 Sep 2023 13:48:37 GMT  Sep 14, 2023 13:48     20230914T134837Z     9/14/2023
//   1694699317.25 or 75 (seconds)                              1694699317250 (milli-, micro- or nanoseconds, by size)
//
// Throws std::invalid_argument, naming the text and the cure, for anything else, and for 01/02/2024, which is
// ambiguous.
int64_t parse_time_ns(std::string_view text);

// What a time is under each order. The two are equal for most forms, and one is missing for a date like 13/01/2024.
struct TimeReadings {
  std::optional<int64_t> day_first_ns;
  std::optional<int64_t> month_first_ns;
};

// Like parse_time_ns(), but takes an ambiguous date too. If the user has `stated` an order, a year may have two digits,
// and a date with dots may start with its month.
TimeReadings read_time(std::string_view text, DateOrder stated);

}  // namespace sluice
