// What all who borrow shards use: sets of shards or workers as the bits of a word, and the spin.
#pragma once

#include <bit>
#include <cstdint>

namespace sluice {

constexpr uint64_t bit(uint32_t index) { return uint64_t{1} << index; }

// In rising order.
template <class Visit>
void for_each_bit(uint64_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(static_cast<uint32_t>(std::countr_zero(bits)));
}

// Some microseconds, which is about how long a holder that is running takes over its share of a batch.
inline constexpr unsigned kMaxSpins = 256;

inline void pause_in_spin() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("isb");
#endif
}

}  // namespace sluice
