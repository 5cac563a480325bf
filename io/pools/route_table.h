#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/pools/names.h"
#include "io/pools/routes.h"
#include "tables/routes/path_matcher.h"

namespace sluice::pools {

// A request that matched a route. `parts` holds the path segments that matched the `*`s of the route's pattern.
struct Call : RouteContext {
  const AdminRequest& request;
  std::vector<std::string> parts;

  [[nodiscard]] ResourceId id() const { return checked_id(parts[0], parts[1], parts[2]); }
  [[nodiscard]] const ScaleSet& scale_set() const { return fleet.scale_set(id()); }
  [[nodiscard]] const ScaleSet& pool() const { return fleet.pool(id()); }
};

inline AdminResponse json_answer(std::string body, unsigned status = 200) { return {status, std::move(body) + '\n'}; }
inline RouteResult answer(std::string body, unsigned status = 200) { return {json_answer(std::move(body), status)}; }
unsigned http_status_of(const Refusal& refusal);
AdminResponse error_for(const Refusal& refusal);

class RouteTable {
 public:
  struct Route {
    std::string pattern;
    std::map<std::string_view, RouteResult (*)(const Call&)> methods;
  };
  using Refuse = AdminResponse (*)(const Refusal&, const Call&);

  // `refuse` words what a route throws; by default, as error_for does.
  explicit RouteTable(std::vector<Route> routes, Refuse refuse = nullptr);

  [[nodiscard]] bool has(std::string_view path) const;
  // Empty if no route has the request's path.
  [[nodiscard]] std::optional<RouteResult> answer(const RouteContext& context, const AdminRequest& request) const;

 private:
  std::vector<Route> routes_;
  PathMatcher matcher_;
  Refuse refuse_;
};

}  // namespace sluice::pools
