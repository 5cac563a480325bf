#include "engine/pools/schedule.h"

#include <algorithm>

namespace sluice::pools {
namespace {

constexpr int64_t kDayS = 86'400;
constexpr int64_t kDayMs = kDayS * 1000;

bool starts_on(const Schedule& schedule, int64_t day) {
  const int64_t weekday = (day % 7 + 7 + 3) % 7;  // 1970 began on a Thursday
  return (schedule.days >> weekday & 1) != 0;
}

}  // namespace

std::vector<ScheduleWindow> windows_of(std::span<const Schedule> schedules, TimeZones time_zones, int64_t from_ms,
                                       int64_t until_ms) {
  std::vector<ScheduleWindow> windows;
  for (const Schedule& schedule : schedules) {
    const auto second_at = [&](int64_t local_s) {
      const auto second = time_zones == nullptr ? std::nullopt : time_zones(schedule.time_zone, local_s);
      return second.value_or(LocalSecond{local_s, local_s + 1});
    };
    const int64_t start_s = int64_t{schedule.start_minute} * 60;
    const int64_t end_s = int64_t{schedule.end_minute} * 60 + (schedule.end_minute > schedule.start_minute ? 0 : kDayS);
    // A local date is within a day of UTC's, and a window can have begun the day before.
    for (int64_t day = from_ms / kDayMs - 2; day <= until_ms / kDayMs + 1; ++day) {
      if (!starts_on(schedule, day)) continue;
      const ScheduleWindow window{second_at(day * kDayS + start_s).begins_s * 1000,
                                  second_at(day * kDayS + end_s - 1).ends_s * 1000, schedule.keep};
      if (window.end_ms > std::max(from_ms, window.start_ms) && window.start_ms <= until_ms) windows.push_back(window);
    }
  }
  std::sort(windows.begin(), windows.end(), [](const auto& a, const auto& b) { return a.start_ms < b.start_ms; });
  return windows;
}

bool is_known(const std::string& time_zone, TimeZones time_zones) {
  return time_zones == nullptr ? time_zone == "UTC" : time_zones(time_zone, 0).has_value();
}

}  // namespace sluice::pools
