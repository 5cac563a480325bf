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
#include "tables/limit_book.h"

namespace sluice {

// The tariffs that apply to one subscription. Null: the policy has no such level.
struct Plan {
  const Tariff* resource = nullptr;
  const Tariff* subscription = nullptr;
  bool overridden = false;
};

struct PolicyEntry {
  Plan common = {};
  uint64_t key_hash = 0;  // its part in its buckets' keys
  bool ignore_case = false;
  bool shadow = false;
  uint32_t index = 0;  // among this table's policies
  uint32_t period_ms = 0;
  HashIndex plans_by_subscription{};
  std::vector<Plan> plans = {};
  std::string name = {};

  [[nodiscard]] const Plan& plan_for(uint64_t subscription_hash) const {
    if (plans_by_subscription.empty()) return common;
    const uint32_t* found = plans_by_subscription.find(subscription_hash);
    return found != nullptr ? plans[*found] : common;
  }
};

// The policies in force, with the limit book that has them. Immutable, so any thread may read it.
class PolicyTable {
 public:
  // `book` is the one in force until `now_ms`; see LimitBook::revised. Throws std::invalid_argument, naming the cause.
  PolicyTable(const PolicySet& set, const LimitBook& book, uint64_t now_ms, uint64_t swept_ms = 0);
  PolicyTable(const PolicyTable&) = delete;
  PolicyTable& operator=(const PolicyTable&) = delete;

  // Null if there is none. Case is ignored.
  [[nodiscard]] const PolicyEntry* find(std::string_view name) const {
    const uint32_t* index = name.size() <= kMaxNameBytes ? by_name_.find(hash_policy(name)) : nullptr;
    return index != nullptr ? &policies_[*index] : nullptr;
  }

  [[nodiscard]] Plan plan_for(const PolicyEntry& policy, std::string_view subscription) const {
    return policy.plan_for(hash_subscription(subscription, policy.ignore_case));
  }

  // Each field has a seed of its own, so that their hashes can be combined by XOR. Saved keys depend on these.
  [[nodiscard]] uint64_t hash_subscription(std::string_view name, bool ignore_case) const {
    return ignore_case ? hash_folded(name, seed_) : hash_bytes(name, seed_);
  }
  [[nodiscard]] uint64_t hash_region(std::string_view name) const { return hash_folded(name, seed_ * 3); }
  [[nodiscard]] uint64_t hash_throttle_key(std::string_view key) const { return hash_bytes(key, seed_ * 5); }
  [[nodiscard]] uint64_t hash_policy(std::string_view name) const { return hash_folded(name, seed_ * 7); }

  [[nodiscard]] std::span<const PolicyEntry> policies() const { return policies_; }
  [[nodiscard]] const LimitBook& book() const { return book_; }
  [[nodiscard]] uint64_t default_region_hash() const { return default_region_hash_; }
  [[nodiscard]] OnFull on_full() const { return on_full_; }

 private:
  void add_policy(const Policy& policy, std::vector<WantedTerms>& wanted);
  void look_up_plans(const Policy& policy, PolicyEntry& entry) const;

  uint64_t seed_;
  uint64_t default_region_hash_ = 0;
  OnFull on_full_;
  LimitBook book_;
  std::vector<PolicyEntry> policies_;
  HashIndex by_name_;
};

}  // namespace sluice
