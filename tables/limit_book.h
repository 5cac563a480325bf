// Entries hold no names, so a reload cannot find the buckets whose limit it changes. Instead every limit that has been
// in force is a tariff with a range of codes, and an entry's code says which tariff it was written under. A changed
// limit is a new tariff whose parent is the old one. When a check meets an entry of an ancestor of its own tariff, it
// replays the changes at the instants they were made. Tariffs are dropped once no entry can still use them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sluice/policy.h"

namespace sluice {

// A full stepped bucket keeps its rhythm for this long.
inline constexpr uint64_t kRhythmPeriods = 5;

struct Terms {
  uint32_t capacity = 0;
  uint32_t refill = 0;
  uint32_t period_ms = 0;
  Refill mode = Refill::stepped;

  bool operator==(const Terms&) const = default;

  // A smooth bucket's anchor moves by whole periods, so it may have spent up to one refill beyond its capacity.
  [[nodiscard]] uint64_t code_count() const { return uint64_t{capacity} + 1 + (mode == Refill::smooth ? refill : 0); }
};

inline constexpr uint64_t kNoTariff = ~uint64_t{0};

// A tariff as it is saved. Its first code is also its name.
struct TariffRecord : Terms {
  uint64_t first_code = 0;
  uint64_t parent_code = kNoTariff;
  uint64_t since_ms = 0;    // when it took over from its parent or, once it has none, last lost a child
  uint64_t dropped_ms = 0;  // when its policy left the configuration; 0 while it is there
};

struct Tariff : TariffRecord {
  static constexpr uint32_t kNone = ~uint32_t{0};

  uint64_t codes = 0;  // code_count(), worked out once
  uint32_t parent = kNone;
  // Where its entries belong now: all to `heir`, if it has one. Otherwise, if it has branched, each to this tariff or
  // to any descendant. Then the pass may assume no more than the slowest of their rates, starting `slack_ms` late.
  uint32_t heir = kNone;
  bool branched = false;
  uint32_t slowest_refill = 0;
  uint32_t slowest_period_ms = 0;
  uint64_t slack_ms = 0;

  // By this age an entry that has spent so much is full, and out of its rhythm, wherever it belongs.
  [[nodiscard]] uint64_t forgotten_at_age_ms(uint64_t spent) const {
    return spent * slowest_period_ms / slowest_refill + slack_ms;
  }
};

// Whom a tariff is for: one level of one policy, and one subscription or, with 0, all the rest.
struct Holder {
  uint64_t level_hash = 0;
  uint64_t subscription_hash = 0;

  auto operator<=>(const Holder&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct Assignment {
  Holder holder;
  uint64_t tariff_code = 0;
};

struct WantedTerms {
  Holder holder;
  Terms terms;
};

// Immutable. It is saved with the buckets, which mean nothing without it.
class LimitBook {
 public:
  // An empty book. The seed is the secret under which all names are hashed.
  explicit LimitBook(uint64_t seed) : seed_(seed) {}
  static LimitBook with_random_seed();
  // A saved book, both lists in the order that their accessors give. Throws std::invalid_argument if it is unsound.
  LimitBook(uint64_t seed, std::span<const TariffRecord> tariffs, std::vector<Assignment> assignments);

  // The book in which `wanted` is in force from `now_ms`. Each level in it has terms for subscription 0. `swept_ms` is
  // when the oldest of the shards' last complete passes began. Throws std::invalid_argument if the codes run out.
  [[nodiscard]] LimitBook revised(std::vector<WantedTerms> wanted, uint64_t now_ms, uint64_t swept_ms) const;

  // Null if no tariff owns the code.
  [[nodiscard]] const Tariff* tariff_of(uint64_t code) const;

  [[nodiscard]] uint64_t seed() const { return seed_; }
  [[nodiscard]] uint64_t changed_ms() const { return changed_ms_; }                       // the latest `since_ms`
  [[nodiscard]] std::span<const Tariff> tariffs() const { return tariffs_; }              // by first code
  [[nodiscard]] std::span<const Assignment> assignments() const { return assignments_; }  // by holder
  [[nodiscard]] std::span<const Assignment> assignments_of(uint64_t level_hash) const;

 private:
  [[nodiscard]] uint32_t index_of(uint64_t first_code) const;
  void trace_families();

  uint64_t seed_;
  uint64_t changed_ms_ = 0;
  std::vector<Tariff> tariffs_;
  std::vector<Assignment> assignments_;
};

}  // namespace sluice
