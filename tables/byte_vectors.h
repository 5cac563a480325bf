// Sixteen bytes at a time. The compiler turns operations on these types into SSE or NEON instructions.
#pragma once

#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace sluice {

using Bytes16 = uint8_t __attribute__((vector_size(16)));
using SignedBytes16 = int8_t __attribute__((vector_size(16)));
using Words2 = uint64_t __attribute__((vector_size(16)));

template <class Value>
Value load_bytes(const char* at) {
  Value value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

template <class Value>
void store_bytes(char* at, Value value) {
  std::memcpy(at, &value, sizeof value);
}

// Takes the result of a comparison of bytes. Bit N is set if the comparison held for byte N.
inline unsigned marked_bytes(SignedBytes16 marks) {
#ifdef __SSE2__
  return _mm_movemask_epi8(__m128i(marks));
#else
  unsigned bits = 0;
  for (unsigned at = 0; at < sizeof marks; ++at) bits |= unsigned{marks[at] != 0} << at;
  return bits;
#endif
}

}  // namespace sluice
