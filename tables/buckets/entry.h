// An entry is the 16 bytes that stand for a bucket: a key and a state. It holds no names and no pointers, so it can be
// saved in a file as it is.
//
//   key    63        54 53                          1    0
//          | placement |            hash            | kind |     a key of 0 marks an empty slot
//
//   state  63              34 33                         0
//          |    anchor_ms    |            code           |       kind 1: a policy's bucket
//          | 0 |   the instant it is full, in ns         |       kind 0: a CL.THROTTLE key
//          | 1 |   see counting_entry.h                  |       kind 0: a quota's counter, or part of a hold
//
// The placement bits choose the shard. For a policy's bucket they are hashed from the region and the subscription
// alone, so all of a subscription's buckets lie in one shard.
//
// The state of a policy's bucket has two parts:
// - The anchor is the instant up to which the bucket's refills have been credited. It is always the start of one of the
//   bucket's periods. Only its low 30 bits are stored, so it is read as an age relative to the present.
// - The code tells, in one number, how many tokens are spent and under which limit. Each version of a limit owns a
//   range of codes (see limit_history.h), and the code is the first of that range plus the tokens spent.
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
  constexpr uint64_t kHashMask = ~kPlacementMask & ~uint64_t{1};
  const uint64_t rest = placement_hash | 1;   // gives the placement and the kind
  return rest ^ ((rest ^ hash) & kHashMask);  // the bits under the mask come from `hash`, and the others from `rest`
}
// The kind bit is cleared, and the result is never 0, which would mark an empty slot.
constexpr uint64_t throttle_key(uint64_t hash) { return hash < 2 ? 2 : hash & ~uint64_t{1}; }
constexpr bool is_bucket_key(uint64_t key) { return (key & 1) != 0; }

// A CL.THROTTLE key stores the low 63 bits of its instant, so that too is read relative to the present.
constexpr uint64_t throttle_state(uint64_t full_at_ns) { return full_at_ns & (~uint64_t{0} >> 1); }
constexpr uint64_t throttle_debt_ns(uint64_t state, uint64_t now_ns) {
  const uint64_t ahead_ns = throttle_state(state - now_ns);
  return ahead_ns < uint64_t{1} << 62 ? ahead_ns : 0;
}

constexpr uint32_t shard_of(uint64_t key, uint32_t shard_count) {
  return static_cast<uint32_t>(((key >> (64 - kPlacementBits)) * shard_count) >> kPlacementBits);
}

constexpr uint64_t pack_state(uint64_t anchor_ms, uint64_t code) { return anchor_ms << kCodeBits | code; }
constexpr uint64_t code_of(uint64_t state) { return state & (kCodeCount - 1); }
// How long before `now_ms` the anchor lies. This is right only for ages below kAnchorWrapMs, so the refill pass moves
// old anchors forward.
constexpr uint64_t age_ms_of(uint64_t state, uint64_t now_ms) {
  return (now_ms - (state >> kCodeBits)) & (kAnchorWrapMs - 1);
}

}  // namespace sluice
