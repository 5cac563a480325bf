#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstdint>
#include <cstring>
#include <string_view>

namespace sluice {

constexpr char fold_case(char byte) { return byte >= 'A' && byte <= 'Z' ? static_cast<char>(byte + 32) : byte; }

constexpr bool equal_folded(std::string_view left, std::string_view right) {
  if (left.size() != right.size()) return false;
  for (size_t i = 0; i < left.size(); ++i) {
    if (fold_case(left[i]) != fold_case(right[i])) return false;
  }
  return true;
}

namespace detail {

// The compiler turns these into SSE or NEON.
using Bytes16 = uint8_t __attribute__((vector_size(16)));
using Words2 = uint64_t __attribute__((vector_size(16)));

template <class Value>
Value load(const char* at) {
  Value value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

inline Words2 capitals_in(Words2 block) { return Words2(Bytes16(block) - 'A' < 26); }

// Reads overlapping blocks, so that no length needs a loop over bytes.
inline bool may_have_capitals(std::string_view name) {
  const char* begin = name.data();
  const char* end = begin + name.size();
  Words2 found;
  if (name.size() >= 16) {
    found = capitals_in(load<Words2>(end - 16));
    for (; end - begin > 16; begin += 16) found |= capitals_in(load<Words2>(begin));
  } else if (name.size() >= 8) {
    found = capitals_in(Words2{load<uint64_t>(begin), load<uint64_t>(end - 8)});
  } else if (name.size() >= 4) {
    found = capitals_in(Words2{load<uint32_t>(begin), load<uint32_t>(end - 4)});
  } else {
    return true;
  }
  return (found[0] | found[1]) != 0;
}

uint64_t hash_lowered_copy(std::string_view name, uint64_t seed);

}  // namespace detail

inline uint64_t hash_bytes(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

// hash_bytes of the name in lower case. The name has at most kMaxNameBytes.
inline uint64_t hash_folded(std::string_view name, uint64_t seed) {
  return detail::may_have_capitals(name) ? detail::hash_lowered_copy(name, seed) : hash_bytes(name, seed);
}

}  // namespace sluice
