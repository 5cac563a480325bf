// The JSON of answers.
#pragma once

#include <string>
#include <vector>

#include "engine/pools/fleet.h"

namespace sluice::pools {

std::string scale_set_view(const ScaleSet& set);
std::string pool_view(const ScaleSet& set);
std::string runtime_view(const ScaleSet& set, const Books& books);
std::string instance_view(const ScaleSet& set, const Machine& machine);
std::string pooled_machine_view(const ScaleSet& set, const Machine& machine);
std::string order_view(const Order& order, double lease_seconds);

// {"NAME":[views…]}
std::string list_view(std::string_view name, const std::vector<std::string>& views);

}  // namespace sluice::pools
