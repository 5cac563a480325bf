#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstdint>
#include <cstring>
#include <string_view>

#include "tables/ascii_case.h"

namespace sluice {

namespace detail {

// The compiler turns operations on these vector types into SSE or NEON instructions.
using Bytes16 = uint8_t __attribute__((vector_size(16)));
using SignedBytes16 = int8_t __attribute__((vector_size(16)));
using Words2 = uint64_t __attribute__((vector_size(16)));

template <class Value>
Value load(const char* at) {
  Value value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

// Returns 0xFF in each byte that is a capital letter, and 0 in the others. The addition moves 'A' to 'Z' to the 26
// lowest signed values, so one comparison finds them all.
inline Words2 capitals_in(Words2 block) { return Words2(SignedBytes16(Bytes16(block) + (0x80 - 'A')) < -0x80 + 26); }

uint64_t hash_lowered_copy(std::string_view name, uint64_t seed);

}  // namespace detail

inline uint64_t hash_bytes(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

// Returns hash_bytes of the name in lower case. The name must have at most kMaxNameBytes.
//
// A name of 4 to 64 bytes with no capitals is hashed in place, without a copy. The search for capitals splits names by
// length at the same sizes as XXH3 does, so that the compiler can merge the two sets of branches.
inline uint64_t hash_folded(std::string_view name, uint64_t seed) {
  using detail::capitals_in, detail::load, detail::Words2;
  const size_t size = name.size();
  const char* const begin = name.data();
  const char* const end = begin + size;
  const auto capitals_at = [](const char* at) { return capitals_in(load<Words2>(at)); };
  const auto hash_given = [&](Words2 capitals) {
    return (capitals[0] | capitals[1]) != 0 ? detail::hash_lowered_copy(name, seed) : hash_bytes(name, seed);
  };
  if (size > 64 || size < 4) return detail::hash_lowered_copy(name, seed);
  if (size > 32) {
    return hash_given(capitals_at(begin) | capitals_at(begin + 16) | capitals_at(end - 32) | capitals_at(end - 16));
  }
  if (size > 16) return hash_given(capitals_at(begin) | capitals_at(end - 16));
  if (size > 8) return hash_given(capitals_in(Words2{load<uint64_t>(begin), load<uint64_t>(end - 8)}));
  return hash_given(capitals_in(Words2{load<uint32_t>(begin), load<uint32_t>(end - 4)}));
}

}  // namespace sluice
