// Limits of N at once. tables/buckets/counting_entry.h draws their entries.
//
// A hold is one entry, whose key is the hold's id and whose state says when it ends. So a release or a renewal needs
// nothing but the id, and writes that one entry.
//
// Each level that counts the hold points to it from a slot. A level's slots are a row of keys, which starts at the
// level's own key and ends at the first key that has no entry. A slot whose hold has ended is free, and is used again.
// The row says nothing of the limit, so the holds above a limit that was lowered still count.
#pragma once

#include <cstdint>
#include <span>

#include "engine/admission/shard.h"

namespace sluice {

struct HoldCount {
  uint64_t count = 0;
  uint64_t first_ends_in_ms = 0;  // 0 if there is no hold
};
HoldCount count_holds(const Shard& shard, uint64_t level_key);
// How long until `count` of the level's holds have ended, of which it has at least as many.
uint64_t ms_until_holds_end(const Shard& shard, uint64_t level_key, uint64_t count);

// Makes a hold for the task, which counts at these levels. The caller has made sure that they have fewer holds than
// they allow. If the table has no room, nothing counts, and the id is 0.
Hold take_hold(Shard& shard, const Task& task, std::span<const uint64_t> level_keys);

// Each gives Fault::not_held if there is no such hold.
Answer release_hold(Shard& shard, uint64_t id);
Answer renew_hold(Shard& shard, uint64_t id);
void release_holds(Shard& shard, uint64_t level_key);

// For merge.h: the time that a hold has left, and that of the hold to which a slot points. Each is 0 if it has ended.
uint64_t ms_left_of(uint64_t hold_state, uint64_t now_ms);
uint64_t ms_left_in(const BucketTable& table, Slot slot, uint64_t now_ms);

// For has_expired() in expiry.h.
bool has_hold_ended(uint64_t state, uint64_t now_ms, uint64_t gap_ms);
bool is_slot_unneeded(const BucketTable& table, uint64_t slot_key, uint64_t now_ms, uint64_t gap_ms);

}  // namespace sluice
