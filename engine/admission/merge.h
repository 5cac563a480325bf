#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "engine/admission/shard.h"

namespace sluice {

// Takes in the entries of a table that has been decided on apart from ours, as across a split network, under the same
// seed. Of two entries with one key, the one that shows the greater usage stays. Nothing is added up, so merging the
// same entry twice does no harm.
class Merger {
 public:
  // Both histories outlive it. `our_history` is that of the shards, and `their_now_ns` the other table's clock.
  Merger(const LimitHistory& their_history, uint64_t their_now_ns, const LimitHistory& our_history);

  // The shard's clock must be at the present. An entry that finds no room is lost.
  void merge(Shard& shard, uint64_t key, uint64_t their_state) const;

 private:
  // Each returns the state to write, or nothing if ours stays.
  [[nodiscard]] std::optional<uint64_t> greater_bucket(const Shard& shard, Slot ours, uint64_t theirs) const;
  [[nodiscard]] std::optional<uint64_t> greater_debt(const Shard& shard, Slot ours, uint64_t theirs) const;
  [[nodiscard]] VersionedBucket under_our_limits(VersionedBucket theirs, uint64_t now_ms) const;

  const LimitHistory& theirs_;
  const uint64_t their_now_ns_;
  const LimitHistory& ours_;
  const std::vector<const LimitVersion*> our_versions_;  // by the index of theirs
};

}  // namespace sluice
