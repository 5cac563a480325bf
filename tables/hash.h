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
using SignedBytes16 = int8_t __attribute__((vector_size(16)));
using Words2 = uint64_t __attribute__((vector_size(16)));

template <class Value>
Value load(const char* at) {
  Value value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

// Moves the capitals to the bottom of the signed range, so that one comparison finds them.
inline Words2 capitals_in(Words2 block) { return Words2(SignedBytes16(Bytes16(block) + (0x80 - 'A')) < -0x80 + 26); }

uint64_t hash_lowered_copy(std::string_view name, uint64_t seed);

}  // namespace detail

inline uint64_t hash_bytes(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

// hash_bytes of the name in lower case. The name has at most kMaxNameBytes. One without capitals is hashed where it
// lies. It is searched in the overlapping blocks that XXH3 reads, so that the two share their branches on its length.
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
