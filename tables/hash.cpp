#include "tables/hash.h"

#include <algorithm>
#include <array>
#include <cassert>

#include "sluice/check.h"

namespace sluice::detail {

namespace {

// For a name that has 8 to 16 bytes.
void lower_both_ends(std::string_view name, char* copy) {
  const size_t last = name.size() - sizeof(uint64_t);
  const Words2 ends = lowered(Words2{load_bytes<uint64_t>(name.data()), load_bytes<uint64_t>(name.data() + last)});
  store_bytes(copy, ends[0]);
  store_bytes(copy + last, ends[1]);
}

}  // namespace

uint64_t hash_lowered_copy(std::string_view name, uint64_t seed) {
  assert(name.size() <= kMaxNameBytes);
  std::array<char, kMaxNameBytes> copy;
  if (name.size() >= sizeof(Words2)) {
    for (size_t next = 0; next < name.size(); next += sizeof(Words2)) {
      const size_t at = std::min(next, name.size() - sizeof(Words2));
      store_bytes(&copy[at], lowered(load_bytes<Words2>(name.data() + at)));
    }
  } else if (name.size() >= sizeof(uint64_t)) {
    lower_both_ends(name, copy.data());
  } else {
    std::transform(name.begin(), name.end(), copy.begin(), fold_case);
  }
  return hash_bytes({copy.data(), name.size()}, seed);
}

}  // namespace sluice::detail
