// The JSON bodies with which the pool routes answer.
#pragma once

#include <string>
#include <vector>

#include "engine/pools/fleet.h"
#include "io/base/json_writer.h"

namespace sluice::pools {

std::string scale_set_view(const ScaleSet& set);
std::string pool_view(const ScaleSet& set);
// `trouble` is why the pool is not healthy, or empty.
std::string runtime_view(const ScaleSet& set, const FleetState& fleet_state, const std::string& trouble);
std::string instance_view(const ScaleSet& set, const Machine& machine);
std::string pooled_machine_view(const ScaleSet& set, const Machine& machine);
std::string order_view(const Order& order, double lease_seconds);

// An empty text is written as null.
void write_string_or_null(JsonWriter& json, std::string_view name, std::string_view text);

// {"NAME":[views…]}
std::string list_view(std::string_view name, const std::vector<std::string>& views);

}  // namespace sluice::pools
