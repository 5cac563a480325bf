#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "tables/ascii_case.h"
#include "tables/byte_vectors.h"

namespace sluice {

namespace detail {

// The addition moves 'A' to 'Z' to the 26 lowest signed values, so one comparison finds them all.
inline SignedBytes16 with_capitals_lowest(Words2 block) { return SignedBytes16(Bytes16(block) + (0x80 - 'A')); }
inline SignedBytes16 lower_of(SignedBytes16 left, SignedBytes16 right) { return left < right ? left : right; }
// Returns 0xFF in each byte that was a capital letter, and 0 in the others.
inline SignedBytes16 capitals_in(SignedBytes16 shifted) { return shifted < -0x80 + 26; }

inline Words2 lowered(Words2 block) {
  return block | (Words2(capitals_in(with_capitals_lowest(block))) & 0x2020'2020'2020'2020);
}

uint64_t hash_lowered_copy(std::string_view name, uint64_t seed);

}  // namespace detail

inline uint64_t hash_bytes(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

// A seed that hashes many names. XXH3 adds its seed to its secret for every name of 17 to 128 bytes, and this does so
// once. The hashes are the same.
class FixedSeed {
 public:
  explicit FixedSeed(uint64_t seed) : seed_(seed) { XXH3_generateSecret_fromSeed(secret_.data(), seed); }

  friend uint64_t hash_bytes(std::string_view bytes, const FixedSeed& seed) {
    if (bytes.size() < 17 || bytes.size() > 128) return hash_bytes(bytes, seed.seed_);
    return XXH3_64bits_withSecret(bytes.data(), bytes.size(), seed.secret_.data(), seed.secret_.size());
  }

 private:
  uint64_t seed_;
  std::array<char, XXH3_SECRET_DEFAULT_SIZE> secret_;
};

// If the name has 4 to 64 bytes and no capitals, it sets `hash` to hash_bytes of it, and returns true.
//
// The search for capitals splits names by length at the same sizes as XXH3 does, so that the compiler can merge the two
// sets of branches.
template <class Seed>
bool hash_if_lower_case(std::string_view name, const Seed& seed, uint64_t& hash) {
  using namespace detail;
  const size_t size = name.size();
  const char* const begin = name.data();
  const char* const end = begin + size;
  const auto both_at = [](const char* first, const char* second) {
    return lower_of(with_capitals_lowest(load_bytes<Words2>(first)), with_capitals_lowest(load_bytes<Words2>(second)));
  };
  const auto hash_given = [&](SignedBytes16 shifted) {
    if (marked_bytes(capitals_in(shifted)) != 0) [[unlikely]]
      return false;
    hash = hash_bytes(name, seed);
    return true;
  };
  if (size > 32) {
    if (size <= 64) [[likely]]
      return hash_given(lower_of(both_at(begin, end - 16), both_at(begin + 16, end - 32)));
  } else if (size > 16) {
    return hash_given(both_at(begin, end - 16));
  } else if (size > 8) {
    return hash_given(with_capitals_lowest(Words2{load_bytes<uint64_t>(begin), load_bytes<uint64_t>(end - 8)}));
  } else if (size >= 4) {
    return hash_given(with_capitals_lowest(Words2{load_bytes<uint32_t>(begin), load_bytes<uint32_t>(end - 4)}));
  }
  return false;
}

// Returns hash_bytes of the name in lower case. The name must have at most kMaxNameBytes.
inline uint64_t hash_folded(std::string_view name, uint64_t seed) {
  uint64_t hash = 0;
  if (hash_if_lower_case(name, seed, hash)) [[likely]]
    return hash;
  return detail::hash_lowered_copy(name, seed);
}

// Another hash that ignores case, which is as quick for a name with capitals as for one without. It may change between
// releases, so it is not for what is saved or sent. The name must have at most kMaxNameBytes.
inline uint64_t hash_in_any_case(std::string_view name, uint64_t seed) {
  // The two ends of a name, which may overlap, and its size tell the whole name.
  const auto hash_blocks = [&](auto... blocks) {
    const Words2 all[] = {detail::lowered(blocks)...};
    return XXH3_64bits_withSeed(all, sizeof all, seed + name.size() * 0x9E37'79B9'7F4A'7C15);
  };
  const char* const begin = name.data();
  const char* const end = begin + name.size();
  if (name.size() < 8 || name.size() > 32) return hash_folded(name, seed);
  if (name.size() > 16) return hash_blocks(load_bytes<Words2>(begin), load_bytes<Words2>(end - 16));
  return hash_blocks(Words2{load_bytes<uint64_t>(begin), load_bytes<uint64_t>(end - 8)});
}

}  // namespace sluice
