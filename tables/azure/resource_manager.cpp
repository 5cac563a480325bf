#include "tables/azure/resource_manager.h"

#include <algorithm>

#include "tables/ascii_case.h"

namespace sluice {
namespace {

// In the order of kArmPolicies. Refills are per second.
constexpr Limit kPrincipalLimits[] = {{25, 250}, {10, 200}, {10, 200}};
constexpr uint32_t kPrincipalsWorthPerSubscription = 15;

}  // namespace

const ArmPolicyNames& arm_policy_for(std::string_view method) {
  if (equal_folded(method, "GET") || equal_folded(method, "HEAD")) return kArmPolicies[0];
  return kArmPolicies[equal_folded(method, "DELETE") ? 2 : 1];
}

void add_arm_policies(PolicySet& set) {
  for (size_t at = 0; at < std::size(kArmPolicies); ++at) {
    const std::string_view name = kArmPolicies[at].policy;
    const auto has_name = [&](const Policy& policy) { return equal_folded(policy.name, name); };
    if (std::any_of(set.policies.begin(), set.policies.end(), has_name)) continue;
    const Limit own = kPrincipalLimits[at];
    set.policies.push_back({.name = std::string(name),
                            .period_ms = 1000,
                            .resource = own,
                            .subscription = Limit{own.refill * kPrincipalsWorthPerSubscription,
                                                  own.capacity * kPrincipalsWorthPerSubscription},
                            .ignore_case = true});
  }
}

std::optional<Check> arm_check(std::string_view method, const UrlPath& path, std::string_view principal) {
  if (path.size() < 2 || !equal_folded(path[0], "subscriptions")) return std::nullopt;
  return Check{.policy = arm_policy_for(method).policy,
               .subscription = path[1],
               .resource = principal.empty() ? "-" : principal};
}

}  // namespace sluice
