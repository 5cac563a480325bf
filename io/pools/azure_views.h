// The bodies of views.h in the shapes of Azure's specification. Sluice's own members stay, since SDKs ignore them.
#pragma once

#include <string>

#include "engine/pools/fleet.h"
#include "io/pools/operation.h"

namespace sluice::pools {

inline constexpr std::string_view kComputeNamespace = "Microsoft.Compute";
inline constexpr std::string_view kPoolNamespace = "Microsoft.StandbyPool";

std::string azure_scale_set_view(const ScaleSet& set);
std::string azure_pool_view(const ScaleSet& set);
std::string azure_runtime_view(const ScaleSet& set, const FleetState& fleet_state, const std::string& trouble);
std::string azure_instance_view(const ScaleSet& set, const Machine& machine);
std::string azure_pooled_machine_view(const ScaleSet& set, const Machine& machine);

// `name` is one of the two namespaces.
std::string provider_view(std::string_view subscription, std::string_view name, bool is_registered);
// What can be done to standby pools, as Azure lists it for role definitions.
std::string pool_actions_view();
std::string operation_view(std::string_view path, std::string_view id, Progress progress);

}  // namespace sluice::pools
