// Checks of the numbers that the pool subcommands are given.
#pragma once

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "engine/pools/records.h"
#include "tools/command.h"

namespace sluice::pools {

inline double in_range(const std::string& flag, double value, uint64_t most) {
  if (value >= 0 && value <= static_cast<double>(most)) return value;
  throw std::runtime_error(flag + " must be from 0 to " + std::to_string(most));
}

inline uint64_t seconds_as_ms(const std::string& flag, double seconds, uint64_t most_seconds = 366 * 86'400) {
  return std::llround(in_range(flag, seconds, most_seconds) * 1000);
}

}  // namespace sluice::pools
