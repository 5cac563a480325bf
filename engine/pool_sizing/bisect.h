#pragma once

#include <cstdint>

namespace sluice::pools {

// Finds the least value from `low` to `high` that is enough, or else `high`.
template <class IsEnough>
uint64_t bisect(uint64_t low, uint64_t high, const IsEnough& is_enough) {
  while (low < high) {
    const uint64_t middle = low + (high - low) / 2;
    if (is_enough(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return high;
}

}  // namespace sluice::pools
