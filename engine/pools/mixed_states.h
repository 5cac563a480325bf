// How many machines a mixed pool keeps in each state.
#pragma once

#include <array>

#include "engine/pools/scale_set.h"

namespace sluice::pools {

// By Power. The quicker state's share is rounded up, and no share shrinks as the target grows.
[[nodiscard]] std::array<uint64_t, 3> state_shares(const PoolSpec& pool, uint64_t target);

// By Power: how many machines each state has beyond its share. All 0 unless the pool is mixed.
using StateSurpluses = std::array<int64_t, 3>;
[[nodiscard]] StateSurpluses state_surpluses(const ScaleSet& set);
[[nodiscard]] inline int64_t surplus_in(const StateSurpluses& surpluses, Power state) {
  return surpluses.at(static_cast<size_t>(state));
}

// The quickest state that is short of machines, or else the slowest that has a share. Absent unless the pool is mixed.
[[nodiscard]] Power state_for_new_machine(const ScaleSet& set);

}  // namespace sluice::pools
