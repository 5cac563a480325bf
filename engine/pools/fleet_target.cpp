// Moves the targets of the pools that have schedules or dynamic sizing, as time passes and as they are drawn on.
#include <algorithm>
#include <cstdlib>
#include <utility>

#include "engine/pools/demand_forecast.h"
#include "engine/pools/fleet.h"
#include "engine/pools/pool_target.h"

namespace sluice::pools {
namespace {

constexpr int64_t kLongestReviewMs = 86'400'000;
// A calendar that is being slewed moves all the time. The lead before a window has room for this much.
constexpr int64_t kCalendarToleranceMs = 10'000;

// Sets what the windows ask for from `now_ms` to `horizon_ms`, and returns when that may next change. All three are
// Unix times.
int64_t review_schedules(ScheduledSize& size, std::span<const Schedule> schedules, TimeZones time_zones, int64_t now_ms,
                         int64_t horizon_ms, int64_t lead_ms) {
  size.keep = 0;
  int64_t covered_until_ms = now_ms;
  int64_t next_ms = now_ms + kLongestReviewMs;
  for (const ScheduleWindow& window : windows_of(schedules, time_zones, now_ms, horizon_ms + kLongestReviewMs)) {
    if (window.start_ms <= horizon_ms) size.keep = std::max(size.keep, window.keep);
    if (window.start_ms <= covered_until_ms) covered_until_ms = std::max(covered_until_ms, window.end_ms);
    for (const int64_t at_ms : {window.start_ms - lead_ms, window.start_ms, window.end_ms - lead_ms, window.end_ms}) {
      if (at_ms > now_ms) next_ms = std::min(next_ms, at_ms);
    }
  }
  size.covers_all = covered_until_ms > horizon_ms;
  return next_ms;
}

SizingTerms sizing_terms_of(const ScaleSet& set) {
  return {set.pool.warm_percent, usual_refill_ms(set.pool, set.activity.target.refill), set.pool.max_ready,
          set.activity.is_degraded || !set.healthy()};
}

}  // namespace

void Fleet::set_calendar(uint64_t now_ms, int64_t offset_ms) {
  if (std::exchange(has_calendar_, true) && std::abs(offset_ms - state_.calendar_offset_ms()) < kCalendarToleranceMs)
    return;
  state_.set_calendar_offset_ms(offset_ms);
  for (const auto& timer : FleetState::Timers(state_.review_timers())) {
    state_.set_review(state_.scale_set(timer.second), std::max<uint64_t>({now_ms, state_.now_ms(), 1}));
  }
}

void Fleet::restart_target(ScaleSet& set) {
  const bool is_moving = set.has_pool && has_moving_target(set.pool);
  state_.set_review(set, 0);
  TargetState& target = state_.edit_activity(set).target;
  if (!is_moving) target = {};
  if (set.pool.schedules.empty()) target.scheduled = {};
  set.unknown_time_zone.clear();
  if (!set.pool.dynamic) target.demand = {};
  if (!set.has_pool && !set.demand_history.weeks.empty()) state_.edit_demand_history(set) = {.serial = set.serial};
  if (is_moving) review_target(set);
}

void Fleet::review_target(ScaleSet& set) {
  TargetState& target = state_.edit_activity(set).target;
  const uint64_t unix_ms = state_.unix_ms();
  uint64_t wait_ms = kLongestReviewMs;
  if (!set.pool.schedules.empty()) {
    const std::vector<Schedule> schedules = parse_schedules(set.pool.schedules);
    for (const Schedule& schedule : schedules) {
      if (!is_known(schedule.time_zone, state_.time_zones())) set.unknown_time_zone = schedule.time_zone;
    }
    // The horizon never comes closer, or finding that machines are quick would delete those made for the next window.
    const uint64_t lead_ms = schedule_lead_ms(set.pool, target.refill);
    const uint64_t ahead_ms =
        std::clamp<uint64_t>(target.scheduled.horizon_ms - std::min(target.scheduled.horizon_ms, state_.now_ms()),
                             lead_ms, kLongestReviewMs);
    target.scheduled.horizon_ms = state_.now_ms() + ahead_ms;
    const auto now_ms = static_cast<int64_t>(unix_ms);
    wait_ms = review_schedules(target.scheduled, schedules, state_.time_zones(), now_ms,
                               now_ms + static_cast<int64_t>(ahead_ms), static_cast<int64_t>(lead_ms)) -
              now_ms;
  }
  if (set.pool.dynamic) {
    RecentDemand& recent = target.demand;
    // A pool that turns dynamic keeps its machines until it has seen whether they are needed.
    if (recent.step == 0) {
      recent = {.seen_instance_id = set.activity.last_instance_id,
                .seen_cold = set.activity.cold,
                .size = set.pooled_count()};
    }
    if (begin_step(recent, set.demand_history, sizing_terms_of(set), unix_ms)) state_.edit_demand_history(set);
    count_scale_outs(recent, set.demand_history, sizing_terms_of(set), 0, 0);
    wait_ms = std::min(wait_ms, kDemandStepMs - unix_ms % kDemandStepMs);
  }
  state_.set_review(set, state_.now_ms() + wait_ms);
}

void Fleet::follow_scale_outs(ScaleSet& set) {
  const ScaleSetActivity& activity = set.activity;
  if (!set.has_pool || !set.pool.dynamic || activity.last_instance_id <= activity.target.demand.seen_instance_id)
    return;
  RecentDemand& recent = state_.edit_activity(set).target.demand;
  const uint64_t count = activity.last_instance_id - std::exchange(recent.seen_instance_id, activity.last_instance_id);
  const uint64_t cold = std::min(count, activity.cold - std::exchange(recent.seen_cold, activity.cold));
  count_scale_outs(recent, set.demand_history, sizing_terms_of(set), count - cold, cold);
}

}  // namespace sluice::pools
