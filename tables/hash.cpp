#include "tables/hash.h"

#include <algorithm>
#include <array>
#include <cassert>

#include "sluice/check.h"

namespace sluice::detail {

uint64_t hash_lowered_copy(std::string_view name, uint64_t seed) {
  assert(name.size() <= kMaxNameBytes);
  std::array<char, kMaxNameBytes> lowered;
  if (name.size() < sizeof(Words2)) {
    std::transform(name.begin(), name.end(), lowered.begin(), fold_case);
  } else {
    for (size_t next = 0; next < name.size(); next += sizeof(Words2)) {
      const size_t at = std::min(next, name.size() - sizeof(Words2));
      auto block = load<Words2>(name.data() + at);
      block |= capitals_in(block) & 0x2020'2020'2020'2020;
      std::memcpy(&lowered[at], &block, sizeof block);
    }
  }
  return hash_bytes({lowered.data(), name.size()}, seed);
}

}  // namespace sluice::detail
