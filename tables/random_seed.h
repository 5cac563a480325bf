#pragma once

#include <cstdint>
#include <random>

namespace sluice {

// Returns 64 bits that a client cannot predict. It is too slow for the decision path.
inline uint64_t random_seed() {
  std::random_device device;
  return std::uniform_int_distribution<uint64_t>()(device);
}

}  // namespace sluice
