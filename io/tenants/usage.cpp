#include "io/tenants/usage.h"

#include <fmt/format.h>

#include "io/base/text.h"
#include "io/tenants/bad_request.h"
#include "io/tenants/naming.h"
#include "io/tenants/route_facts.h"
#include "tables/counted_name.h"

namespace sluice {
namespace {

std::span<const PolicyEntry> policies_in(const UsageScope& scope, const PolicyTable& policies) {
  if (scope.policy.empty()) return policies.policies();
  if (const PolicyEntry* const policy = policies.find(scope.policy)) return {policy, 1};
  throw BadTenantRequest("UnknownPolicy",
                         fmt::format("there is no policy {}; `sluice policies` lists them", in_quotes(scope.policy)));
}

// The policy must have the level that `resource` chooses.
Task task_for(const PolicyTable& policies, const PolicyEntry& policy, std::string_view subscription,
              std::string_view resource, std::string_view region) {
  Task task{};
  const std::string subscription_name = counted_name(subscription, policy.ignore_case);
  const std::string resource_name = counted_name(resource, policy.ignore_case);
  TaskMaker(policies).make({policy.name, subscription_name, resource_name, region}, task);
  if (task.fault != Fault::none) throw BadTenantRequest("InvalidParameter", std::string(describe(task.fault)));
  return task;
}

PolicyReport limits_of(const TenantService& tenants, const PolicyEntry& policy, const std::string& key) {
  const std::string subscription = counted_name(key, policy.ignore_case);
  const uint64_t hash = tenants.host().rules().policies.hash_subscription(subscription, policy.ignore_case);
  const Tenant tenant = tenants.table().find(hash, policy.ignore_case);
  const SubscriptionLimits& limits = policy.limits_for(hash, tenant.plan_hash());
  const bool is_planned = tenant.plan_hash() != 0 && policy.limits_by_plan.find(tenant.plan_hash()) != nullptr;
  const LimitSource source = limits.overridden ? LimitSource::an_override
                             : is_planned      ? LimitSource::plan
                                               : LimitSource::policy;
  return {&policy, subscription, &limits, source};
}

Verdict verdict_of(Tenant tenant, const LevelUsage& usage) {
  if (tenant.is_blocked()) return Verdict::blocked;
  if (tenant.is_exempt() || usage.remaining > 0) return Verdict::admitted;
  return usage.limit == 0 ? Verdict::too_costly : Verdict::throttled;
}

void read_levels(const TenantService& tenants, std::vector<PolicyReport>& reports, const std::string& resource,
                 const std::string& region) {
  std::vector<Task> tasks;
  std::vector<LevelReport*> levels;
  for (PolicyReport& report : reports) {
    const auto add = [&](std::optional<LevelReport>& level, std::string_view its_resource) {
      tasks.push_back(
          task_for(tenants.host().rules().policies, *report.policy, report.subscription_name, its_resource, region));
      levels.push_back(&level.emplace());
    };
    if (report.policy->has_subscription_level) add(report.subscription, "");
    if (report.policy->has_resource_level && !resource.empty()) add(report.resource, resource);
  }
  tenants.host().for_each_task(tasks, [&](Shard& shard, size_t at) {
    const LevelUsage usage = usage_of(shard, tasks[at]);
    *levels[at] = {usage, verdict_of(shard.tenant_of(tasks[at]), usage), shard.calendar().unix_ms(shard.now_ms())};
  });
}

}  // namespace

std::vector<PolicyReport> report_usage(const TenantService& tenants, const UsageScope& scope) {
  const Rules& rules = tenants.host().rules();
  const RouteCosts costs = route_costs_of(rules);
  std::vector<PolicyReport> reports;
  for (const PolicyEntry& policy : policies_in(scope, rules.policies)) {
    PolicyReport& report = reports.emplace_back(limits_of(tenants, policy, scope.subscription));
    for (const std::string& name : {std::string(), scope.subscription}) {
      const auto cost = costs.find({policy.index, name});
      if (cost != costs.end()) report.route_cost = std::max(report.route_cost, cost->second);
    }
  }
  read_levels(tenants, reports, scope.resource, scope.region);
  return reports;
}

std::vector<PolicyReport> report_shared_usage(const TenantService& tenants, const UsageScope& scope) {
  const Rules& rules = tenants.host().rules();
  std::vector<PolicyReport> reports;
  for (const auto& [key, cost] : route_costs_of(rules)) {
    const PolicyEntry& policy = rules.policies.policies()[key.first];
    const std::string& name = key.second;
    const bool is_in_scope = scope.policy.empty() || equal_folded(scope.policy, policy.name);
    if (name.empty() || name == scope.subscription || !policy.has_subscription_level || !is_in_scope) continue;
    reports.emplace_back(limits_of(tenants, policy, name)).route_cost = std::max<uint64_t>(cost, 1);
  }
  read_levels(tenants, reports, "", scope.region);
  return reports;
}

std::vector<std::string> reset_scope(const TenantService& tenants, const UsageScope& scope) {
  const PolicyTable& policies = tenants.host().rules().policies;
  const bool is_resource = !scope.resource.empty();
  std::vector<Task> tasks;
  for (const PolicyEntry& policy : policies_in(scope, policies)) {
    if (is_resource ? policy.has_resource_level : policy.has_subscription_level) {
      tasks.push_back(task_for(policies, policy, scope.subscription, scope.resource, scope.region));
    }
  }
  if (tasks.empty() && (is_resource || !scope.policy.empty())) {
    const char* const cause = !is_resource           ? "this policy limits only resources; name the resource to reset"
                              : scope.policy.empty() ? "no policy limits resources; leave the resource out"
                                                     : "this policy does not limit resources; leave the resource out";
    throw BadTenantRequest("InvalidParameter", cause);
  }
  std::vector<uint8_t> was_used(tasks.size());
  tenants.host().for_each_task(tasks,
                               [&](Shard& shard, size_t at) { was_used[at] = reset_usage(shard, tasks[at]) ? 1 : 0; });
  std::vector<std::string> names;
  for (size_t at = 0; at < tasks.size(); ++at) {
    if (was_used[at] != 0) names.push_back(tasks[at].policy->name);
  }
  return names;
}

}  // namespace sluice
