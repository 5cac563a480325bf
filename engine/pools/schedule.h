// A pool's schedules: weekly windows of local time, in each of which it keeps a given number of machines ready.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::pools {

inline constexpr size_t kMaxSchedules = 64;
inline constexpr uint32_t kMinutesPerDay = 24 * 60;
inline constexpr uint32_t kEveryDay = 0x7f;

struct Schedule {
  uint32_t days = kEveryDay;  // on which a window starts; the lowest bit is Monday
  uint32_t start_minute = 0;
  uint32_t end_minute = kMinutesPerDay;  // on the next day, unless it is after the start
  std::string time_zone = "UTC";
  uint64_t keep = 0;

  bool operator==(const Schedule&) const = default;
};

// Reads "Mon-Fri 08:00-18:00 Europe/Berlin keep=27", and other ways to write that. The time zone is not looked up.
// Throws std::invalid_argument.
[[nodiscard]] Schedule parse_schedule(std::string_view text);
[[nodiscard]] std::string text_of(const Schedule& schedule);
// PoolSpec::schedules has one on each line.
[[nodiscard]] std::vector<Schedule> parse_schedules(std::string_view lines);
[[nodiscard]] std::string text_of(std::span<const Schedule> schedules);

// The Unix times at which a local clock first begins to show some second, and last ends showing it. For a second that
// the clock skips, both are the time of the skip.
struct LocalSecond {
  int64_t begins_s = 0;
  int64_t ends_s = 0;
};
// The engine reads no files, so it is given this. `local_s` counts from the start of 1970 on that zone's clock. The
// result is empty for an unknown zone. Without the function, only UTC is known.
using TimeZones = std::optional<LocalSecond> (*)(const std::string& time_zone, int64_t local_s);

// A time in which a schedule is in force, in Unix time.
struct ScheduleWindow {
  int64_t start_ms = 0;
  int64_t end_ms = 0;
  uint64_t keep = 0;
};

// The windows that have not ended at `from_ms` and start by `until_ms`, by their starts. An unknown zone counts as UTC.
[[nodiscard]] std::vector<ScheduleWindow> windows_of(std::span<const Schedule> schedules, TimeZones time_zones,
                                                     int64_t from_ms, int64_t until_ms);
[[nodiscard]] bool is_known(const std::string& time_zone, TimeZones time_zones);

}  // namespace sluice::pools
