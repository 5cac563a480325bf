// Schedules as people write them. The days, the hours, the time zone and the size may come in any order.
#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "engine/pools/records.h"
#include "engine/pools/schedule.h"

namespace sluice::pools {
namespace {

constexpr size_t kMaxScheduleBytes = 256;
constexpr std::array<std::string_view, 7> kDayNames = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                                       "Friday", "Saturday", "Sunday"};
constexpr std::pair<std::string_view, uint32_t> kDayGroups[] = {
    {"weekdays", 0x1f},   {"weekday", 0x1f},       {"workdays", 0x1f},       {"weekends", 0x60}, {"weekend", 0x60},
    {"daily", kEveryDay}, {"everyday", kEveryDay}, {"every day", kEveryDay}, {"*", kEveryDay}};
// What word processors and web pages put in place of a hyphen or a space, and what quoting leaves behind.
constexpr std::pair<std::string_view, char> kLookalikes[] = {
    {"\u2010", '-'}, {"\u2011", '-'}, {"\u2013", '-'}, {"\u2014", '-'}, {"\u2212", '-'}, {"\u00a0", ' '},
    {"\u2009", ' '}, {"\u202f", ' '}, {"\ufeff", ' '}, {"\u2018", ' '}, {"\u2019", ' '}, {"\u201c", ' '},
    {"\u201d", ' '}, {"'", ' '},      {"\"", ' '},     {"\t", ' '},     {"\r", ' '},     {"\n", ' '}};

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
bool is_letter(char byte) { return fold_case(byte) >= 'a' && fold_case(byte) <= 'z'; }
[[noreturn]] void refuse(const std::string& cause) { throw std::invalid_argument(cause); }

std::string plain(std::string_view text) {
  std::string result(text);
  for (const auto& [lookalike, meant] : kLookalikes) {
    for (size_t at = 0; (at = result.find(lookalike, at)) != std::string::npos;) {
      result.replace(at, lookalike.size(), 1, meant);
    }
  }
  if (std::any_of(result.begin(), result.end(), [](char byte) { return byte < ' ' || byte > '~'; })) {
    refuse("it has a character that is not printable ASCII");
  }
  return result;
}

class ScheduleReader {
 public:
  explicit ScheduleReader(std::string_view text) : rest_(text) {}

  Schedule read() {
    std::optional<uint32_t> days;
    bool has_hours = false;
    bool has_zone = false;
    bool has_keep = false;
    const auto once = [](bool& has, const char* what) {
      if (std::exchange(has, true)) refuse(std::string("it has more than one ") + what);
    };
    while (skip(" ,;()"), !rest_.empty()) {
      if (take("and") || take("&") || take("from")) continue;
      if (take("keep")) {
        once(has_keep, "keep");
        read_keep();
      } else if (const uint32_t more_days = read_days(); more_days != 0) {
        days = days.value_or(0) | more_days;
      } else if (is_digit(rest_.front())) {
        once(has_hours, "range of hours; give each a schedule of its own");
        read_hours();
      } else {
        const std::string word(rest_.substr(0, rest_.find_first_of(" ,;()")));
        if (word.find('=') != std::string::npos) refuse(word + " is not a setting; the only one is keep=N");
        if (std::exchange(has_zone, true)) {
          refuse(schedule_.time_zone + " and " + word + " are not days, and only one can be the time zone");
        }
        schedule_.time_zone = word;
        rest_.remove_prefix(word.size());
      }
    }
    if (!has_keep) refuse("it does not say how many machines to keep");
    if (!days && !has_hours) refuse("it has neither days nor hours");
    schedule_.days = days.value_or(kEveryDay);
    return schedule_;
  }

 private:
  void skip(std::string_view bytes) { rest_.remove_prefix(std::min(rest_.find_first_not_of(bytes), rest_.size())); }

  // Takes the text if it comes next, in any case, unless it is only the start of a word.
  bool take(std::string_view text) {
    skip(" ");
    if (!equal_folded(rest_.substr(0, text.size()), text)) return false;
    if (is_letter(text.back()) && rest_.size() > text.size() && is_letter(rest_[text.size()])) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  bool take_range_sign() { return take("-") || take("..") || take("to") || take("through") || take("until"); }

  std::string_view take_digits() {
    const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
    rest_.remove_prefix(digits.size());
    return digits;
  }

  static uint32_t value_of(std::string_view digits) {
    uint32_t value = 0;
    for (const char digit : digits) value = std::min<uint32_t>(value * 10 + (digit - '0'), 1'000'000);
    return value;
  }

  void read_keep() {
    skip(" =:");
    const std::string_view digits = take_digits();
    schedule_.keep = value_of(digits);
    const bool goes_on = rest_.size() > 1 && rest_[0] == ',' && is_digit(rest_[1]);
    if (digits.empty() || schedule_.keep > kMaxPoolSize || goes_on ||
        (!rest_.empty() && rest_.find_first_of(" ,;)") != 0)) {
      refuse("keep must be a whole number from 0 to " + std::to_string(kMaxPoolSize));
    }
  }

  // A day's name, its plural, or two or more of its first letters.
  std::optional<size_t> read_day() {
    for (size_t day = 0; day < kDayNames.size(); ++day) {
      const std::string plural = std::string(kDayNames[day]) + 's';
      for (size_t length = 2; length <= plural.size(); ++length) {
        if (!take(std::string_view(plural).substr(0, length))) continue;
        if (rest_.starts_with('.') && !rest_.starts_with("..")) rest_.remove_prefix(1);
        return day;
      }
    }
    return std::nullopt;
  }

  // 0 if no day comes next.
  uint32_t read_days() {
    for (const auto& [name, days] : kDayGroups) {
      if (take(name)) return days;
    }
    std::optional<size_t> day = read_day();
    if (!day) return 0;
    const std::optional<size_t> last = take_range_sign() ? read_day() : day;
    if (!last) refuse("a range of days must end with a day, as Mon-Fri does");
    uint32_t days = 1U << *last;
    for (size_t next = *day; next != *last; next = (next + 1) % kDayNames.size()) days |= 1U << next;
    skip(":/+");
    return days;
  }

  struct TimeOfDay {
    uint32_t minute = 0;
    bool has_am_or_pm = false;
    bool is_clear = false;  // it cannot be meant as twelve hours later
  };

  TimeOfDay read_time() {
    skip(" ");
    std::string_view hours = take_digits();
    std::string_view minutes;
    if (hours.size() == 4) {
      minutes = hours.substr(2);
      hours = hours.substr(0, 2);
    } else if (rest_.size() > 1 && (rest_[0] == ':' || rest_[0] == '.' || rest_[0] == 'h') && is_digit(rest_[1])) {
      rest_.remove_prefix(1);
      minutes = take_digits();
      if (rest_.starts_with(":00")) rest_.remove_prefix(3);
    }
    const bool has_minutes = !minutes.empty();
    take("h");
    const bool is_am = take("am") || take("a.m.");
    const bool is_pm = !is_am && (take("pm") || take("p.m."));
    uint32_t hour = value_of(hours);
    const bool fits_clock = is_am || is_pm ? hour >= 1 && hour <= 12 : hour * 60 + value_of(minutes) <= kMinutesPerDay;
    if (hours.empty() || (has_minutes && minutes.size() != 2) || value_of(minutes) > 59 || !fits_clock ||
        rest_.starts_with(':')) {
      refuse("a time must be from 00:00 to 24:00, in whole minutes, or like 8am");
    }
    if (is_am || is_pm) hour = hour % 12 + (is_pm ? 12 : 0);
    return {hour * 60 + value_of(minutes), is_am || is_pm,
            is_am || is_pm || hours.front() == '0' || hour > 12 || (hours.size() == 2 && has_minutes)};
  }

  void read_hours() {
    const TimeOfDay start = read_time();
    if (!take_range_sign()) refuse("the hours need a start and an end, as 08:00-18:00 has");
    if (read_day()) {
      refuse(
          "the hours cannot end on a named day; split the span into schedules such as Mon 08:00-24:00, Tue-Thu, and "
          "Fri 00:00-18:00");
    }
    const TimeOfDay end = read_time();
    // Neither "9-5" nor "1-5pm" is likely to mean what it would on a 24-hour clock.
    constexpr uint32_t kHalfDay = kMinutesPerDay / 2;
    const bool starts_after_12 = !start.has_am_or_pm && start.minute >= kHalfDay + 60;
    const bool end_may_be_pm = !end.is_clear && !starts_after_12 && end.minute != 0 && end.minute < start.minute &&
                               start.minute < end.minute + kHalfDay;
    const bool start_may_be_pm = !start.is_clear && end.has_am_or_pm && start.minute + kHalfDay < end.minute;
    if (end_may_be_pm || start_may_be_pm) {
      refuse("the hours could be before or after noon; write them like 09:00-17:00 or 9am-5pm");
    }
    schedule_.start_minute = start.minute;
    schedule_.end_minute = end.minute == 0 ? kMinutesPerDay : end.minute;
    if (start.minute == kMinutesPerDay) refuse("a window cannot start at 24:00; write 00:00 of the next day");
  }

  std::string_view rest_;
  Schedule schedule_;
};

std::string days_text(uint32_t days) {
  std::string text;
  const auto has = [days](size_t day) { return (days >> day & 1) != 0; };
  for (size_t first = 0; first < kDayNames.size(); ++first) {
    if (!has(first)) continue;
    size_t last = first;
    while (has(last + 1)) ++last;
    text.append(text.empty() ? "" : ",").append(kDayNames[first].substr(0, 3));
    if (last != first) text.append("-").append(kDayNames[last].substr(0, 3));
    first = last;
  }
  return text;
}

std::string time_text(uint32_t minute) {
  const auto two_digits = [](uint32_t number) { return std::to_string(100 + number).substr(1); };
  return two_digits(minute / 60) + ':' + two_digits(minute % 60);
}

}  // namespace

Schedule parse_schedule(std::string_view text) {
  if (text.size() > kMaxScheduleBytes) refuse("it is longer than " + std::to_string(kMaxScheduleBytes) + " bytes");
  return ScheduleReader(plain(text)).read();
}

std::string text_of(const Schedule& schedule) {
  return days_text(schedule.days) + ' ' + time_text(schedule.start_minute) + '-' + time_text(schedule.end_minute) +
         ' ' + schedule.time_zone + " keep=" + std::to_string(schedule.keep);
}

std::vector<Schedule> parse_schedules(std::string_view lines) {
  std::vector<Schedule> schedules;
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    schedules.push_back(parse_schedule(line));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
  }
  return schedules;
}

std::string text_of(std::span<const Schedule> schedules) {
  std::string lines;
  for (const Schedule& schedule : schedules) lines.append(lines.empty() ? "" : "\n").append(text_of(schedule));
  return lines;
}

}  // namespace sluice::pools
