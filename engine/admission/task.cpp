#include "engine/admission/task.h"

#include "engine/admission/window_counter.h"

namespace sluice {

void TaskMaker::use_counting_keys(Task& task) {
  const CountingKind kind = task.policy->kind == PolicyKind::concurrency ? CountingKind::hold_slot
                            : task.policy->window < Window::day          ? CountingKind::counter_in_seconds
                                                                         : CountingKind::counter_in_days;
  task.subscription_key = counting_key(task.subscription_key, kind);
  if (task.resource_key != 0) task.resource_key = counting_key(task.resource_key, kind);
}

Fault TaskMaker::hash_other(const Check& check, Task& task) {
  if (is_throttle(check.operation)) return hash_throttle(check, task);
  if (is_counting(check.operation)) return take_counter(check, task);
  if (check.operation != Operation::release && check.operation != Operation::renew) return hash_names(check, task);
  task.subscription_key = check.hold_id;
  task.resource_key = 0;
  task.policy = nullptr;
  return Fault::none;
}

Fault TaskMaker::hash_throttle(const Check& check, Task& task) const {
  if (check.subscription.size() > kMaxNameBytes) return Fault::name_too_long;
  const Rate rate = check.operation == Operation::throttle_reset ? Rate{1, 1} : check.rate;
  if (rate.burst == 0 || rate.interval_ns == 0 || rate.burst > kMaxThrottleSpanNs / rate.interval_ns) {
    return Fault::bad_rate;
  }
  task.subscription_key = throttle_key(policies_.hash_throttle_key(check.subscription));
  task.resource_key = 0;
  task.policy = nullptr;
  task.burst = rate.burst;
  task.interval_ns = rate.interval_ns;
  return Fault::none;
}

Fault TaskMaker::take_counter(const Check& check, Task& task) {
  const uint64_t window_s = check.rate.interval_ns / kNsPerS;
  const bool is_in_days = window_s > kHourS;
  if (window_s == 0 || (is_in_days && (window_s % kDayS != 0 || window_s > 366 * kDayS)) ||
      check.rate.burst >= kMaxCount || check.counting.tag >= kTagCount) {
    return Fault::bad_rate;
  }
  task.subscription_key =
      counting_key(check.hold_id, is_in_days ? CountingKind::counter_in_days : CountingKind::counter_in_seconds);
  task.resource_key = 0;
  task.policy = nullptr;
  task.counting = check.counting;
  task.burst = check.rate.burst;
  task.interval_ns = check.rate.interval_ns;
  return Fault::none;
}

}  // namespace sluice
