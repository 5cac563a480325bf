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

inline uint64_t hash_bytes(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

// hash_bytes of the name in lower case. The name has at most kMaxNameBytes.
uint64_t hash_folded(std::string_view name, uint64_t seed);

}  // namespace sluice
