// The spellings are scanned by hand: a log has a time on every row, and stream-based parsers are far too slow for that.
#include "io/formats/time_text.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>

#include "io/formats/text.h"

namespace sluice {
namespace {

constexpr int64_t kNsPerSecond = 1'000'000'000;
constexpr int64_t kYear2200Seconds = 7'258'118'400;
constexpr std::string_view kUseIso = "write it as 2024-01-31T13:48:37Z, or in Unix seconds";

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
bool is_letter(char byte) { return (byte | 32) >= 'a' && (byte | 32) <= 'z'; }

class Scanner {
 public:
  Scanner(std::string_view text, std::string_view kind, std::string_view cure)
      : text_(text), rest_(trimmed(text)), kind_(kind), cure_(cure) {}

  [[noreturn]] void refuse(std::string_view cause = "cannot be read") const {
    throw std::invalid_argument(fmt::format("the {} {} {}; {}", kind_, in_quotes(text_), cause, cure_));
  }

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] char peek(size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : '\0'; }
  [[nodiscard]] size_t digits_ahead() const {
    return std::find_if_not(rest_.begin(), rest_.end(), is_digit) - rest_.begin();
  }

  bool skip_one_of(std::string_view marks) {
    if (at_end() || std::count(marks.begin(), marks.end(), rest_[0]) == 0) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void skip_all_of(std::string_view marks) {
    while (skip_one_of(marks)) continue;
  }

  uint64_t number(size_t least_digits, size_t most_digits) {
    uint64_t value = 0;
    size_t count = 0;
    for (; count < most_digits && is_digit(peek(count)); ++count) value = value * 10 + (peek(count) - '0');
    if (count < least_digits) refuse();
    rest_.remove_prefix(count);
    return value;
  }

  // A decimal point or comma and its digits, if they come next.
  int64_t billionths() {
    if (!is_digit(peek(1)) || !skip_one_of(".,")) return 0;
    int64_t value = 0;
    for (int64_t scale = kNsPerSecond / 10; is_digit(peek()); scale /= 10) value += scale * number(1, 1);
    return value;
  }

  // In lower case; empty if no letter comes next.
  std::string word() {
    const size_t length = std::find_if_not(rest_.begin(), rest_.end(), is_letter) - rest_.begin();
    std::string letters = lower_case(rest_.substr(0, length));
    rest_.remove_prefix(length);
    return letters;
  }

 private:
  std::string_view text_;
  std::string_view rest_;
  std::string_view kind_;
  std::string_view cure_;
};

// From 1, or 0 if the word is no month.
unsigned month_named(std::string_view word) {
  constexpr std::string_view kMonths[] = {"january", "february", "march",     "april",   "may",      "june",
                                          "july",    "august",   "september", "october", "november", "december"};
  for (unsigned month = 0; month < 12 && word.size() >= 3; ++month) {
    if (kMonths[month].starts_with(word)) return month + 1;
  }
  return 0;
}

int64_t scan_date_seconds(Scanner& in) {
  const auto separator = [&] { in.skip_all_of("-/., "); };
  const auto scan_month = [&] { return is_digit(in.peek()) ? in.number(1, 2) : month_named(in.word()); };
  if (Scanner ahead = in; is_letter(in.peek()) && month_named(ahead.word()) == 0) {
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
    const bool month_first = is_letter(in.peek());
    (month_first ? month : day) = month_first ? scan_month() : in.number(1, 2);
    if ((in.peek() == '/' || in.peek() == '-') && !month_first && is_digit(in.peek(1))) {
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

int64_t scan_clock_ns(Scanner& in) {
  uint64_t hour = in.number(1, 2);
  in.skip_one_of(":");
  const uint64_t minute = in.number(2, 2);
  const bool has_seconds = in.skip_one_of(":") || is_digit(in.peek());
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

int64_t scan_zone_seconds(Scanner& in) {
  in.skip_all_of(" ");
  if (const std::string name = in.word(); !name.empty() && name != "z" && name != "utc" && name != "gmt") {
    in.refuse("has a zone by name, which can mean several offsets");
  }
  const int64_t sign = in.peek() == '-' ? -1 : 1;
  if (!in.skip_one_of("+-")) return 0;
  const uint64_t hours = in.number(1, in.digits_ahead() == 3 ? 1 : 2);
  const uint64_t minutes = in.skip_one_of(":") || is_digit(in.peek()) ? in.number(2, 2) : 0;
  if (hours > 23 || minutes > 59) in.refuse();
  return sign * static_cast<int64_t>((hours * 60 + minutes) * 60);
}

int64_t scan_calendar_ns(Scanner& in) {
  int64_t seconds = scan_date_seconds(in);
  in.skip_all_of("Tt_:, ");
  const int64_t clock_ns = is_digit(in.peek()) ? scan_clock_ns(in) : 0;
  seconds -= scan_zone_seconds(in);
  if (!in.at_end()) in.refuse();
  if (seconds + clock_ns / kNsPerSecond < 0 || seconds + clock_ns / kNsPerSecond >= kYear2200Seconds)
    in.refuse("is outside the years 1970 to 2199");
  return seconds * kNsPerSecond + clock_ns;
}

int64_t scan_count_ns(Scanner& in) {
  const size_t digits = in.digits_ahead();
  const uint64_t count = in.number(1, 19);
  if (digits <= 3 && count > 0 && in.peek() == ',' && is_digit(in.peek(3)) && !is_digit(in.peek(4))) {
    in.refuse("has a comma that can mark thousands or decimals");
  }
  const int64_t billionths = in.billionths();
  if (!in.at_end()) in.refuse((in.peek() | 32) == 'e' ? "has an exponent, which loses digits" : "cannot be read");
  // Since 1973 each finer unit has given larger counts than the coarser one will before 2200.
  for (int64_t unit_ns = kNsPerSecond; unit_ns > 0; unit_ns /= 1000) {
    const uint64_t per_second = kNsPerSecond / unit_ns;
    if (unit_ns < kNsPerSecond && count / per_second < 100'000'000) break;
    if (count / per_second < kYear2200Seconds) return count * unit_ns + billionths / per_second;
  }
  in.refuse("is outside the years 1970 to 2199");
}

struct Unit {
  std::string_view symbol;
  std::string_view name;
  uint64_t ms;
};
constexpr Unit kUnits[] = {{"d", "days", 86'400'000},
                           {"h", "hours", 3'600'000},
                           {"m", "minutes", 60'000},
                           {"s", "seconds", 1'000},
                           {"ms", "milliseconds", 1}};

}  // namespace

int64_t parse_time_ns(std::string_view text) {
  Scanner in(text, "time", kUseIso);
  if (in.at_end()) in.refuse("is empty");
  const bool is_count =
      std::count(text.begin(), text.end(), '.') <= 1 && text.find_first_not_of("0123456789.,eE+ ") == text.npos;
  return is_count ? scan_count_ns(in) : scan_calendar_ns(in);
}

std::string format_time(int64_t unix_ns) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}Z", fmt::gmtime(unix_ns / kNsPerSecond));
}

uint64_t parse_duration_ms(std::string_view text) {
  Scanner in(text, "duration", R"(write it as "30s", "1m" or "1h30m")");
  uint64_t total_ms = 0;
  const Unit* unit = std::begin(kUnits);
  do {
    const uint64_t count = in.number(1, 9);
    if (in.peek() == ',') in.refuse("has a comma that can mark thousands or decimals");
    const uint64_t billionths = in.billionths();
    in.skip_all_of(" ");
    const std::string word = in.word();
    unit = std::find_if(unit, std::end(kUnits), [&](const Unit& known) {
      return word == known.symbol || (word.size() >= 3 && known.name.starts_with(word));
    });
    if (unit == std::end(kUnits))
      in.refuse(word.empty() ? "has no unit" : "has a unit that is unknown or out of order");
    if (billionths * unit->ms % kNsPerSecond != 0) in.refuse("is finer than a millisecond");
    total_ms += count * unit->ms + billionths * unit->ms / kNsPerSecond;
    ++unit;
    in.skip_all_of(" ");
  } while (!in.at_end());
  return total_ms;
}

std::string format_duration(uint64_t duration_ms) {
  std::string text;
  for (const Unit& unit : kUnits) {
    if (duration_ms >= unit.ms) text += fmt::format("{}{}", duration_ms / unit.ms, unit.symbol);
    duration_ms %= unit.ms;
  }
  return text.empty() ? "0s" : text;
}

}  // namespace sluice
