#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "sluice/policy.h"

namespace sluice {

class PolicyTable;

// A subscription's settings as the decision path reads them: the hash of its plan's name, with flags in the low bits.
struct Tenant {
  static constexpr uint64_t kBlocked = 1;
  static constexpr uint64_t kExempt = 2;
  static constexpr uint64_t kAsSpelt = 4;    // it applies under policies that tell letter case apart
  static constexpr uint64_t kInAnyCase = 8;  // and under those that ignore it

  uint64_t word = 0;

  [[nodiscard]] uint64_t plan_hash() const { return word & ~uint64_t{15}; }
  [[nodiscard]] bool is_blocked() const { return (word & kBlocked) != 0; }
  [[nodiscard]] bool is_exempt() const { return (word & kExempt) != 0; }
};

// The settings of the subscriptions that have any, by the hashes of their names. One thread changes it while any number
// read it, and no reader ever waits: a change is one atomic write, and a larger array is filled before it is shown.
class TenantTable {
 public:
  // Any thread may call these.

  [[nodiscard]] bool empty() const { return in_use_.load(std::memory_order_acquire) == nullptr; }
  // The table must not be empty.
  void prefetch(uint64_t subscription_hash) const {
    const Slots& slots = *in_use_.load(std::memory_order_acquire);
    __builtin_prefetch(&slots[home_of(slots, subscription_hash)]);
  }
  // `ignore_case` is the policy's, by which the hash was made.
  [[nodiscard]] Tenant find(uint64_t subscription_hash, bool ignore_case) const {
    const Slots* const slots = in_use_.load(std::memory_order_acquire);
    if (slots == nullptr) return {};
    const uint64_t word = word_of(*slots, subscription_hash);
    return {(word & (ignore_case ? Tenant::kInAnyCase : Tenant::kAsSpelt)) != 0 ? word : 0};
  }

  // The rest is for the one thread that changes it.

  // Default settings forget the name. Names have at most kMaxNameBytes, and any table with the same seed will do for
  // `policies`. If names differ only in case, a policy that ignores case goes by the one in lower case, or else by the
  // one that was last set or forgotten.
  void set(const PolicyTable& policies, std::string_view name, const TenantSettings& settings);
  // Makes room, so that this many calls of set() neither allocate nor take long.
  void reserve(size_t set_count);
  // All the settings as hashes and words, in turn, for a table under the same seed to take in.
  [[nodiscard]] std::vector<uint64_t> as_words() const;
  void add_words(std::span<const uint64_t> words);
  // Takes the other's settings in place of its own, at one stroke. Nobody may be reading the other.
  void replace_with(TenantTable& other);
  // Growing or replacing leaves the old array to the readers that may be in it. Free it once each has been seen
  // outside find().
  [[nodiscard]] bool has_replaced_memory() const { return arrays_.size() > 1; }
  void free_replaced_memory();

 private:
  // A hash stays in its slot for as long as the array is used. A word of 0 stands for no settings.
  struct Slot {
    std::atomic<uint64_t> hash = 0;
    std::atomic<uint64_t> word = 0;
  };
  using Slots = std::vector<Slot>;

  // What is stored for a hash. It is never 0, which marks an empty slot.
  static uint64_t stored(uint64_t hash) { return hash | 1; }
  static size_t home_of(const Slots& slots, uint64_t hash) {
    return static_cast<size_t>((__uint128_t{stored(hash)} * slots.size()) >> 64);
  }
  static uint64_t word_of(const Slots& slots, uint64_t hash) {
    for (size_t at = home_of(slots, hash);; at = at + 1 == slots.size() ? 0 : at + 1) {
      const uint64_t found = slots[at].hash.load(std::memory_order_acquire);
      if (found == stored(hash)) return slots[at].word.load(std::memory_order_acquire);
      if (found == 0) return 0;
    }
  }
  void store(Slots& slots, uint64_t hash, uint64_t word);

  std::atomic<const Slots*> in_use_ = nullptr;
  std::vector<std::unique_ptr<Slots>> arrays_;  // the last is in use
  size_t hash_count_ = 0;                       // in that one
};

}  // namespace sluice
