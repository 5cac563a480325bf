#include "tables/azure/catalogue.h"

namespace sluice {
namespace {

struct PolicyRow {
  const char* name;
  std::optional<Limit> resource = {};
  std::optional<Limit> subscription = {};
  bool ignore_case = false;
};

struct RouteRow {
  const char* name;
  const char* method;
  const char* path;
  const char* policy;
  const char* subscription;
  const char* resource = "";
  const char* region = "";
};

// Defines kPolicyRows and kRouteRows. cmake/EmbedCatalogue.cmake generates it from azure.toml.
#include "azure_rows.inc"

}  // namespace

std::vector<Policy> azure_policies() {
  std::vector<Policy> policies;
  for (const PolicyRow& row : kPolicyRows) {
    policies.push_back(
        {.name = row.name, .resource = row.resource, .subscription = row.subscription, .ignore_case = row.ignore_case});
  }
  return policies;
}

std::vector<Route> azure_routes() {
  std::vector<Route> routes;
  for (const RouteRow& row : kRouteRows) {
    routes.push_back({row.name, {row.method}, row.path, row.policy, row.subscription, row.resource});
    routes.back().region = row.region;
  }
  return routes;
}

}  // namespace sluice
