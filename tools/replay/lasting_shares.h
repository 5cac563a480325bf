#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace sluice {

// What one pace takes from one bucket while it is kept.
struct Draw {
  uint64_t first_ms;
  uint64_t last_ms;
  double share;  // of the refill
};

// The share that each draw can have, so that those which are kept at the same time never take more than the refill.
// The largest are cut first, and one that is not cut gets exactly what it asked for.
std::vector<double> lasting_shares(std::span<const Draw> draws);

}  // namespace sluice
