#include "io/protocol/http/date.h"

#include <fmt/core.h>

#include <array>
#include <chrono>

namespace sluice {
namespace {

using DateLine = std::array<char, std::string_view("Date: Mon, 01 Jul 2024 19:54:21 GMT\r\n").size()>;

// The C library's gmtime() takes a lock and may read the time zone's file, and strftime() follows the locale.
[[gnu::noinline]] void format_date(uint64_t unix_s, DateLine& line) {
  using namespace std::chrono;
  constexpr std::string_view kDays = "SunMonTueWedThuFriSat";
  constexpr std::string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";
  const sys_seconds instant{seconds(unix_s)};
  const sys_days midnight = floor<days>(instant);
  const year_month_day date{midnight};
  const hh_mm_ss clock{instant - midnight};
  fmt::format_to_n(line.data(), line.size(), "Date: {}, {:02} {} {:04} {:02}:{:02}:{:02} GMT\r\n",
                   kDays.substr(3 * weekday(midnight).c_encoding(), 3), unsigned{date.day()},
                   kMonths.substr(3 * (unsigned{date.month()} - 1), 3), int{date.year()}, clock.hours().count(),
                   clock.minutes().count(), clock.seconds().count());
}

}  // namespace

std::string_view http_date_line(uint64_t unix_ms) {
  constinit thread_local uint64_t formatted_s = UINT64_MAX;
  constinit thread_local DateLine line{};
  if (unix_ms / 1000 != formatted_s) [[unlikely]] {
    formatted_s = unix_ms / 1000;
    format_date(formatted_s, line);
  }
  return {line.data(), line.size()};
}

}  // namespace sluice
