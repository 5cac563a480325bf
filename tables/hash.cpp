#include "tables/hash.h"

#include <algorithm>
#include <array>
#include <cassert>

#include "sluice/check.h"

namespace sluice {

uint64_t hash_folded(std::string_view name, uint64_t seed) {
  assert(name.size() <= kMaxNameBytes);
  std::array<char, kMaxNameBytes> folded;
  std::transform(name.begin(), name.end(), folded.begin(), fold_case);
  return hash_bytes({folded.data(), name.size()}, seed);
}

}  // namespace sluice
