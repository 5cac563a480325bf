// Times are scanned by hand, because stream parsers such as date::from_stream do not fit. They take over three times
// the instructions, on every row of a log. They refuse spellings that logs contain, such as a leap second or a decimal
// comma, accept an ambiguous "23-09-14", and cannot say why a time was refused. The calendar is std::chrono's.
#include "tools/input/parse_time.h"

#include <algorithm>
#include <chrono>

#include "io/base/time_scanner.h"

namespace sluice {
namespace {

constexpr int64_t kNsPerSecond = 1'000'000'000;
constexpr int64_t kYear2200Seconds = 7'258'118'400;
constexpr std::string_view kUseIso = "write it as 2024-01-31T13:48:37Z, or in Unix seconds";

// Returns 1 to 12 for the name of a month or its first three or more letters, and 0 for any other word.
unsigned month_named(std::string_view word) {
  constexpr std::string_view kMonths[] = {"january", "february", "march",     "april",   "may",      "june",
                                          "july",    "august",   "september", "october", "november", "december"};
  for (unsigned month = 0; month < 12 && word.size() >= 3; ++month) {
    if (kMonths[month].starts_with(word)) return month + 1;
  }
  return 0;
}

int64_t scan_date_seconds(TimeScanner& in) {
  const auto separator = [&] { in.skip_all_of("-/., "); };
  const auto scan_month = [&] { return in.sees_digit() ? in.number(1, 2) : month_named(in.word()); };
  if (TimeScanner ahead = in; in.sees_letter() && month_named(ahead.word()) == 0) {
    in.word();  // the day of the week
    separator();
  }
  uint64_t year = 0;
  uint64_t month = 0;
  uint64_t day = 0;
  if (in.digits_ahead() >= 4) {
    year = in.number(4, 4);
    separator();
    month = scan_month();
    separator();
    day = in.number(1, 2);
  } else {
    const bool month_first = in.sees_letter();
    (month_first ? month : day) = month_first ? scan_month() : in.number(1, 2);
    if ((in.peek() == '/' || in.peek() == '-') && !month_first && in.sees_digit(1)) {
      in.refuse("is in a form that can have the day or the month first");
    }
    separator();
    (month_first ? day : month) = month_first ? in.number(1, 2) : scan_month();
    separator();
    year = in.number(4, 4);
  }
  const auto date = std::chrono::year(static_cast<int>(year)) / static_cast<int>(month) / static_cast<int>(day);
  if (!date.ok()) in.refuse("is not a date of the calendar");
  return std::chrono::sys_seconds(std::chrono::sys_days(date)).time_since_epoch().count();
}

int64_t scan_clock_ns(TimeScanner& in) {
  uint64_t hour = in.number(1, 2);
  in.skip_one_of(":");
  const uint64_t minute = in.number(2, 2);
  const bool has_seconds = in.skip_one_of(":") || in.sees_digit();
  const uint64_t second = has_seconds ? in.number(2, 2) : 0;
  const int64_t fraction_ns = has_seconds ? in.billionths() : 0;
  in.skip_all_of(" ");
  if (const char half = static_cast<char>(in.peek() | 32); half == 'a' || half == 'p') {
    if (const std::string word = in.word(); (word != "am" && word != "pm") || hour < 1 || hour > 12) in.refuse();
    hour = hour % 12 + (half == 'p' ? 12 : 0);
  }
  if (hour > 23 || minute > 59 || second > 60) in.refuse("is not a time of day");
  return ((hour * 60 + minute) * 60 + second) * kNsPerSecond + fraction_ns;
}

int64_t scan_zone_seconds(TimeScanner& in) {
  in.skip_all_of(" ");
  if (const std::string name = in.word(); !name.empty() && name != "z" && name != "utc" && name != "gmt") {
    in.refuse("has a zone by name, which can mean several offsets");
  }
  const int64_t sign = in.peek() == '-' ? -1 : 1;
  if (!in.skip_one_of("+-")) return 0;
  const uint64_t hours = in.number(1, in.digits_ahead() == 3 ? 1 : 2);
  const uint64_t minutes = in.skip_one_of(":") || in.sees_digit() ? in.number(2, 2) : 0;
  if (hours > 23 || minutes > 59) in.refuse();
  return sign * static_cast<int64_t>((hours * 60 + minutes) * 60);
}

int64_t scan_calendar_ns(TimeScanner& in) {
  int64_t seconds = scan_date_seconds(in);
  in.skip_all_of("Tt_:, ");
  const int64_t clock_ns = in.sees_digit() ? scan_clock_ns(in) : 0;
  seconds -= scan_zone_seconds(in);
  if (!in.at_end()) in.refuse();
  if (seconds + clock_ns / kNsPerSecond < 0 || seconds + clock_ns / kNsPerSecond >= kYear2200Seconds)
    in.refuse("is outside the years 1970 to 2199");
  return seconds * kNsPerSecond + clock_ns;
}

int64_t scan_count_ns(TimeScanner& in) {
  const size_t digits = in.digits_ahead();
  const uint64_t count = in.number(1, 19);
  if (digits <= 3 && count > 0 && in.peek() == ',' && in.sees_digit(3) && !in.sees_digit(4)) {
    in.refuse("has a comma that can mark thousands or decimals");
  }
  const int64_t billionths = in.billionths();
  if (!in.at_end()) in.refuse((in.peek() | 32) == 'e' ? "has an exponent, which loses digits" : "cannot be read");
  // The size of the count tells its unit. Any time after 1973 is a larger number in one unit than any time before 2200
  // is in the next coarser unit, so the ranges do not overlap.
  for (int64_t unit_ns = kNsPerSecond; unit_ns > 0; unit_ns /= 1000) {
    const uint64_t per_second = kNsPerSecond / unit_ns;
    if (unit_ns < kNsPerSecond && count / per_second < 100'000'000) break;
    if (count / per_second < kYear2200Seconds) return count * unit_ns + billionths / per_second;
  }
  in.refuse("is outside the years 1970 to 2199");
}

}  // namespace

int64_t parse_time_ns(std::string_view text) {
  TimeScanner in(text, "time", kUseIso);
  if (in.at_end()) in.refuse("is empty");
  const bool is_count =
      std::count(text.begin(), text.end(), '.') <= 1 && text.find_first_not_of("0123456789.,eE+ ") == text.npos;
  return is_count ? scan_count_ns(in) : scan_calendar_ns(in);
}

}  // namespace sluice
