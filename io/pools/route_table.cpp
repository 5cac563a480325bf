#include "io/pools/route_table.h"

#include "io/admin/page.h"

namespace sluice::pools {
namespace {

std::vector<std::string> patterns_of(const std::vector<RouteTable::Route>& routes) {
  std::vector<std::string> patterns;
  patterns.reserve(routes.size());
  for (const RouteTable::Route& known : routes) patterns.push_back(known.pattern);
  return patterns;
}

}  // namespace

unsigned http_status_of(const Refusal& refusal) {
  constexpr unsigned kStatuses[] = {400, 404, 409};  // by Refusal::Kind
  return kStatuses[static_cast<size_t>(refusal.kind)];
}

AdminResponse error_for(const Refusal& refusal) {
  return admin_error(http_status_of(refusal), refusal.code, refusal.what());
}

RouteTable::RouteTable(std::vector<Route> routes, Refuse refuse)
    : routes_(std::move(routes)), matcher_(patterns_of(routes_)), refuse_(refuse) {}

bool RouteTable::has(std::string_view path) const { return matcher_.match(segments_of(path, true)).has_value(); }

std::optional<RouteResult> RouteTable::answer(const RouteContext& context, const AdminRequest& request) const {
  std::optional<PathMatcher::Match> found = matcher_.match(segments_of(request.path, true));
  if (!found) return std::nullopt;
  const Route& known = routes_[found->index];
  if (!known.methods.contains(request.method)) {
    std::vector<std::string_view> methods;
    methods.reserve(known.methods.size());
    for (const auto& method : known.methods) methods.push_back(method.first);
    return RouteResult{method_not_allowed(methods)};
  }
  const Call call{context, request, std::move(found->captured)};
  try {
    return known.methods.at(request.method)(call);
  } catch (const Refusal& refusal) {
    return RouteResult{refuse_ == nullptr ? error_for(refusal) : refuse_(refusal, call)};
  } catch (const BadSkipToken& error) {
    return RouteResult{admin_error(400, "InvalidParameter", error.what())};
  }
}

}  // namespace sluice::pools
