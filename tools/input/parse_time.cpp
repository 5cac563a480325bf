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

struct Date {
  uint64_t year = 0;
  uint64_t month = 0;
  uint64_t day = 0;
  bool may_be_swapped = false;  // it is like 01/02/2024, and the first number is taken for the day
};

std::optional<int64_t> seconds_of(uint64_t year, uint64_t month, uint64_t day) {
  const auto date = std::chrono::year(static_cast<int>(year)) / static_cast<int>(month) / static_cast<int>(day);
  if (!date.ok()) return std::nullopt;
  return std::chrono::sys_seconds(std::chrono::sys_days(date)).time_since_epoch().count();
}

Date scan_date(TimeScanner& in, DateOrder stated) {
  const auto separator = [&] { in.skip_all_of("-/., "); };
  const auto scan_month = [&] { return in.sees_digit() ? in.number(1, 2) : month_named(in.word()); };
  if (TimeScanner ahead = in; in.sees_letter() && month_named(ahead.word()) == 0) {
    in.word();  // the day of the week
    separator();
  }
  Date date;
  if (in.digits_ahead() >= 4) {
    date.year = in.number(4, 4);
    separator();
    date.month = scan_month();
    separator();
    date.day = in.number(1, 2);
    return date;
  }
  const bool starts_with_name = in.sees_letter();
  (starts_with_name ? date.month : date.day) = starts_with_name ? scan_month() : in.number(1, 2);
  const bool has_either_order = in.peek() == '/' || in.peek() == '-' || stated != DateOrder::unknown;
  separator();
  date.may_be_swapped = !starts_with_name && has_either_order && in.sees_digit();
  (starts_with_name ? date.day : date.month) = starts_with_name ? in.number(1, 2) : scan_month();
  separator();
  const bool has_short_year = in.digits_ahead() == 2;
  if (has_short_year && stated == DateOrder::unknown) {
    in.refuse("has a year of two digits, so any of its numbers can be the day, unless --date-order says");
  }
  date.year = has_short_year ? 2000 + in.number(2, 2) : in.number(4, 4);
  return date;
}

int64_t scan_clock_ns(TimeScanner& in) {
  uint64_t hour = in.number(1, 2);
  in.skip_one_of(":");
  const uint64_t minute = in.number(2, 2);
  const bool has_seconds = in.skip_one_of(":") || in.sees_digit();
  const uint64_t second = has_seconds ? in.number(2, 2) : 0;
  const int64_t fraction_ns = has_seconds ? in.billionths() : 0;
  in.skip_all_of(" \xE2\x80\xAF");  // browsers write a narrow no-break space before AM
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
  // JavaScript adds the zone's name: "GMT+0100 (Central European Standard Time)".
  if (in.peek() == ' ' && in.peek(1) == '(') {
    while (in.skip_one_of(" (") || !in.word().empty()) continue;
    in.skip_one_of(")");
  }
  return sign * static_cast<int64_t>((hours * 60 + minutes) * 60);
}

TimeReadings scan_calendar_time(TimeScanner& in, DateOrder stated) {
  const Date date = scan_date(in, stated);
  const std::optional<int64_t> day_first_s = seconds_of(date.year, date.month, date.day);
  const std::optional<int64_t> month_first_s =
      date.may_be_swapped ? seconds_of(date.year, date.day, date.month) : day_first_s;
  if (!day_first_s && !month_first_s) in.refuse("is not a date of the calendar");
  in.skip_all_of("Tt_:, ");
  const int64_t clock_ns = in.sees_digit() ? scan_clock_ns(in) : 0;
  const int64_t zone_s = scan_zone_seconds(in);
  if (!in.at_end()) in.refuse();
  const auto time_on = [&](std::optional<int64_t> date_s) -> std::optional<int64_t> {
    if (!date_s) return std::nullopt;
    const int64_t whole_s = *date_s - zone_s + clock_ns / kNsPerSecond;
    if (whole_s < 0 || whole_s >= kYear2200Seconds) in.refuse("is outside the years 1970 to 2199");
    return whole_s * kNsPerSecond + clock_ns % kNsPerSecond;
  };
  return {time_on(day_first_s), time_on(month_first_s)};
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

TimeReadings read_time(std::string_view text, DateOrder stated) {
  TimeScanner in(text, "time", kUseIso);
  if (in.at_end()) in.refuse("is empty");
  const bool is_count =
      std::count(text.begin(), text.end(), '.') <= 1 && text.find_first_not_of("0123456789.,eE+ ") == text.npos;
  if (!is_count) return scan_calendar_time(in, stated);
  const int64_t time_ns = scan_count_ns(in);
  return {time_ns, time_ns};
}

int64_t parse_time_ns(std::string_view text) {
  const auto [day_first_ns, month_first_ns] = read_time(text, DateOrder::unknown);
  if (day_first_ns && month_first_ns && day_first_ns != month_first_ns) {
    TimeScanner(text, "time", kUseIso).refuse("is in a form that can have the day or the month first");
  }
  return day_first_ns.value_or(month_first_ns.value_or(0));
}

}  // namespace sluice
