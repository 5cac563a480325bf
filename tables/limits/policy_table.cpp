#include "tables/limits/policy_table.h"

#include <algorithm>
#include <bitset>
#include <set>
#include <stdexcept>
#include <tuple>

#include "tables/buckets/counting_entry.h"
#include "tables/limits/policy_rules.h"
#include "tables/limits/tenant_table.h"

namespace sluice {
namespace {

uint64_t resource_level_of(const PolicyEntry& entry) { return hash_bytes("resource", entry.key_hash); }
uint64_t subscription_level_of(const PolicyEntry& entry) { return hash_bytes("subscription", entry.key_hash); }

uint64_t plan_level_of(uint64_t level_hash, uint64_t plan_hash) { return hash_bytes("plan", level_hash ^ plan_hash); }

// The window is part of a quota's keys, so that a count is never read against a window of another length.
uint64_t key_hash_of(const Policy& policy, uint64_t name_hash) {
  return hash_bytes(policy.ignore_case ? "folded" : "exact", name_hash + static_cast<uint64_t>(policy.window));
}

Terms terms_of(const Limit& limit, const Policy& policy) {
  return {limit.capacity, limit.refill, policy.period_ms, policy.refill, limit.overdraft};
}

// Takes over the numbers of the levels that a policy, an override or a plan gives. Only one of a limit's three is set.
template <class Levels>
void set_most(const Levels& levels, SubscriptionLimits& limits) {
  const auto most_of = [](const Limit& limit) { return limit.capacity + limit.quota + limit.concurrent; };
  if (levels.resource) limits.resource_most = most_of(*levels.resource);
  if (levels.subscription) limits.subscription_most = most_of(*levels.subscription);
}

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

void set_stepped(SubscriptionLimits& limits) {
  const auto stepped = [](const Timeline* limit) {
    return limit != nullptr && limit->mode == Refill::stepped ? SteppedLimit{limit->first_code, limit->period_ms}
                                                              : SteppedLimit{};
  };
  limits.stepped_resource = stepped(limits.resource);
  limits.stepped_subscription = stepped(limits.subscription);
}

}  // namespace

// The seed is made odd so that its multiples, which are the seeds for the different kinds of name, all differ.
PolicyTable::PolicyTable(const PolicySet& set, const LimitHistory& history, uint64_t now_ms,
                         const TakeSurvey& take_survey)
    : seed_(history.seed() | 1),
      on_full_(set.on_full),
      history_(history.seed()),
      by_name_(set.policies.size()),
      plans_by_name_(set.plans.size()) {
  if (set.policies.size() > kMaxPolicies) throw std::invalid_argument("there are more than 4,096 policies");
  if (set.region.size() > kMaxNameBytes) throw std::invalid_argument("the region is longer than 512 bytes");
  default_region_hash_ = hash_region(set.region);

  std::vector<WantedTerms> wanted;
  for (const Policy& policy : set.policies) add_policy(policy, wanted);
  std::vector<PlanParts> plan_parts(policies_.size());
  for (const Plan& plan : set.plans) add_plan(plan, set, plan_parts, wanted);
  history_ = revise(history, wanted, now_ms, take_survey);
  for (PolicyEntry& entry : policies_) look_up_limits(set.policies[entry.index], plan_parts[entry.index], entry);
  has_limits_by_subscription_ = std::any_of(policies_.begin(), policies_.end(), [](const PolicyEntry& entry) {
    return !entry.limits_by_subscription.empty();
  });
  give_tags();
}

const SubscriptionLimits& PolicyTable::limits_for(const PolicyEntry& policy, std::string_view subscription,
                                                  const TenantTable* tenants) const {
  const uint64_t hash = hash_subscription(subscription, policy.ignore_case);
  return policy.limits_for(hash, tenants != nullptr ? tenants->find(hash, policy.ignore_case).plan_hash() : 0);
}

void PolicyTable::add_policy(const Policy& policy, std::vector<WantedTerms>& wanted) {
  refuse_if(fault_in_policy(policy), policy);
  const auto index = static_cast<uint32_t>(policies_.size());
  if (by_name_.at(hash_policy(policy.name), index) != index) refuse_if("it is defined twice", policy);
  const PolicyEntry& entry =
      policies_.emplace_back(PolicyEntry{.key_hash = key_hash_of(policy, hash_policy(policy.name)),
                                         .ignore_case = policy.ignore_case,
                                         .shadow = policy.shadow,
                                         .has_resource_level = policy.resource.has_value(),
                                         .has_subscription_level = policy.subscription.has_value(),
                                         .kind = policy.kind(),
                                         .window = policy.window,
                                         .index = index,
                                         .period_ms = policy.period_ms,
                                         .hold_ms = policy.hold_ms,
                                         .name = policy.name});

  const auto want = [&](uint64_t level_hash, uint64_t subscription_hash, const std::optional<Limit>& limit) {
    if (limit && entry.kind == PolicyKind::bucket) {
      wanted.push_back({{level_hash, subscription_hash}, terms_of(*limit, policy)});
    }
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

void PolicyTable::add_plan(const Plan& plan, const PolicySet& set, std::span<PlanParts> parts,
                           std::vector<WantedTerms>& wanted) {
  const auto refuse_plan_if = [&](const std::string& fault) {
    if (!fault.empty()) throw std::invalid_argument("plan " + plan.name + ": " + fault);
  };
  refuse_plan_if(fault_in_plan_name(plan.name));
  const uint64_t plan_hash = hash_plan(plan.name);
  if (plans_by_name_.at(plan_hash, plan_names_.size()) != plan_names_.size()) refuse_plan_if("it is defined twice");
  plan_names_.push_back(plan.name);
  for (const PlanLimits& limits : plan.limits) {
    const PolicyEntry* const entry = find(limits.policy);
    if (entry == nullptr) throw std::invalid_argument("plan " + plan.name + ": there is no policy " + limits.policy);
    const Policy& policy = set.policies[entry->index];
    refuse_plan_if(fault_in_plan_limits(limits, policy));
    if (!parts[entry->index].emplace(plan_hash, &limits).second) refuse_plan_if("it has " + policy.name + " twice");
    if (entry->kind != PolicyKind::bucket) continue;
    const auto want = [&](uint64_t level_hash, const std::optional<Limit>& limit) {
      if (limit) wanted.push_back({{plan_level_of(level_hash, plan_hash), 0}, terms_of(*limit, policy), level_hash});
    };
    want(resource_level_of(*entry), limits.resource);
    want(subscription_level_of(*entry), limits.subscription);
  }
}

void PolicyTable::look_up_limits(const Policy& policy, const PlanParts& plans, PolicyEntry& entry) const {
  set_most(policy, entry.common);
  std::map<uint64_t, SubscriptionLimits> by_subscription;
  std::map<uint64_t, SubscriptionLimits> by_plan;
  for (const Override& an_override : policy.overrides) {
    SubscriptionLimits limits = entry.common;
    limits.overridden = true;
    set_most(an_override, limits);
    for (const std::string& name : an_override.subscriptions) {
      by_subscription[hash_subscription(name, policy.ignore_case)] = limits;
    }
  }
  for (const auto& [plan_hash, part] : plans) set_most(*part, by_plan[plan_hash] = entry.common);

  const auto read_level = [&](uint64_t level_hash, const Timeline* SubscriptionLimits::*level,
                              std::optional<Limit> PlanLimits::*in_plan) {
    for (const Assignment& assignment : history_.assignments_of(level_hash)) {
      const uint64_t hash = assignment.scope.subscription_hash;
      // The reference is named because g++ 12 would apply .* to a copy of the conditional expression.
      SubscriptionLimits& limits =
          hash == 0 ? entry.common : by_subscription.try_emplace(hash, entry.common).first->second;
      limits.*level = &history_.timelines()[assignment.timeline];
    }
    for (const auto& [plan_hash, part] : plans) {
      if (!(part->*in_plan)) continue;
      const Assignment& assignment = history_.assignments_of(plan_level_of(level_hash, plan_hash)).front();
      by_plan[plan_hash].*level = &history_.timelines()[assignment.timeline];
    }
  };
  if (entry.kind == PolicyKind::bucket) {
    if (policy.resource) read_level(resource_level_of(entry), &SubscriptionLimits::resource, &PlanLimits::resource);
    if (policy.subscription) {
      read_level(subscription_level_of(entry), &SubscriptionLimits::subscription, &PlanLimits::subscription);
    }
  }

  set_stepped(entry.common);

  // Subscriptions with the same limits share one SubscriptionLimits, so that there are few of those and they stay in
  // the cache.
  std::map<SubscriptionLimits, uint32_t> distinct;
  const auto index_of = [&](std::map<uint64_t, SubscriptionLimits>& limits_by_hash) {
    HashIndex index(limits_by_hash.size());
    for (auto& [hash, limits] : limits_by_hash) {
      if (limits.resource == nullptr) limits.resource = entry.common.resource;
      if (limits.subscription == nullptr) limits.subscription = entry.common.subscription;
      set_stepped(limits);
      const auto [found, is_new] = distinct.try_emplace(limits, entry.distinct_limits.size());
      if (is_new) entry.distinct_limits.push_back(limits);
      index.at(hash, found->second);
    }
    return index;
  };
  entry.limits_by_subscription = index_of(by_subscription);
  entry.limits_by_plan = index_of(by_plan);
}

// A tag comes from the policy's name, so that it stays the same through reloads and restarts without being saved. If
// that one is taken, the policy gets the next free one. Only when all are taken do two policies share one.
void PolicyTable::give_tags() {
  std::bitset<kTagCount> taken;
  for (PolicyEntry& entry : policies_) {
    if (entry.kind == PolicyKind::bucket) continue;
    has_counting_policy_ = true;
    if (taken.all()) taken.reset();
    entry.tag = hash_policy(entry.name) % kTagCount;
    while (taken[entry.tag]) entry.tag = (entry.tag + 1) % kTagCount;
    taken.set(entry.tag);
  }
}

}  // namespace sluice
