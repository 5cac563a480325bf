#include "engine/admission/holds.h"

#include <algorithm>
#include <array>
#include <cassert>

namespace sluice {
namespace {

constexpr unsigned kEndBits = 30;
constexpr uint64_t kLengthUnitMs = 10;
static_assert(kMaxHoldMs / kLengthUnitMs < uint64_t{1} << (kPayloadBits - kEndBits));
static_assert(kMaxHoldMs + kLongestGapMs < uint64_t{1} << kEndBits, "a pass must erase a hold before its end wraps");

// The pass shortens a row from its end, by at least this many free slots. The bound keeps its work on one entry small.
constexpr size_t kSlotsToLookAhead = 32;

constexpr uint64_t kOddNumber = 0x9E37'79B9'7F4A'7C15;

uint64_t with_placement_of(uint64_t key, uint64_t other_bits) {
  return (key & kPlacementMask) | (other_bits & ~kPlacementMask);
}

// The step keeps the placement and the kind, and spreads a row over the table.
uint64_t next_slot_key(uint64_t key) { return with_placement_of(key, key + (kOddNumber << kCountingKindBits)); }

// Every step here can be undone, so different serial numbers give different ids. They look random, which spreads them
// over the table, and keeps a mistyped id from naming another hold.
uint64_t new_id(Shard& shard, uint64_t level_key) {
  constexpr unsigned kBits = kPayloadBits - kCountingKindBits;
  uint64_t bits = shard.next_serial() + hash_bytes("holds", shard.policies().history().seed());
  for (int round = 0; round < 2; ++round) {
    bits = low_bits(bits * kOddNumber, kBits);
    bits ^= bits >> (kBits / 2);
  }
  return counting_key(with_placement_of(level_key, bits << kCountingKindBits), CountingKind::hold);
}

uint64_t hold_state(uint32_t tag, uint64_t length_ms, uint64_t now_ms) {
  return counting_state(tag, length_ms / kLengthUnitMs << kEndBits | low_bits(now_ms + length_ms, kEndBits));
}

// An id comes from a client, so it may be the key of any entry.
Slot find_hold(const BucketTable& table, uint64_t id) {
  if (id != counting_key(id, CountingKind::hold)) return {};
  const Slot slot = table.find(id);
  return slot && is_counting_state(slot.state()) ? slot : Slot{};
}

uint64_t id_in(Slot slot) { return with_placement_of(slot.key(), slot.state()); }

// Calls `visit` with each slot of the level that is in use, and the time that its hold has left.
template <class Visit>
void for_each_hold(const Shard& shard, uint64_t level_key, Visit visit) {
  uint64_t key = level_key;
  for (uint32_t count = 0; count < kMaxConcurrent; ++count, key = next_slot_key(key)) {
    const Slot slot = shard.table().find(key);
    if (!slot) return;
    if (const uint64_t left_ms = ms_left_in(shard.table(), slot, shard.now_ms())) visit(slot, left_ms);
  }
}

// Points the level's first free slot at the hold. An insert cannot drop the slots before it, which are all in use.
bool take_slot(Shard& shard, uint64_t level_key, uint32_t tag, uint64_t id) {
  const uint64_t state = counting_state(tag, payload_of(id));
  for (uint64_t key = level_key;; key = next_slot_key(key)) {
    const Slot slot = shard.table().find(key);
    if (!slot) return static_cast<bool>(shard.insert_entry(key, state, TableShares::account_of_tag(tag), {}));
    if (ms_left_in(shard.table(), slot, shard.now_ms()) > 0) continue;
    shard.store_counting_entry(slot.state(), state);
    return true;
  }
}

Slot find_live_hold(const Shard& shard, uint64_t id) {
  const Slot hold = find_hold(shard.table(), id);
  return hold && ms_left_of(hold.state(), shard.now_ms()) > 0 ? hold : Slot{};
}

constexpr Answer kNotHeld{.verdict = Verdict::error, .fault = Fault::not_held};

}  // namespace

uint64_t ms_left_of(uint64_t hold_state, uint64_t now_ms) {
  const uint64_t left_ms = low_bits(hold_state - now_ms, kEndBits);
  return left_ms <= kMaxHoldMs ? left_ms : 0;
}

uint64_t ms_left_in(const BucketTable& table, Slot slot, uint64_t now_ms) {
  const Slot hold = find_hold(table, id_in(slot));
  return hold ? ms_left_of(hold.state(), now_ms) : 0;
}

HoldCount count_holds(const Shard& shard, uint64_t level_key) {
  HoldCount holds;
  for_each_hold(shard, level_key, [&](Slot, uint64_t left_ms) {
    if (holds.count++ == 0 || left_ms < holds.first_ends_in_ms) holds.first_ends_in_ms = left_ms;
  });
  return holds;
}

uint64_t ms_until_holds_end(const Shard& shard, uint64_t level_key, uint64_t count) {
  std::array<uint32_t, kMaxConcurrent> times_left_ms;
  auto end = times_left_ms.begin();
  for_each_hold(shard, level_key, [&](Slot, uint64_t left_ms) { *end++ = left_ms; });
  const auto last_to_end = times_left_ms.begin() + (count - 1);
  assert(count > 0 && last_to_end < end);
  std::nth_element(times_left_ms.begin(), last_to_end, end);
  return *last_to_end;
}

Hold take_hold(Shard& shard, const Task& task, std::span<const uint64_t> level_keys) {
  const uint32_t tag = task.policy->tag;
  const uint64_t length_ms = divide_up(task.policy->hold_ms, kLengthUnitMs) * kLengthUnitMs;
  uint64_t id = new_id(shard, task.subscription_key);
  while (shard.table().find(id)) id = new_id(shard, task.subscription_key);
  if (!shard.insert_entry(id, hold_state(tag, length_ms, shard.now_ms()), TableShares::account_of_tag(tag), {}))
    return {};
  for (const uint64_t level_key : level_keys) {
    if (take_slot(shard, level_key, tag, id)) continue;
    release_hold(shard, id);
    return {};
  }
  return {id, length_ms};
}

Answer release_hold(Shard& shard, uint64_t id) {
  const Slot hold = find_live_hold(shard, id);
  if (!hold) return kNotHeld;
  shard.erase_entry(hold);
  return {};
}

Answer renew_hold(Shard& shard, uint64_t id) {
  const Slot hold = find_live_hold(shard, id);
  if (!hold) return kNotHeld;
  const uint64_t length_ms = (payload_of(hold.state()) >> kEndBits) * kLengthUnitMs;
  shard.store_entry(hold.state(), hold_state(tag_of(hold.state()), length_ms, shard.now_ms()));
  return {.hold = {id, length_ms}};
}

void release_holds(Shard& shard, uint64_t level_key) {
  for_each_hold(shard, level_key, [&](Slot slot, uint64_t) { release_hold(shard, id_in(slot)); });
}

bool has_hold_ended(uint64_t state, uint64_t now_ms, uint64_t gap_ms) {
  return ms_left_of(state, now_ms - gap_ms) <= gap_ms;
}

// Erasing a slot ends its row there, so it must wait until all later ones are free too.
bool is_slot_unneeded(const BucketTable& table, uint64_t slot_key, uint64_t now_ms, uint64_t gap_ms) {
  for (size_t count = 0; count <= kSlotsToLookAhead; ++count, slot_key = next_slot_key(slot_key)) {
    const Slot slot = table.find(slot_key);
    if (!slot) return true;
    if (ms_left_in(table, slot, now_ms - gap_ms) > gap_ms) return false;
  }
  return false;
}

}  // namespace sluice
