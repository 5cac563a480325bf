// The largest values of the server's settings, whether a flag or the file gives them.
#pragma once

#include <cstdint>

namespace sluice {

inline constexpr uint64_t kMostShards = 64;
inline constexpr uint64_t kMostConnections = 1'000'000;
inline constexpr uint64_t kMostTimeScale = 100'000;

}  // namespace sluice
