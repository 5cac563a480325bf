#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "io/stats/status_pages.h"
#include "tables/counted_name.h"
#include "tables/name_digest.h"
#include "tools/admin_options.h"
#include "tools/tenant/explanation.h"
#include "tools/tenant/subcommands.h"

namespace sluice::tenants {
namespace {

struct Options {
  AdminOptions admin;
  ScopeOptions scope;
  bool all = false;
  bool json = false;
};

std::string fetch_standing(const AdminClient& node, const ScopeOptions& scope) {
  return node.call({.method = "GET", .path = scope.path(), .query = scope.query()});
}

// The statistics have only the digest of a credential.
bool is_about(const Offender& offender, const std::string& name) {
  return offender.subscription == name || offender.subscription == CredentialDigest(name).text() ||
         offender.subscription == counted_name(name, false);
}

bool is_in_scope(const Offender& offender, const ScopeOptions& scope) {
  return (is_about(offender, scope.name) || equal_folded(offender.subscription, scope.name)) &&
         equal_folded(offender.policy, scope.policy.value_or(offender.policy));
}

// The table holds only hashes, so a tenant's resources cannot be listed. But the statistics name those that are
// throttled most, and those are the ones that explain a 429.
void add_throttled_resources(const AdminClient& node, const ScopeOptions& scope, const Statistics& statistics,
                             Standing& standing) {
  for (const Offender& offender : statistics.top_resources) {
    const bool has_policy = std::ranges::count(statistics.policies, offender.policy, &PolicyStatistics::name) > 0;
    if (!has_policy || !is_in_scope(offender, scope) || offender.resource.empty()) continue;  // a reload may remove it
    if (is_credential_digest(offender.resource)) continue;
    const std::string body = fetch_standing(node, {scope.name, offender.policy, offender.resource, scope.region});
    for (const Level& level : read_standing(body, offender.resource).levels) {
      if (!level.resource.empty() && level.has_bucket) standing.levels.push_back(level);
    }
  }
}

int show(const Options& options) {
  const AdminClient node = options.admin.client();
  const ScopeOptions& scope = options.scope;
  const std::string body = fetch_standing(node, scope);
  Standing standing = read_standing(body, scope.resource.value_or(""));
  print_warning(body, "");
  if (options.json) {
    fmt::print("{}", body);
    return kExitSuccess;
  }
  const Statistics statistics = read_stats_page(node.call({"GET", "/v1/stats"})).value_or(Status{}).server;
  if (!scope.resource) add_throttled_resources(node, scope, statistics, standing);
  for (const Offender& offender : statistics.top_subscriptions) {
    if (is_about(offender, scope.name) && is_in_scope(offender, scope))
      standing.recent_refusals[offender.policy] += offender.throttled;
  }
  standing.tenant.name = fetch_naming(node).shown(standing.tenant.name);
  fmt::print("{}", explain(standing, options.all || scope.policy));
  return kExitSuccess;
}

}  // namespace

Command show_command() {
  const auto options = std::make_shared<Options>();
  std::vector<Argument> arguments{options->scope.name_argument()};
  options->scope.add_to(arguments, "Show this resource's buckets too");
  arguments.push_back({"--all", &options->all, "Show the policies that it has not used too"});
  arguments.push_back({"--json", &options->json, "Print the server's answer"});
  options->admin.add_to(arguments);
  return {"show", "Say whether a tenant is being refused, why, and for how long", arguments,
          [options] { return show(*options); }};
}

}  // namespace sluice::tenants
