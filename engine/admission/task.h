#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "sluice/check.h"
#include "tables/buckets/entry.h"
#include "tables/limits/policy_table.h"

namespace sluice {

// A check with its names replaced by their hashes, which is all that a shard needs. It points into the policy table
// that made it, and must not outlive that.
struct Task {
  uint64_t subscription_key;  // or the key of a CL.THROTTLE, or a hold's id; its top bits choose the shard
  uint64_t resource_key;      // 0: none
  uint64_t cost;
  const PolicyEntry* policy;   // null for a CL.THROTTLE, a count, a release, a renewal, and a check with a fault
  uint64_t subscription_hash;  // finds the subscription's override
  Operation operation;
  uint8_t reserve_percent;
  uint8_t group_size;
  Fault fault;
  Counting counting;
  uint64_t burst;  // this and the interval are the Rate of a CL.THROTTLE or of a count
  uint64_t interval_ns;
};
static_assert(sizeof(Task) == 64);

// Makes the tasks for one batch of checks. Neighbouring checks mostly point at the same policy and region names, and
// those of a group at the same subscription, so it remembers the last ones by their addresses. It must therefore not
// outlive the names that it is shown.
class TaskMaker {
 public:
  explicit TaskMaker(const PolicyTable& policies) : policies_(policies), region_hash_(policies.default_region_hash()) {}

  void make(const Check& check, Task& task) {
    task.cost = check.cost;
    task.operation = check.operation;
    task.reserve_percent = check.reserve_percent;
    task.group_size = check.group_size;
    task.fault = check.operation <= Operation::refund ? hash_names(check, task) : hash_other(check, task);
    if (task.fault != Fault::none) [[unlikely]] {
      task.subscription_key = task.resource_key = 0;
      task.policy = nullptr;
    }
  }

  // For a loop over a batch: it makes the task of one check, and starts fetching the names of a later one.
  void make(std::span<const Check> checks, size_t at, Task& task) {
    if (at + kNamesAhead < checks.size()) __builtin_prefetch(checks[at + kNamesAhead].resource.data());
    make(checks[at], task);
  }

 private:
  static constexpr size_t kNamesAhead = 16;

  static bool is_same_view(std::string_view left, std::string_view right) {
    return left.data() == right.data() && left.size() == right.size();
  }

  Fault hash_names(const Check& check, Task& task) {
    if (!is_same_view(check.policy, policy_name_)) {
      has_seen_group_ |= check.group_size > 0;
      policy_ = has_seen_group_ ? find_among_recent(check.policy) : policies_.find(check.policy);
      policy_name_ = check.policy;
    }
    if (policy_ == nullptr) return Fault::unknown_policy;
    if (!is_same_view(check.region, region_name_)) {
      if (check.region.size() > kMaxNameBytes) return Fault::name_too_long;
      region_hash_ = check.region.empty() ? policies_.default_region_hash() : policies_.hash_region(check.region);
      region_name_ = check.region;
    }
    if (check.subscription.size() > kMaxNameBytes || check.resource.size() > kMaxNameBytes) return Fault::name_too_long;
    if (check.subscription.empty()) return Fault::no_subscription;

    const PolicyEntry& policy = *policy_;
    if (!is_same_view(check.subscription, subscription_name_)) {
      folded_subscription_hash_ = policies_.hash_subscription(check.subscription, true);
      subscription_name_ = check.subscription;
    }
    const uint64_t folded = folded_subscription_hash_;
    const uint64_t placement = folded ^ region_hash_;
    task.policy = &policy;
    task.subscription_hash = policy.ignore_case ? folded : policies_.hash_subscription(check.subscription, false);
    const uint64_t parent = task.subscription_hash ^ region_hash_ ^ policy.key_hash;
    task.subscription_key = bucket_key(placement, parent);
    if (check.resource.empty() || !policy.has_resource_level) {
      task.resource_key = 0;
      if (!policy.has_subscription_level) return Fault::no_resource;
    } else {
      task.resource_key = bucket_key(
          placement, policy.ignore_case ? hash_folded(check.resource, parent) : hash_bytes(check.resource, parent));
    }
    if (policy.kind != PolicyKind::bucket) [[unlikely]]
      use_counting_keys(task);
    return Fault::none;
  }

  // The checks of a group take turns between policies, and the next group mostly has the same ones in the same order.
  // So the search goes on from where the last one ended.
  const PolicyEntry* find_among_recent(std::string_view name) {
    for (size_t left = recent_count_; left > 0; --left) {
      if (++last_recent_ >= recent_count_) last_recent_ = 0;
      const RecentPolicy& recent = recent_[last_recent_];
      if (recent.name == name.data() && recent.name_bytes == name.size()) [[likely]]
        return recent.policy;
    }
    const PolicyEntry* const policy = policies_.find(name);
    if (recent_count_ == recent_.size()) recent_count_ = 0;
    recent_[recent_count_++] = {name.data(), name.size(), policy};
    return policy;
  }

  static void use_counting_keys(Task& task);
  Fault hash_other(const Check& check, Task& task);
  Fault hash_throttle(const Check& check, Task& task) const;
  static Fault take_counter(const Check& check, Task& task);

  const PolicyTable& policies_;
  std::string_view policy_name_;
  const PolicyEntry* policy_ = nullptr;
  std::string_view region_name_;
  uint64_t region_hash_;
  std::string_view subscription_name_;
  uint64_t folded_subscription_hash_ = 0;
  struct RecentPolicy {
    const char* name;
    size_t name_bytes;
    const PolicyEntry* policy;
  };
  std::array<RecentPolicy, 6> recent_;
  size_t recent_count_ = 0;
  size_t last_recent_ = 0;
  bool has_seen_group_ = false;
};

}  // namespace sluice
