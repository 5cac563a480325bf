#include "tables/limits/policy_rules.h"

#include <algorithm>

#include "sluice/check.h"

namespace sluice {
namespace {

constexpr uint64_t kMaxFillMs = 100 * 366 * 86'400'000ULL;

// Policy names go into HTTP headers and metric labels as they are.
bool is_name_byte(char byte) {
  return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || (byte >= '0' && byte <= '9') || byte == '-' ||
         byte == '_' || byte == '.' || byte == ':';
}

template <class Levels>
std::string fault_in_levels(const Levels& levels, const Policy& policy) {
  if (!levels.resource && !levels.subscription) return "it needs a resource limit, a subscription limit or both";
  for (const auto& limit : {levels.resource, levels.subscription}) {
    if (std::string fault = limit ? fault_in_limit(*limit, policy) : ""; !fault.empty()) return fault;
  }
  return {};
}

}  // namespace

std::string fault_in_limit(const Limit& limit, const Policy& policy) {
  if (limit.capacity < 1 || limit.capacity > kMaxTokens) return "capacity must be from 1 to 1,000,000,000";
  if (limit.refill < 1 || limit.refill > kMaxTokens) return "refill must be from 1 to 1,000,000,000";
  const uint64_t token_ms = uint64_t{limit.capacity} * policy.period_ms;
  if (token_ms / limit.refill > kMaxFillMs) return "the bucket would take over 100 years to fill; raise its refill";
  if (policy.refill == Refill::smooth && token_ms < limit.refill) {
    return "a smooth bucket must hold at least a millisecond's refill; raise its capacity";
  }
  return {};
}

std::string fault_in_override(const Override& an_override, const Policy& policy) {
  if (an_override.resource && !policy.resource) return "the policy has no resource limit to override";
  if (an_override.subscription && !policy.subscription) return "the policy has no subscription limit to override";
  for (const std::string& name : an_override.subscriptions) {
    if (name.empty() || name.size() > kMaxNameBytes) return "a subscription's name must have 1 to 512 bytes";
  }
  return fault_in_levels(an_override, policy);
}

std::string fault_in_policy(const Policy& policy) {
  if (policy.name.empty() || policy.name.size() > kMaxNameBytes ||
      !std::all_of(policy.name.begin(), policy.name.end(), is_name_byte)) {
    return "a policy's name must be 1 to 512 letters, digits or any of - _ . :";
  }
  if (policy.period_ms < kMinPeriodMs || policy.period_ms > kMaxPeriodMs) return "period must be from 1 s to 24 h";
  return fault_in_levels(policy, policy);
}

}  // namespace sluice
