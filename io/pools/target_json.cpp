#include "io/pools/target_json.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "engine/pools/demand_forecast.h"
#include "engine/pools/pool_target.h"
#include "engine/pools/refusal.h"
#include "io/base/text.h"
#include "io/pools/names.h"
#include "io/pools/time_zones.h"

namespace sluice::pools {
namespace {

// A week holds a window of each schedule, unless the clock skips it.
constexpr int64_t kNextWindowWithinMs = int64_t{15} * 86'400'000;

// The line that equals the text in any case, or else nothing.
std::string_view line_like(std::string_view text, std::string_view lines) {
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    if (equal_folded(line, text)) return line;
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
  }
  return {};
}

void write_counts(auto& json, std::string_view name, const std::vector<uint64_t>& counts) {
  json.begin_array(name);
  for (const uint64_t count : counts) json.value(count);
  json.end_array();
}

void write_window(JsonWriter& json, std::string_view name, const ScheduleWindow* window) {
  if (window == nullptr) return json.member(name, nullptr);
  json.begin_object(name);
  json.member("start", time_text(window->start_ms));
  json.member("end", time_text(window->end_ms));
  json.member("keep", window->keep);
  json.end_object();
}

void write_schedule_state(JsonWriter& json, const ScaleSet& set, const FleetState& fleet_state) {
  const auto now_ms = static_cast<int64_t>(fleet_state.unix_ms());
  const std::vector<ScheduleWindow> windows =
      windows_of(parse_schedules(set.pool.schedules), fleet_state.time_zones(), now_ms, now_ms + kNextWindowWithinMs);
  const auto next = std::find_if(windows.begin(), windows.end(),
                                 [&](const ScheduleWindow& window) { return window.start_ms > now_ms; });
  const auto current = std::max_element(windows.begin(), next, [](auto& a, auto& b) { return a.keep < b.keep; });
  json.begin_object("schedule");
  json.member("time", time_text(now_ms));
  write_window(json, "current", current == next ? nullptr : &*current);
  write_window(json, "next", next == windows.end() ? nullptr : &*next);
  json.member("leadSeconds", schedule_lead_ms(set.pool, set.activity.target.refill) / 1000);
  json.end_object();
}

void write_prediction(JsonWriter& json, const ScaleSet& set) {
  const TargetState& target = set.activity.target;
  json.begin_object("prediction");
  json.begin_object("forecastValues");
  write_counts(json, "instancesRequestedCount", hourly_forecast(target.demand, set.demand_history));
  json.end_object();
  json.member("forecastStartTime", time_text(forecast_start_ms(target.demand)));
  // Azure gives this as a string that holds JSON, with the first two of these members.
  json.member_holding_json("forecastInfo", [&](auto& info) {
    info.begin_object();
    info.member("SeriesUnitIntervalInMins", uint64_t{60});
    write_counts(info, "InstancesRequestedCountRecentHistory", set.demand_history.latest_counts);
    info.member("HoursOfWeekLearned", hours_learned(set.demand_history));
    info.member("RefillSeconds", (usual_refill_ms(set.pool, target.refill) + 500) / 1000);
    info.member("WarmPercent", set.pool.warm_percent);
    info.end_object();
  });
  json.end_object();
}

}  // namespace

std::string read_schedules(const std::vector<std::string>& typed, std::string_view stored) {
  if (typed.size() > kMaxSchedules) {
    throw Refusal("InvalidSchedule", fmt::format("a pool has at most {} schedules", kMaxSchedules));
  }
  std::vector<Schedule> schedules;
  for (const std::string& text : typed) {
    try {
      Schedule& schedule = schedules.emplace_back(parse_schedule(text));
      const std::string_view same = line_like(text_of(schedule), stored);
      schedule.time_zone = same.empty() ? time_zone_named(schedule.time_zone) : parse_schedule(same).time_zone;
    } catch (const std::invalid_argument& error) {
      throw Refusal(
          "InvalidSchedule",
          fmt::format("cannot read the schedule {}: {}. A schedule is like 'Mon-Fri 08:00-18:00 Europe/Berlin "
                      "keep=27'",
                      in_quotes(text), error.what()));
    }
  }
  return text_of(schedules);
}

void write_schedules(JsonWriter& json, const PoolSpec& pool) {
  if (pool.schedules.empty()) return;
  json.begin_array("schedules");
  for (const Schedule& schedule : parse_schedules(pool.schedules)) json.value(text_of(schedule));
  json.end_array();
}

void write_target_members(JsonWriter& json, const ScaleSet& set, const FleetState& fleet_state) {
  if (!set.has_pool) return;
  if (!set.pool.schedules.empty()) write_schedule_state(json, set, fleet_state);
  if (set.pool.dynamic) write_prediction(json, set);
}

}  // namespace sluice::pools
