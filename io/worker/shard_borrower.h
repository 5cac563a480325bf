#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "io/worker/worker_group.h"

namespace sluice {

// One worker's use of the shards. It borrows a shard, does the work that others have left there, does its own, and lets
// go. It holds at most one shard, and none between calls, so a worker never sleeps with a shard in hand.
class ShardBorrower {
 public:
  ShardBorrower(WorkerGroup& group, uint32_t worker) : group_(group), worker_(worker) {}

  // Decides `requests[s]` on each shard s whose bit is in `shard_bits`. The request for a shard that stays busy through
  // a short spin is queued there instead, and this worker is woken once that has been decided.
  void decide(std::span<const ShardRequest> requests, uint64_t shard_bits);
  // The same for a server with one worker, whose shard is never busy.
  void decide_alone(std::span<const Check> checks, std::span<Answer> answers, uint64_t now_ns);

  // Does the work that waits at this worker's own shard, or that was signalled as it let go of another.
  // The worker is woken whenever there may be some.
  void do_waiting_work();

  // The refill pass of this worker's own shard. It starts at the next slice that finds the shard idle.
  void start_pass(uint64_t asked_ms) { pass_to_start_ms_ = asked_ms; }
  void do_pass_slice(uint64_t now_ns);
  [[nodiscard]] bool in_pass() const { return in_pass_ || pass_to_start_ms_.has_value(); }
  // True if the shard has been busy at so many slices in a row that its holder has probably lost its core.
  [[nodiscard]] bool pass_is_blocked() const;

  struct Counts {
    uint64_t decided = 0;  // checks that this worker decided, whoever read them
    uint64_t queued = 0;   // its own checks that found their shard busy
  };
  [[nodiscard]] const Counts& counts() const { return counts_; }

 private:
  template <class Work>
  bool try_with_shard(uint32_t index, Work work);
  void serve(SharedShard& shared);
  void follow_rules(Shard& shard);
  void decide_request(Shard& shard, const ShardRequest& request);
  void keep_pass_going(Shard& shard, size_t decided_count, uint64_t now_ns);
  void enqueue(uint32_t index, const ShardRequest& request);

  WorkerGroup& group_;
  const uint32_t worker_;
  uint64_t shards_to_revisit_ = 0;  // a bit for each
  uint64_t workers_to_wake_ = 0;    // once the shard in hand has been released
  std::optional<uint64_t> pass_to_start_ms_;
  bool in_pass_ = false;
  uint64_t missed_slice_count_ = 0;  // in a row
  Counts counts_;
};

}  // namespace sluice
