#include "tools/replay/totals.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace sluice {
namespace {

constexpr size_t kOffendersPerPolicy = 5;

using Outcome = ReplayedRequest::Outcome;

void add_bucket(const ReplayedBucket& bucket, PolicyTotals& totals) {
  const uint8_t level = bucket.level();
  const SubscriptionLimits& common = bucket.policy->common;
  const Terms* const terms = bucket.limits->timeline_at(level);
  const bool is_special =
      terms != nullptr ? *terms != *common.timeline_at(level) : bucket.limits->most_at(level) != common.most_at(level);
  const std::string_view plan = is_special && bucket.plan != nullptr ? std::string_view(*bucket.plan) : "";
  LimitTotals& limit = totals.limits[{level == kSubscriptionLevel, is_special && plan.empty(), plan,
                                      bucket.limits->most_at(level), terms != nullptr ? terms->refill : 0}];
  limit = {std::min(limit.least_left, bucket.least_left), std::max(limit.needed_capacity, bucket.needed_capacity)};
  if (bucket.refused > 0) totals.offenders.push_back(&bucket);
}

}  // namespace

std::optional<bool> is_refused_by(const PolicyEntry& policy, const Replay& replay, const ReplayedRequest& request) {
  std::optional<bool> refused;
  for (const ReplayedCheck& check : replay.checks_of(request)) {
    if (&replay.policy_of(check) == &policy) refused = refused.value_or(false) || check.refused;
  }
  return refused;
}

bool is_named_before(const ReplayedBucket& left, const ReplayedBucket& right, const Replay& replay) {
  const auto names_of = [&](const ReplayedBucket& bucket) {
    return std::tuple(replay.subscription_of(bucket), bucket.parent != kNoBucket, std::string_view(bucket.name),
                      std::string_view(replay.regions()[bucket.region]), bucket.policy->index);
  };
  return names_of(left) < names_of(right);
}

Totals add_up(const Replay& replay) {
  Totals totals;
  std::map<uint32_t, PolicyTotals> by_policy;
  for (const ReplayedRequest& request : replay.requests()) {
    totals.first_ns = std::min(totals.first_ns, request.time_ns);
    totals.last_ns = std::max(totals.last_ns, request.time_ns);
    ++(request.outcome == Outcome::unmatched ? totals.unmatched : totals.by_verdict[request.verdict]);
    totals.free += request.outcome == Outcome::free ? 1 : 0;
    for (const ReplayedCheck& check : replay.checks_of(request)) {
      const PolicyEntry& policy = replay.policy_of(check);
      PolicyTotals& of_policy = by_policy[policy.index];
      if (std::exchange(of_policy.last_request, &request) == &request) continue;
      of_policy.policy = &policy;
      ++of_policy.requests;
      of_policy.refused += is_refused_by(policy, replay, request) == true ? 1 : 0;
    }
  }
  for (const ReplayedBucket& bucket : replay.buckets()) {
    if (bucket.requests > 0) add_bucket(bucket, by_policy[bucket.policy->index]);
  }
  const auto is_worse = [&](const ReplayedBucket* left, const ReplayedBucket* right) {
    return left->refused != right->refused ? left->refused > right->refused : is_named_before(*left, *right, replay);
  };
  for (auto& [index, policy] : by_policy) {
    const auto shown = policy.offenders.begin() + std::min(policy.offenders.size(), kOffendersPerPolicy);
    std::partial_sort(policy.offenders.begin(), shown, policy.offenders.end(), is_worse);
    policy.offenders.erase(shown, policy.offenders.end());
    totals.policies.push_back(std::move(policy));
  }
  std::stable_sort(totals.policies.begin(), totals.policies.end(), [](const auto& left, const auto& right) {
    return std::tie(left.refused, left.requests) > std::tie(right.refused, right.requests);
  });
  return totals;
}

}  // namespace sluice
