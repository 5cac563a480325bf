#pragma once

#include <vector>

#include "tables/configuration.h"

namespace sluice {

// A route for each Azure Compute operation that azure_policies() covers. The routes and the policies are both compiled
// in from azure.toml.
std::vector<Route> azure_routes();

}  // namespace sluice
