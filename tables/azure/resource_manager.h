// Resource Manager's own limits, which stand in front of Compute's. A request that they refuse never reaches Compute,
// and one that Compute refuses has paid them.
#pragma once

#include <optional>
#include <string_view>

#include "sluice/check.h"
#include "sluice/policy.h"
#include "tables/routes/url_path.h"

namespace sluice {

struct ArmPolicyNames {
  std::string_view policy;
  std::string_view principal_header;     // has the tokens left at the resource level, which is the principal's
  std::string_view subscription_header;  // has those that all the subscription's principals have left together
};

inline constexpr ArmPolicyNames kArmPolicies[] = {
    {"ArmReads", "x-ms-ratelimit-remaining-subscription-reads", "x-ms-ratelimit-remaining-subscription-global-reads"},
    {"ArmWrites", "x-ms-ratelimit-remaining-subscription-writes",
     "x-ms-ratelimit-remaining-subscription-global-writes"},
    {"ArmDeletes", "x-ms-ratelimit-remaining-subscription-deletes",
     "x-ms-ratelimit-remaining-subscription-global-deletes"},
};

// Whatever neither reads nor deletes is a write.
const ArmPolicyNames& arm_policy_for(std::string_view method);

// Adds the three policies, except for those that the set defines itself.
void add_arm_policies(PolicySet& set);

// The check of a request to any provider, or nothing if the path names no subscription. `principal` may be empty, for a
// caller that is not known. The check's names point into `path` and `principal`. It names no region: these buckets are
// those of the region that takes the call, wherever the resource is.
std::optional<Check> arm_check(std::string_view method, const UrlPath& path, std::string_view principal);

}  // namespace sluice
