#pragma once

#include <array>
#include <cstdint>

#include "engine/admission/group.h"
#include "io/worker/worker_group.h"

namespace sluice {

// Some shards of a cluster's node, held for as long as this lives by a thread that is no worker. Unlike a worker, it
// waits until it has them all, and leaves the work that is queued there to the shards' owners.
class BorrowedShards {
 public:
  BorrowedShards(WorkerGroup& group, uint64_t shard_bits);
  // All of them.
  explicit BorrowedShards(WorkerGroup& group) : BorrowedShards(group, ~uint64_t{0} >> (64 - group.size())) {}
  BorrowedShards(const BorrowedShards&) = delete;
  BorrowedShards& operator=(const BorrowedShards&) = delete;
  ~BorrowedShards() { let_go(); }

  // By number. Those that were not asked for are null.
  [[nodiscard]] HeldShards all() const { return {shards_.data(), group_.size()}; }
  [[nodiscard]] Shard& of_key(uint64_t key) const { return *shards_[shard_of(key, group_.size())]; }
  // Those that the shards have, which last for as long as they are held.
  [[nodiscard]] const Rules& rules() const { return *rules_; }
  // Moves all their clocks to one instant, which is `now_ns` unless one is past that, and returns it.
  uint64_t advance_clocks(uint64_t now_ns) const;  // NOLINT(modernize-use-nodiscard)

 private:
  [[nodiscard]] bool try_to_borrow(uint64_t shard_bits);
  void let_go();

  WorkerGroup& group_;
  uint64_t held_bits_ = 0;
  std::array<Shard*, kMaxWorkers> shards_ = {};
  const Rules* rules_;
};

}  // namespace sluice
