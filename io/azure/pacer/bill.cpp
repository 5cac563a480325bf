#include "io/azure/pacer/bill.h"

#include <algorithm>

#include "io/azure/arm/route_headers.h"
#include "io/azure/pacer/name_hash.h"
#include "io/base/text.h"
#include "tables/azure/region.h"

namespace sluice::pacer {
namespace {

Configuration for_pacing(Configuration configuration, bool has_arm_limits) {
  for (const Policy& policy : configuration.limits.policies) {
    if (policy.kind() == PolicyKind::bucket) continue;
    throw std::invalid_argument("the proxy paces by token buckets, and the policy " + in_quotes(policy.name) +
                                " is a quota or has holds; give it a --config without that policy");
  }
  if (has_arm_limits) add_arm_policies(configuration.limits);
  return configuration;
}

}  // namespace

Biller::Biller(Configuration configuration, bool has_arm_limits)
    : rules_(for_pacing(std::move(configuration), has_arm_limits), LimitHistory::with_random_seed(), 0),
      has_arm_limits_(has_arm_limits) {}

Bill Biller::bill_for(const https::Request& request, std::string_view principal,
                      const KnownResources& resources) const {
  Bill bill{.region = std::string(resources.region_of(request.path()))};
  const std::vector<Header> headers = arm::route_headers_of(request);
  const RouteMatch match = rules_.routes.match(request.method, request.target, headers, *scratch_);
  if (match.status == RouteMatch::Status::matched) {
    for (const Check& check : match.checks()) {
      if (!check.region.empty()) bill.region = plain_location(check.region);
      // The proxy cannot tell which regions answer a list of the whole subscription, so those have a bucket apart.
      const bool is_anywhere = bill.region.empty() && !KnownResources::is_in_group(request.path());
      const bool is_usual = bill.region == resources.usual_region_for(check.subscription);
      add_check(bill, check,
                is_anywhere ? "*"
                : is_usual  ? ""
                            : std::string_view(bill.region),
                resources.creations_of(request.path()), nullptr);
    }
  }
  if (has_arm_limits_ && scratch_->path.assign(request.target)) {
    if (const std::optional<Check> check = arm_check(request.method, scratch_->path, principal)) {
      add_check(bill, *check, "", 0, &arm_policy_for(request.method));
    }
  }
  std::stable_sort(bill.items.begin(), bill.items.end(), [](const BillItem& left, const BillItem& right) {
    return left.charge.breadth < right.charge.breadth;
  });
  return bill;
}

void Biller::add_check(Bill& bill, const Check& check, std::string_view region_key, uint32_t creations,
                       const ArmPolicyNames* arm) const {
  const PolicyEntry* const policy = rules_.policies.find(check.policy);
  if (policy == nullptr || policy->shadow || check.cost == 0 || check.subscription.size() > kMaxNameBytes) return;
  const SubscriptionLimits& limits = rules_.policies.limits_for(*policy, check.subscription);
  for (const uint8_t level : {kResourceLevel, kSubscriptionLevel}) {
    const bool is_resource = level == kResourceLevel;
    const Timeline* const limit = limits.timeline_at(level);
    if (limit == nullptr || (is_resource && check.resource.empty())) continue;
    // A resource is in one region, so its bucket keeps its key when that is learned.
    const uint64_t key = is_resource ? hash_names({policy->name, check.subscription, check.region, check.resource},
                                                  policy->ignore_case) +
                                           creations
                                     : hash_names({policy->name, check.subscription, region_key}, policy->ignore_case);
    const uint8_t breadth = (arm != nullptr ? 2 : 0) + (is_resource ? 0 : 1);
    auto item = std::find_if(bill.items.begin(), bill.items.end(),
                             [&](const BillItem& each) { return each.charge.bucket_key == key; });
    if (item == bill.items.end()) {
      item = bill.items.insert(item, {{key, *limit, 0, breadth, !is_resource}, policy->name, level, arm});
    }
    item->charge.cost = std::min<uint64_t>(UINT32_MAX, item->charge.cost + std::min<uint64_t>(check.cost, UINT32_MAX));
  }
}

}  // namespace sluice::pacer
