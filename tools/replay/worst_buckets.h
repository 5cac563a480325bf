// Which buckets of a replay gave the most trouble, and when.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tools/replay/totals.h"

namespace sluice {

// A stretch of time in which a bucket kept refusing.
struct DrySpell {
  int64_t first_ns;
  int64_t last_ns;
  uint64_t refused;

  [[nodiscard]] int64_t length_ns() const { return last_ns - first_ns; }
};

// The spells of these sorted refusals. One ends where none comes for longer than `gap_ns`.
std::vector<DrySpell> spells_of(std::span<const int64_t> refusals_ns, int64_t gap_ns);

struct WorstBucket {
  uint32_t number;  // in Replay::buckets()
  std::vector<int64_t> refusals_ns = {};
  std::vector<DrySpell> spells = {};

  [[nodiscard]] int64_t dry_ns() const;        // all its spells together
  [[nodiscard]] DrySpell worst_spell() const;  // the one with the most refusals; it must have one
};

// By turns, the bucket with the most refusals and the one that refused for longest, so that neither short bursts nor
// long squeezes crowd the others out. If nothing was refused, those that came closest.
std::vector<WorstBucket> worst_buckets(const Replay& replay, const Totals& totals);

}  // namespace sluice
