#include "tables/limits/policy_table.h"

#include <map>
#include <set>
#include <stdexcept>
#include <tuple>

#include "tables/limits/policy_rules.h"

namespace sluice {
namespace {

uint64_t resource_level_of(const PolicyEntry& entry) { return hash_bytes("resource", entry.key_hash); }
uint64_t subscription_level_of(const PolicyEntry& entry) { return hash_bytes("subscription", entry.key_hash); }

void refuse_if(const std::string& fault, const Policy& policy) {
  if (!fault.empty()) throw std::invalid_argument("policy " + policy.name + ": " + fault);
}

// When the codes run out, the limits may be too large in themselves, or only beside those that they replace.
LimitHistory revise(const LimitHistory& history, const std::vector<WantedTerms>& wanted, uint64_t now_ms,
                    const TakeSurvey& take_survey) {
  try {
    return history.revised(wanted, now_ms, take_survey);
  } catch (const OutOfCodes&) {
    std::ignore = LimitHistory(history.seed()).revised(wanted, now_ms);  // throws in the first case
    throw OutOfCodes(
        "the capacities of all distinct limits, with those in force, add up to over 17,179,869,184; change fewer at a "
        "time, or restart with the new limits, which keeps what was spent");
  }
}

}  // namespace

// The seed is made odd so that its multiples, which are the seeds for the different kinds of name, all differ.
PolicyTable::PolicyTable(const PolicySet& set, const LimitHistory& history, uint64_t now_ms,
                         const TakeSurvey& take_survey)
    : seed_(history.seed() | 1), on_full_(set.on_full), history_(history.seed()), by_name_(set.policies.size()) {
  if (set.policies.size() > kMaxPolicies) throw std::invalid_argument("there are more than 4,096 policies");
  if (set.region.size() > kMaxNameBytes) throw std::invalid_argument("the region is longer than 512 bytes");
  default_region_hash_ = hash_region(set.region);

  std::vector<WantedTerms> wanted;
  for (const Policy& policy : set.policies) add_policy(policy, wanted);
  history_ = revise(history, wanted, now_ms, take_survey);
  for (PolicyEntry& entry : policies_) look_up_limits(set.policies[entry.index], entry);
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
  std::set<uint64_t> overridden;
  for (const Override& an_override : policy.overrides) {
    refuse_if(fault_in_override(an_override, policy), policy);
    for (const std::string& name : an_override.subscriptions) {
      const uint64_t subscription_hash = hash_subscription(name, policy.ignore_case);
      if (!overridden.insert(subscription_hash).second)
        refuse_if("subscription " + name + " has two overrides", policy);
      want(resource_level_of(entry), subscription_hash, an_override.resource);
      want(subscription_level_of(entry), subscription_hash, an_override.subscription);
    }
  }
}

void PolicyTable::look_up_limits(const Policy& policy, PolicyEntry& entry) const {
  std::map<uint64_t, SubscriptionLimits> by_subscription;
  const auto read_level = [&](uint64_t level_hash, const Timeline* SubscriptionLimits::*level) {
    for (const Assignment& assignment : history_.assignments_of(level_hash)) {
      const uint64_t hash = assignment.scope.subscription_hash;
      // The reference is named because g++ 12 would apply .* to a copy of the conditional expression.
      SubscriptionLimits& limits = hash == 0 ? entry.common : by_subscription[hash];
      limits.*level = &history_.timelines()[assignment.timeline];
    }
  };
  if (policy.resource) read_level(resource_level_of(entry), &SubscriptionLimits::resource);
  if (policy.subscription) read_level(subscription_level_of(entry), &SubscriptionLimits::subscription);
  for (const Override& an_override : policy.overrides) {
    for (const std::string& name : an_override.subscriptions) {
      by_subscription[hash_subscription(name, policy.ignore_case)].overridden = true;
    }
  }

  // Subscriptions with the same limits share one SubscriptionLimits, so that there are few of those and they stay in
  // the cache.
  std::map<std::tuple<const Timeline*, const Timeline*, bool>, uint32_t> distinct;
  entry.limits_by_subscription = HashIndex(by_subscription.size());
  for (auto& [hash, limits] : by_subscription) {
    if (limits.resource == nullptr) limits.resource = entry.common.resource;
    if (limits.subscription == nullptr) limits.subscription = entry.common.subscription;
    const auto [found, is_new] =
        distinct.try_emplace({limits.resource, limits.subscription, limits.overridden}, entry.distinct_limits.size());
    if (is_new) entry.distinct_limits.push_back(limits);
    entry.limits_by_subscription.at(hash, found->second);
  }
}

}  // namespace sluice
