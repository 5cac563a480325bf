#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/check.h"
#include "sluice/policy.h"
#include "tables/hash.h"
#include "tables/hash_index.h"
#include "tables/limits/limit_history.h"

namespace sluice {

// The limits that apply to one subscription under one policy. A pointer is null if the policy has no such level.
struct SubscriptionLimits {
  const Timeline* resource = nullptr;
  const Timeline* subscription = nullptr;
  bool overridden = false;  // whether an override names the subscription
};

// A policy, in the form in which the decision path reads it.
struct PolicyEntry {
  SubscriptionLimits common = {};  // for every subscription that is not in `limits_by_subscription`
  uint64_t key_hash = 0;           // mixed into the keys of the policy's buckets
  bool ignore_case = false;
  bool shadow = false;
  uint32_t index = 0;  // among this table's policies
  uint32_t period_ms = 0;
  HashIndex limits_by_subscription{};  // from a subscription's hash to its place in `distinct_limits`
  std::vector<SubscriptionLimits> distinct_limits = {};
  std::string name = {};

  [[nodiscard]] const SubscriptionLimits& limits_for(uint64_t subscription_hash) const {
    if (limits_by_subscription.empty()) return common;
    const uint32_t* found = limits_by_subscription.find(subscription_hash);
    return found != nullptr ? distinct_limits[*found] : common;
  }
};

// The policies in force, and the limit history that holds their versions. It is immutable, so any thread may read it.
class PolicyTable {
 public:
  // `history` is the limit history that was in force until `now_ms`. The table holds a revision of it; see
  // LimitHistory::revised, also for `take_survey`. Throws std::invalid_argument, naming the cause.
  PolicyTable(const PolicySet& set, const LimitHistory& history, uint64_t now_ms, const TakeSurvey& take_survey = {});
  // No policies, and the history as it is: enough for a shard's passes and surveys.
  explicit PolicyTable(LimitHistory history) : seed_(history.seed() | 1), history_(std::move(history)) {}
  PolicyTable(const PolicyTable&) = delete;
  PolicyTable& operator=(const PolicyTable&) = delete;

  // The policy of that name, in any case, or null if there is none.
  [[nodiscard]] const PolicyEntry* find(std::string_view name) const {
    const uint32_t* index = name.size() <= kMaxNameBytes ? by_name_.find(hash_policy(name)) : nullptr;
    return index != nullptr ? &policies_[*index] : nullptr;
  }

  [[nodiscard]] SubscriptionLimits limits_for(const PolicyEntry& policy, std::string_view subscription) const {
    return policy.limits_for(hash_subscription(subscription, policy.ignore_case));
  }

  // Each kind of name is hashed under a seed of its own, so that the hashes can be combined by XOR without equal names
  // cancelling out. The keys in saved state depend on these functions, so changing one changes the file format.
  [[nodiscard]] uint64_t hash_subscription(std::string_view name, bool ignore_case) const {
    return ignore_case ? hash_folded(name, seed_) : hash_bytes(name, seed_);
  }
  [[nodiscard]] uint64_t hash_region(std::string_view name) const { return hash_folded(name, seed_ * 3); }
  [[nodiscard]] uint64_t hash_throttle_key(std::string_view key) const { return hash_bytes(key, seed_ * 5); }
  [[nodiscard]] uint64_t hash_policy(std::string_view name) const { return hash_folded(name, seed_ * 7); }

  [[nodiscard]] std::span<const PolicyEntry> policies() const { return policies_; }
  [[nodiscard]] const LimitHistory& history() const { return history_; }
  [[nodiscard]] uint64_t default_region_hash() const { return default_region_hash_; }
  [[nodiscard]] OnFull on_full() const { return on_full_; }

 private:
  void add_policy(const Policy& policy, std::vector<WantedTerms>& wanted);
  void look_up_limits(const Policy& policy, PolicyEntry& entry) const;

  uint64_t seed_;
  uint64_t default_region_hash_ = 0;
  OnFull on_full_ = OnFull::deny;
  LimitHistory history_;
  std::vector<PolicyEntry> policies_;
  HashIndex by_name_;
};

}  // namespace sluice
