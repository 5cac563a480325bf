#pragma once

#include <cstdint>

#ifdef __SSE4_1__
#include <smmintrin.h>
#endif

namespace sluice {

// Compares four words with `wanted`, and returns a mask in which bit N is set if word N equals it. `words` must be
// aligned to 16 bytes.
inline unsigned match_four(const uint64_t* words, uint64_t wanted) {
#ifdef __SSE4_1__
  const auto* pairs = reinterpret_cast<const __m128i*>(words);
  const __m128i both = _mm_set1_epi64x(static_cast<int64_t>(wanted));
  const __m128i equal = _mm_packs_epi32(_mm_cmpeq_epi64(pairs[0], both), _mm_cmpeq_epi64(pairs[1], both));
  return _mm_movemask_ps(_mm_castsi128_ps(equal));
#else
  unsigned bits = 0;
  for (unsigned at = 0; at < 4; ++at) bits |= unsigned{words[at] == wanted} << at;
  return bits;
#endif
}

}  // namespace sluice
