#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace sluice::pools {

// Reads the value of --mix, such as "running=20,deallocated=80", into percentages by Power. Throws if it is not one.
[[nodiscard]] std::array<uint64_t, 3> percents_in_mix(std::string_view text);

}  // namespace sluice::pools
