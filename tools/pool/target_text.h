#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace sluice::pools {

// The lines of `pool show` on a pool's schedules and forecast, from an object with `pool` and `runtimeView`. Empty for
// a pool that has neither.
[[nodiscard]] std::string target_text(const nlohmann::json& entry);

}  // namespace sluice::pools
