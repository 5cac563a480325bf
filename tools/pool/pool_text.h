// Pools and their machines as text. An entry is an object with a `pool` and its `runtimeView`.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace sluice::pools {

// A row for each entry, and then a line for each thing that needs attention.
std::string pools_text(nlohmann::json entries);

// The rest of what `sluice pool show` prints, from an entry that also has `machines`, `instances` and `waits`. `ages`
// has the seconds by the machine's name, or is null.
std::string pool_details_text(nlohmann::json entry, const nlohmann::json& ages);

std::string instance_text(const nlohmann::json& instance);

}  // namespace sluice::pools
