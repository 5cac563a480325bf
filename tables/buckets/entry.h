// The 16 bytes that stand for a bucket. They hold no names and no pointers, and are what a bucket file stores.
//
//   key    63        54 53                          1    0
//          | placement |            hash            | kind |     0: the slot is empty
//
//   state  63              34 33                         0
//          |    anchor_ms    |            code           |       kind 1: a policy's bucket
//          |        the instant it is full, in ns        |       kind 0: a CL.THROTTLE key
//
// The code is the first code of the bucket's tariff (limit_book.h) plus the tokens spent as of the anchor.
#pragma once

#include <cstdint>

namespace sluice {

inline constexpr unsigned kPlacementBits = 10;
inline constexpr unsigned kAnchorBits = 30;
inline constexpr unsigned kCodeBits = 64 - kAnchorBits;
inline constexpr uint64_t kCodeCount = uint64_t{1} << kCodeBits;
inline constexpr uint64_t kAnchorWrapMs = uint64_t{1} << kAnchorBits;  // 12.4 days
inline constexpr uint64_t kPlacementMask = ~(~uint64_t{0} >> kPlacementBits);

constexpr uint64_t bucket_key(uint64_t placement_hash, uint64_t hash) {
  return (placement_hash & kPlacementMask) | (hash & ~kPlacementMask) | 1;
}
constexpr uint64_t throttle_key(uint64_t hash) { return hash < 2 ? 2 : hash & ~uint64_t{1}; }
constexpr bool is_throttle_key(uint64_t key) { return (key & 1) == 0; }

constexpr uint32_t shard_of(uint64_t key, uint32_t shard_count) {
  return static_cast<uint32_t>(((key >> (64 - kPlacementBits)) * shard_count) >> kPlacementBits);
}

constexpr uint64_t pack_state(uint64_t anchor_ms, uint64_t code) { return anchor_ms << kCodeBits | code; }
constexpr uint64_t code_of(uint64_t state) { return state & (kCodeCount - 1); }
constexpr uint64_t age_ms_of(uint64_t state, uint64_t now_ms) {
  return (now_ms - (state >> kCodeBits)) & (kAnchorWrapMs - 1);
}

}  // namespace sluice
