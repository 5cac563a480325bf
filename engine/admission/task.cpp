#include "engine/admission/task.h"

namespace sluice {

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

}  // namespace sluice
