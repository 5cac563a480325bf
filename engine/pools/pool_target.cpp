#include "engine/pools/pool_target.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "engine/pools/refusal.h"
#include "engine/pools/scale_set.h"
#include "engine/pools/schedule.h"

namespace sluice::pools {
namespace {

constexpr uint64_t kMinuteMs = 60'000;
// These two stand in until a machine has been timed. Being early for a window costs less than being late.
constexpr uint64_t kAssumedRefillMs = 5 * kMinuteMs;
constexpr uint64_t kAssumedLeadMs = 30 * kMinuteMs;
// A machine that took longer was held up by an outage.
constexpr uint64_t kLongestRefillMs = 180 * kMinuteMs;
constexpr uint64_t kSlowestPeriodMs = uint64_t{7} * kMinutesPerDay * kMinuteMs;
constexpr uint64_t kRefillsAveraged = 32;

}  // namespace

uint64_t present_target_of(const PoolSpec& pool, const TargetState& state, uint64_t instance_count) {
  const ScheduledSize& scheduled = state.scheduled;
  const uint64_t unscheduled = pool.dynamic ? pool.min_ready : target_of(pool, instance_count);
  const uint64_t least = std::min(std::max(scheduled.keep, scheduled.covers_all ? 0 : unscheduled), kMaxPoolSize);
  return pool.dynamic ? std::min(std::max(least, state.demand.size), pool.max_ready) : least;
}

void note_refill(RefillTimes& times, uint64_t duration_ms, uint64_t now_ms) {
  if (duration_ms == 0) return;
  duration_ms = std::min(duration_ms, kLongestRefillMs);
  // No one machine moves the average far, so a provisioner that was down for a while does not swell the pool.
  times.usual_ms =
      times.usual_ms == 0
          ? duration_ms
          : (times.usual_ms * (kRefillsAveraged - 1) + std::min(duration_ms, 2 * times.usual_ms + kMinuteMs)) /
                kRefillsAveraged;
  if (now_ms >= times.period_began_ms + kSlowestPeriodMs) {
    times.earlier_slowest_ms = std::exchange(times.slowest_ms, 0);
    times.period_began_ms = now_ms;
  }
  times.slowest_ms = std::max(times.slowest_ms, duration_ms);
}

uint64_t usual_refill_ms(const PoolSpec& pool, const RefillTimes& times) {
  return std::min(times.usual_ms == 0 ? kAssumedRefillMs + pool.delay_ms : times.usual_ms, kLongestRefillMs);
}

uint64_t schedule_lead_ms(const PoolSpec& pool, const RefillTimes& times) {
  const uint64_t slowest_ms = std::min(std::max(times.slowest_ms, times.earlier_slowest_ms), kLongestRefillMs);
  const uint64_t delay_ms = std::min(pool.delay_ms, kLongestRefillMs);
  return slowest_ms == 0 ? kAssumedLeadMs + delay_ms : std::max(slowest_ms, delay_ms) * 5 / 4 + kMinuteMs;
}

void require_valid_target(const PoolSpec& pool) {
  if (!(pool.warm_percent >= kLeastWarmPercent && pool.warm_percent <= kMostWarmPercent)) {
    throw Refusal("InvalidParameter", "dynamicSizing.warmPercent must be from 50 to 99.99");
  }
  std::vector<Schedule> schedules;
  try {
    schedules = parse_schedules(pool.schedules);
  } catch (const std::invalid_argument& error) {
    throw Refusal("InvalidSchedule", std::string("a schedule cannot be read: ") + error.what());
  }
  if (schedules.size() > kMaxSchedules) {
    throw Refusal("InvalidSchedule", "a pool has at most " + std::to_string(kMaxSchedules) + " schedules");
  }
  for (const Schedule& schedule : schedules) {
    if (!pool.dynamic || schedule.keep <= pool.max_ready) continue;
    throw Refusal("ScheduleAboveMax", "the schedule " + text_of(schedule) + " keeps more than maxReadyCapacity (" +
                                          std::to_string(pool.max_ready) + "), which is the most for a dynamic pool");
  }
}

const char* contradiction_in_target(const PoolSpec& pool) {
  try {
    require_valid_target(pool);
    return nullptr;
  } catch (const Refusal&) {
    return "has a pool with impossible schedules or dynamic sizing";
  }
}

}  // namespace sluice::pools
