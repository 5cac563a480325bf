#pragma once

#include <vector>

#include "tables/configuration.h"

namespace sluice {

// The Azure Compute operations that azure_policies() cover. Both come from azure.toml.
std::vector<Route> azure_routes();

}  // namespace sluice
