#include "tables/policy_table.h"

#include <map>
#include <stdexcept>
#include <tuple>

#include "tables/policy_rules.h"

namespace sluice {
namespace {

uint64_t resource_level_of(const PolicyEntry& entry) { return hash_bytes("resource", entry.key_hash); }
uint64_t subscription_level_of(const PolicyEntry& entry) { return hash_bytes("subscription", entry.key_hash); }

void refuse_if(const std::string& fault, const Policy& policy) {
  if (!fault.empty()) throw std::invalid_argument("policy " + policy.name + ": " + fault);
}

}  // namespace

// An odd seed keeps its multiples apart.
PolicyTable::PolicyTable(const PolicySet& set, const LimitBook& book, uint64_t now_ms, uint64_t swept_ms)
    : seed_(book.seed() | 1), on_full_(set.on_full), book_(book.seed()), by_name_(set.policies.size()) {
  if (set.policies.size() > kMaxPolicies) throw std::invalid_argument("there are more than 4,096 policies");
  if (set.region.size() > kMaxNameBytes) throw std::invalid_argument("the region is longer than 512 bytes");
  default_region_hash_ = hash_region(set.region);

  std::vector<WantedTerms> wanted;
  for (const Policy& policy : set.policies) add_policy(policy, wanted);
  book_ = book.revised(std::move(wanted), now_ms, swept_ms);
  for (PolicyEntry& entry : policies_) look_up_plans(set.policies[entry.index], entry);
}

void PolicyTable::add_policy(const Policy& policy, std::vector<WantedTerms>& wanted) {
  refuse_if(fault_in_policy(policy), policy);
  const auto index = static_cast<uint32_t>(policies_.size());
  if (by_name_.at(hash_policy(policy.name), index) != index) refuse_if("it is defined twice", policy);
  const PolicyEntry& entry = policies_.emplace_back(
      PolicyEntry{.key_hash = hash_bytes(policy.ignore_case ? "folded" : "exact", hash_policy(policy.name)),
                  .ignore_case = policy.ignore_case,
                  .shadow = policy.shadow,
                  .index = index,
                  .period_ms = policy.period_ms,
                  .name = policy.name});

  const auto want = [&](uint64_t level_hash, uint64_t subscription_hash, const std::optional<Limit>& limit) {
    if (!limit) return;
    wanted.push_back(
        {{level_hash, subscription_hash}, {limit->capacity, limit->refill, policy.period_ms, policy.refill}});
  };
  want(resource_level_of(entry), 0, policy.resource);
  want(subscription_level_of(entry), 0, policy.subscription);
  for (const Override& plan : policy.overrides) {
    refuse_if(fault_in_override(plan, policy), policy);
    for (const std::string& name : plan.subscriptions) {
      const uint64_t subscription_hash = hash_subscription(name, policy.ignore_case);
      want(resource_level_of(entry), subscription_hash, plan.resource);
      want(subscription_level_of(entry), subscription_hash, plan.subscription);
    }
  }
}

void PolicyTable::look_up_plans(const Policy& policy, PolicyEntry& entry) const {
  std::map<uint64_t, Plan> by_subscription;
  const auto read_level = [&](uint64_t level_hash, const Tariff* Plan::*level) {
    for (const Assignment& assignment : book_.assignments_of(level_hash)) {
      const uint64_t hash = assignment.holder.subscription_hash;
      Plan& plan = hash == 0 ? entry.common : by_subscription[hash];  // g++ 12 would apply .* to a copy of this
      plan.*level = book_.tariff_of(assignment.tariff_code);
    }
  };
  if (policy.resource) read_level(resource_level_of(entry), &Plan::resource);
  if (policy.subscription) read_level(subscription_level_of(entry), &Plan::subscription);
  for (const Override& plan : policy.overrides) {
    for (const std::string& name : plan.subscriptions) {
      bool& overridden = by_subscription[hash_subscription(name, policy.ignore_case)].overridden;
      if (overridden) refuse_if("subscription " + name + " has two overrides", policy);
      overridden = true;
    }
  }

  // Subscriptions share their plans, which keeps those in the cache.
  std::map<std::tuple<const Tariff*, const Tariff*, bool>, uint32_t> distinct;
  entry.plans_by_subscription = HashIndex(by_subscription.size());
  for (auto& [hash, plan] : by_subscription) {
    if (plan.resource == nullptr) plan.resource = entry.common.resource;
    if (plan.subscription == nullptr) plan.subscription = entry.common.subscription;
    const auto [found, is_new] =
        distinct.try_emplace({plan.resource, plan.subscription, plan.overridden}, entry.plans.size());
    if (is_new) entry.plans.push_back(plan);
    entry.plans_by_subscription.at(hash, found->second);
  }
}

}  // namespace sluice
