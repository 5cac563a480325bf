// The fields that every format of the history file has. Each function throws DamagedState.
#pragma once

#include <cstdint>
#include <span>

#include "engine/admission/bucket.h"
#include "io/state/file_format.h"
#include "tables/limits/limit_history.h"

namespace sluice {

using Words = std::span<const uint64_t>;

inline uint64_t decode_at_most(uint64_t word, uint64_t most) {
  require_intact(word <= most, "the limit history has a number out of range");
  return word;
}

inline uint32_t decode_uint32(uint64_t word) { return static_cast<uint32_t>(decode_at_most(word, UINT32_MAX)); }
inline uint64_t decode_instant_ms(uint64_t word) { return decode_at_most(word, kLatestNs / kNsPerMs); }

inline Terms decode_terms(Words words) {
  return {decode_uint32(words[0]), decode_uint32(words[1]), decode_uint32(words[2]),
          static_cast<Refill>(decode_at_most(words[3], UINT8_MAX))};
}

}  // namespace sluice
