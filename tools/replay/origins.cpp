#include "tools/replay/origins.h"

#include <fmt/format.h>

#include <algorithm>

#include "tables/ascii_case.h"
#include "tables/name_digest.h"
#include "tools/input/masked_url.h"

namespace sluice {
namespace {

std::string operation_of(const Route& route, std::string_view method) {
  return route.name.empty() ? fmt::format("{} {}", masked_url(method), route.path) : route.name;
}

// For a request that only Resource Manager limits. Its path is /subscriptions/S/resourceGroups/G/providers/P, or the
// start of that, and then types and names in turn.
void name_by_arm_path(const RequestToRoute& request, Origins& origins, Origin& origin) {
  UrlPath path;
  if (!path.assign(request.url)) return;
  std::string type = "subscriptions";
  std::string resource;
  for (size_t at = 2; at < path.size(); at += 2) {
    const std::string_view name = at + 1 < path.size() ? path[at + 1] : "";
    if (equal_folded(path[at], "providers") && !name.empty()) {
      type = name;
      continue;
    }
    (type += '/') += path[at];
    if (name.empty()) continue;
    if (!resource.empty()) resource += '/';
    if (!equal_folded(path[at], "resourceGroups")) (resource += path[at]) += '/';
    resource += name;
  }
  origin.operation = origins.operations.number_of(masked_url(request.method) + ' ' + masked_url(type), true);
  origin.subscription = origins.subscriptions.number_of(path[1], true);
  origin.resource = origins.resources.number_of(resource, true);
}

}  // namespace

uint32_t NameList::number_of(std::string_view name, bool ignores_case, bool is_secret) {
  const auto [found, is_new] = numbers_.try_emplace(ignores_case ? lower_case(name) : std::string(name), shown_.size());
  if (is_new) shown_.push_back(masked_if_url(name));
  // One route may take as a credential what another took as a plain name.
  if (is_secret && !name.empty()) shown_[found->second] = CredentialDigest(name).text();
  return found->second;
}

void Origins::add_judged(const RequestToRoute& request, const RouteMatch& match, std::string_view caller,
                         const Rules& rules) {
  Origin& origin = of_requests.emplace_back();
  origin.caller = callers.number_of(caller);
  origin.path_hash = std::hash<std::string_view>()(request.url.substr(0, request.url.find('?')));
  origin.is_read = equal_folded(request.method, "GET") || equal_folded(request.method, "HEAD");
  if (match.route == nullptr) return name_by_arm_path(request, *this, origin);

  const std::span<const Check> checks = match.checks();
  const auto named = std::ranges::find_if(checks, [](const Check& check) { return !check.resource.empty(); });
  const Check& check = named != checks.end() ? *named : checks.front();
  const bool ignores_case = rules.policies.find(check.policy)->ignore_case;
  origin.operation = operations.number_of(operation_of(*match.route, request.method));
  origin.subscription =
      subscriptions.number_of(check.subscription, ignores_case, (check.secret_levels & kSubscriptionLevel) != 0);
  origin.resource = resources.number_of(check.resource, ignores_case, (check.secret_levels & kResourceLevel) != 0);
}

}  // namespace sluice
