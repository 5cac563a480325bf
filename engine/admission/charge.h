// The one way to charge buckets: read them, judge them all, make room for the new ones, then write all or none.
// These are templates so that, for the one or two buckets of a check, the loops unroll and the values stay in
// registers.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "engine/admission/shard.h"

namespace sluice {

// One bucket's part in a charge. It is valid while the caller holds the shard and nothing else is decided there.
struct BucketCharge {
  // Reads the bucket. `its_state` is what Shard::find_entry gave for the key.
  BucketCharge(Shard& its_shard, uint64_t its_key, uint64_t* its_state, const Timeline& its_limit, uint64_t its_cost)
      : shard(&its_shard),
        key(its_key),
        limit(&its_limit),
        cost(its_cost),
        needed(its_cost),
        state(its_state),
        now_ms(shard->now_ms()),
        balance(state != nullptr ? shard->balance_of_entry(*state, its_limit) : Balance{}) {}
  BucketCharge() = default;

  [[nodiscard]] uint64_t tokens() const { return limit->capacity - balance.owed; }
  [[nodiscard]] bool can_pay() const { return needed <= tokens(); }
  [[nodiscard]] bool can_ever_pay() const { return needed <= limit->capacity; }
  // For a bucket that cannot pay now, but can later.
  [[nodiscard]] uint64_t ms_until_it_can_pay() const { return ms_to_gain(*limit, balance, needed - tokens()); }

  // The entry's state that stands for `balance`.
  [[nodiscard]] uint64_t packed_state() const { return pack_bucket(*limit, balance, now_ms); }
  void store() const { shard->store_entry(*state, packed_state()); }

  Shard* shard;
  uint64_t key;
  const LimitVersion* limit;
  uint64_t cost;
  uint64_t needed;  // the tokens that it must hold: the cost, plus any reserve that is to stay unspent
  uint64_t* state;  // in the table; null if the bucket has no entry, and so is full
  uint64_t now_ms;
  Balance balance;
};

enum class ChargeResult : uint8_t {
  charged,
  refused,                // a bucket cannot pay; nothing was charged
  no_room,                // a new bucket does not fit its table; nothing was charged
  charged_existing_only,  // the same under OnFull::admit: the buckets that have entries were charged
};

// Gives an entry to every bucket that lacks one. If one does not fit it gives none, and returns false.
bool create_missing(std::span<BucketCharge> buckets);

// Passing the caller's array to a function that is not inlined would keep it out of registers on every path. So this
// rare path works on a copy.
template <size_t kCount>
bool create_missing(std::array<BucketCharge, kCount>& buckets) {
  std::array<BucketCharge, kCount> copy = buckets;
  const bool all_fit = create_missing(std::span<BucketCharge>(copy));
#pragma GCC unroll 2
  for (size_t at = 0; at < kCount; ++at) buckets[at].state = copy[at].state;
  return all_fit;
}

// Charges every bucket or none. `buckets` is a std::array or a std::span of BucketCharge. They may lie on different
// shards. No bucket may appear twice, so the caller adds up the costs of a repeated one.
template <class Buckets>
ChargeResult charge_all(Buckets& buckets, OnFull on_full) {
  const size_t count = buckets.size();
  bool all_exist = true;
#pragma GCC unroll 2
  for (size_t at = 0; at < count; ++at) {
    if (!buckets[at].can_pay()) [[unlikely]]
      return ChargeResult::refused;
    all_exist &= buckets[at].state != nullptr;
  }
  ChargeResult result = ChargeResult::charged;
  if (!all_exist && !create_missing(buckets)) [[unlikely]] {
    if (on_full == OnFull::deny) return ChargeResult::no_room;
    result = ChargeResult::charged_existing_only;
  }
#pragma GCC unroll 2
  for (size_t at = 0; at < count; ++at) {
    if (buckets[at].state == nullptr) [[unlikely]]
      continue;
    spend(buckets[at].balance, buckets[at].cost);
    buckets[at].store();
  }
  return result;
}

// Gives the cost back, up to what the bucket lacks. So a refund never needs a new entry.
inline void refund(BucketCharge& bucket) {
  const uint64_t returned = std::min(bucket.cost, bucket.balance.owed);
  if (returned == 0) return;
  bucket.balance.spent -= returned;
  bucket.balance.owed -= returned;
  bucket.store();
}

}  // namespace sluice
