#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/pool_sizing/simulator.h"

namespace sluice::pools {

struct Sizing {
  // For each power state and minimum, the pool with the least maximum that reaches the goal. Cheapest first.
  std::vector<Outcome> choices;
  std::vector<Outcome> tried;  // every pool that was simulated
};

// Searches for the cheapest pools that serve `warm_percent` of scale-outs warm. `choices` is empty if none can.
// `on_progress` gets the share of the search that is done, from 0 to 1.
[[nodiscard]] Sizing find_sizes(std::span<const DemandStep> demand, double warm_percent, std::span<const Power> powers,
                                const Conditions& conditions, const std::function<void(double)>& on_progress);

}  // namespace sluice::pools
