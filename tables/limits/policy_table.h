#pragma once

#include <cstdint>
#include <map>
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

class TenantTable;

// What the commonest charge needs of a stepped bucket's Timeline. It is all zeros for any other kind of limit.
struct SteppedLimit {
  uint64_t first_code = 0;
  uint64_t period_ms = 0;

  auto operator<=>(const SteppedLimit&) const = default;  // NOLINT(modernize-use-nullptr)
};

// The limits that apply to one subscription under one policy.
struct SubscriptionLimits {
  // A bucket's limit. It is null if the policy has no such level, or is of another kind.
  const Timeline* resource = nullptr;
  const Timeline* subscription = nullptr;
  // The most that each level allows: its capacity, its quota or its holds at once.
  uint64_t resource_most = 0;
  uint64_t subscription_most = 0;
  SteppedLimit stepped_resource = {};
  SteppedLimit stepped_subscription = {};
  bool overridden = false;  // whether an override names the subscription

  auto operator<=>(const SubscriptionLimits&) const = default;  // NOLINT(modernize-use-nullptr)

  // `level` is kResourceLevel or kSubscriptionLevel.
  [[nodiscard]] const Timeline* timeline_at(uint8_t level) const {
    return level == kResourceLevel ? resource : subscription;
  }
  [[nodiscard]] uint64_t most_at(uint8_t level) const {
    return level == kResourceLevel ? resource_most : subscription_most;
  }
};

// A policy, in the form in which the decision path reads it.
struct PolicyEntry {
  SubscriptionLimits common = {};  // for every subscription that has no override and no plan
  uint64_t key_hash = 0;           // mixed into the keys of the policy's buckets
  bool ignore_case = false;
  bool shadow = false;
  bool has_resource_level = false;
  bool has_subscription_level = false;
  PolicyKind kind = PolicyKind::bucket;
  Window window = Window::none;
  uint16_t tag = 0;    // marks the entries of a quota or of holds as this policy's; see counting_entry.h
  uint32_t index = 0;  // among this table's policies
  uint32_t period_ms = 0;
  uint32_t hold_ms = 0;
  // From a subscription's hash, and from a plan's, to a place in `distinct_limits`.
  HashIndex limits_by_subscription{};
  HashIndex limits_by_plan{};
  std::vector<SubscriptionLimits> distinct_limits = {};
  std::string name = {};

  // `plan_hash` is 0 for a subscription that has no plan.
  [[nodiscard]] const SubscriptionLimits& limits_for(uint64_t subscription_hash, uint64_t plan_hash = 0) const {
    const uint32_t* found = limits_by_subscription.find(subscription_hash);
    if (plan_hash != 0 && (found == nullptr || !distinct_limits[*found].overridden)) {
      if (const uint32_t* planned = limits_by_plan.find(plan_hash)) found = planned;
    }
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

  // The limits that apply to a subscription, with its plan in `tenants` if those are given.
  [[nodiscard]] const SubscriptionLimits& limits_for(const PolicyEntry& policy, std::string_view subscription,
                                                     const TenantTable* tenants = nullptr) const;

  // The plan of that name, in any case, as the configuration spells it; or null if there is none.
  [[nodiscard]] const std::string* find_plan(std::string_view name) const {
    const uint32_t* index = name.size() <= kMaxNameBytes ? plans_by_name_.find(hash_plan(name)) : nullptr;
    return index != nullptr ? &plan_names_[*index] : nullptr;
  }
  [[nodiscard]] std::span<const std::string> plan_names() const { return plan_names_; }
  // False if every subscription that has no plan has its policies' common limits.
  [[nodiscard]] bool has_limits_by_subscription() const { return has_limits_by_subscription_; }
  // Whether some policy is a quota or has holds.
  [[nodiscard]] bool has_counting_policy() const { return has_counting_policy_; }

  // Each kind of name is hashed under a seed of its own, so that the hashes can be combined by XOR without equal names
  // cancelling out. The keys in saved state depend on these functions, so changing one changes the file format.
  [[nodiscard]] uint64_t hash_subscription(std::string_view name, bool ignore_case) const {
    return ignore_case ? hash_folded(name, seed_) : hash_bytes(name, seed_);
  }
  // The quick way for a name in lower case, whose hash is the same either way. It returns false for some of those too.
  [[nodiscard]] bool hash_plain_subscription(std::string_view name, uint64_t& hash) const {
    return hash_if_lower_case(name, subscription_seed_, hash);
  }
  [[nodiscard]] uint64_t hash_region(std::string_view name) const { return hash_folded(name, seed_ * 3); }
  [[nodiscard]] uint64_t hash_throttle_key(std::string_view key) const { return hash_bytes(key, seed_ * 5); }
  [[nodiscard]] uint64_t hash_policy(std::string_view name) const { return hash_folded(name, seed_ * 7); }
  // The low bits are clear, for the flags of a Tenant.
  [[nodiscard]] uint64_t hash_plan(std::string_view name) const { return hash_folded(name, seed_ * 9) & ~uint64_t{15}; }

  [[nodiscard]] std::span<const PolicyEntry> policies() const { return policies_; }
  [[nodiscard]] const LimitHistory& history() const { return history_; }
  [[nodiscard]] uint64_t default_region_hash() const { return default_region_hash_; }
  [[nodiscard]] OnFull on_full() const { return on_full_; }

 private:
  void add_policy(const Policy& policy, std::vector<WantedTerms>& wanted);
  // One policy's part in the plans, by each plan's hash.
  using PlanParts = std::map<uint64_t, const PlanLimits*>;

  void add_plan(const Plan& plan, const PolicySet& set, std::span<PlanParts> parts, std::vector<WantedTerms>& wanted);
  void look_up_limits(const Policy& policy, const PlanParts& plans, PolicyEntry& entry) const;
  void give_tags();

  uint64_t seed_;
  FixedSeed subscription_seed_{seed_};
  uint64_t default_region_hash_ = 0;
  OnFull on_full_ = OnFull::deny;
  LimitHistory history_;
  std::vector<PolicyEntry> policies_;
  HashIndex by_name_;
  std::vector<std::string> plan_names_;
  HashIndex plans_by_name_;
  bool has_limits_by_subscription_ = false;
  bool has_counting_policy_ = false;
};

}  // namespace sluice
