#include "engine/admission/task.h"

#include <algorithm>
#include <utility>

#include "engine/admission/window_counter.h"

namespace sluice {
namespace {

constexpr size_t kNamesAhead = 16;

// The checks before this one have another kNamesAhead after them.
const Check* end_of_prefetching(std::span<const Check> checks) {
  return checks.data() + (checks.size() - std::min(checks.size(), kNamesAhead));
}

bool is_same_view(std::string_view left, std::string_view right) {
  return left.data() == right.data() && left.size() == right.size();
}

bool has_names(Operation operation) {
  if (operation <= Operation::refund) [[likely]]
    return true;
  return operation == Operation::settle || operation == Operation::acquire;
}

[[gnu::noinline]] void use_counting_keys(Task& task) {
  const CountingKind kind = task.policy->kind == PolicyKind::concurrency ? CountingKind::hold_slot
                            : task.policy->window < Window::day          ? CountingKind::counter_in_seconds
                                                                         : CountingKind::counter_in_days;
  task.subscription_key = counting_key(task.subscription_key, kind);
  if (task.resource_key != 0) task.resource_key = counting_key(task.resource_key, kind);
}

Fault take_counter(const Check& check, Task& task) {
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
  task.counting_tag = check.counting.tag;
  task.counting_traits = check.counting.traits;
  task.burst = check.rate.burst;
  task.interval_ns = check.rate.interval_ns;
  return Fault::none;
}

}  // namespace

template <bool kInGroups>
void TaskMaker::make_one(const Check& check, NamedPolicy& last, Task& task) {
  task.cost = check.cost;
  task.operation = check.operation;
  task.reserve_percent = check.reserve_percent;
  task.group_size = kInGroups ? check.group_size : 0;
  task.fault = Fault::none;
  const Fault fault =
      has_names(check.operation) ? hash_names<kInGroups>(check, last, task) : hash_nameless(check, task);
  if (fault != Fault::none) [[unlikely]] {
    task.fault = fault;
    task.subscription_key = task.resource_key = 0;
    task.policy = nullptr;
  }
}

template <bool kInGroups>
Fault TaskMaker::hash_names(const Check& check, NamedPolicy& last, Task& task) {
  if (!is_same_view(check.policy, {last.name, last.name_bytes})) [[unlikely]]
    look_up(check.policy, last);
  if (last.policy == nullptr) [[unlikely]]
    return Fault::unknown_policy;
  if (!is_same_view(check.region, region_name_)) [[unlikely]] {
    if (check.region.size() > kMaxNameBytes) return Fault::name_too_long;
    change_region(check.region);
  }
  if (check.resource.size() > kMaxNameBytes) [[unlikely]]
    return Fault::name_too_long;

  SubscriptionHash hash{subscription_hash_, subscription_hash_};
  if (!kInGroups || !is_same_view(check.subscription, subscription_name_) || check.subscription.empty()) {
    if (policies_.hash_plain_subscription(check.subscription, hash.folded)) [[likely]] {
      hash.in_policy = hash.folded;
      if constexpr (kInGroups) {
        subscription_name_ = check.subscription;
        subscription_hash_ = hash.folded;
      }
    } else {
      if (check.subscription.empty()) return Fault::no_subscription;
      if (check.subscription.size() > kMaxNameBytes) return Fault::name_too_long;
      hash = hash_any_subscription(check.subscription, last.policy->ignore_case);
    }
  }

  const PolicyEntry& policy = *last.policy;
  const uint64_t placement = hash.folded ^ region_hash_;
  const uint64_t parent = hash.in_policy ^ region_hash_ ^ policy.key_hash;
  task.policy = &policy;
  task.subscription_hash = hash.in_policy;
  task.subscription_key = bucket_key(placement, parent);
  if (!check.resource.empty() && policy.has_resource_level) [[likely]] {
    task.resource_key = bucket_key(
        placement, policy.ignore_case ? hash_folded(check.resource, parent) : hash_bytes(check.resource, parent));
  } else {
    task.resource_key = 0;
    if (!policy.has_subscription_level) return Fault::no_resource;
  }
  if (policy.kind != PolicyKind::bucket) [[unlikely]]
    use_counting_keys(task);
  return Fault::none;
}

bool TaskMaker::make(std::span<const Check> checks, size_t count, Task* tasks) {
  const size_t lone_count = make_lone(checks, count, tasks);
  if (lone_count == count) return false;
  make_groups(checks.subspan(lone_count), count - lone_count, tasks + lone_count);
  return true;
}

[[gnu::flatten, gnu::noinline]] size_t TaskMaker::make_lone(std::span<const Check> checks, size_t count, Task* tasks) {
  const Check* const prefetching_end = end_of_prefetching(checks);
  Task* task = tasks;
  for (const Check& check : checks.first(count)) {
    if (check.group_size > 0) break;
    if (&check < prefetching_end) __builtin_prefetch((&check)[kNamesAhead].resource.data());
    make_one<false>(check, lone_policy_, *task++);
  }
  return task - tasks;
}

[[gnu::flatten, gnu::noinline]] void TaskMaker::make_groups(std::span<const Check> checks, size_t count, Task* tasks) {
  if (!std::exchange(has_seen_group_, true)) policy_at_.fill({});
  const Check* const prefetching_end = end_of_prefetching(checks);
  NamedPolicy* last = policy_at_.data();
  for (const Check& check : checks.first(count)) {
    if (&check < prefetching_end) __builtin_prefetch((&check)[kNamesAhead].resource.data());
    last = check.group_size > 0 ? policy_at_.data() : std::min(last + 1, &policy_at_.back());
    make_one<true>(check, *last, *tasks++);
  }
}

void TaskMaker::look_up(std::string_view policy_name, NamedPolicy& found) const {
  found = {policy_name.data(), policy_name.size(), policies_.find(policy_name)};
}

void TaskMaker::change_region(std::string_view name) {
  region_hash_ = name.empty() ? policies_.default_region_hash() : policies_.hash_region(name);
  region_name_ = name;
}

TaskMaker::SubscriptionHash TaskMaker::hash_any_subscription(std::string_view name, bool ignore_case) const {
  const uint64_t folded = policies_.hash_subscription(name, true);
  return {folded, ignore_case ? folded : policies_.hash_subscription(name, false)};
}

Fault TaskMaker::hash_nameless(const Check& check, Task& task) const {
  if (is_throttle(check.operation)) return hash_throttle(check, task);
  if (is_counting(check.operation)) return take_counter(check, task);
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

}  // namespace sluice
