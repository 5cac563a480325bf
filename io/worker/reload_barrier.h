#pragma once

#include <atomic>
#include <cassert>
#include <cstdint>

#include "engine/admission/shard.h"
#include "tables/rules.h"

namespace sluice {

// Switches all the workers and shards to new rules at one point.
//
// A task points into the rules that it was made with, so the rules can change only when no batch is pending anywhere.
// Once a reload has begun, each worker stops starting batches, and reports that it is drained when its own have been
// answered. The last report puts the new rules in force. Then every worker and every shard reports that it has
// switched, and after that nothing points into the old rules.
class alignas(64) ReloadBarrier {
 public:
  ReloadBarrier(uint32_t worker_count, const Rules& rules)
      : worker_count_(worker_count), latest_(&rules), in_force_(&rules) {}

  // For the control thread, which then wakes every worker. It keeps the old rules alive until is_done().
  void begin(const Rules& rules) {
    assert(is_done() && &rules != in_force_);
    unswitched_count_ = 2 * worker_count_;  // there is a shard for each worker
    undrained_count_ = worker_count_;
    latest_ = &rules;
  }
  [[nodiscard]] bool is_done() const { return unswitched_count_ == 0; }
  void await() const {
    while (const uint32_t count = unswitched_count_) unswitched_count_.wait(count);
  }

  // These two differ only while the workers drain.
  [[nodiscard]] const Rules& latest() const { return *latest_; }
  [[nodiscard]] const Rules& in_force() const { return *in_force_; }

  // Returns true to the last worker to report, which then wakes the others.
  [[nodiscard]] bool report_drained() {
    const uint32_t before = undrained_count_--;
    assert(before > 0);
    if (before == 1) in_force_ = latest_.load();
    return before == 1;
  }
  void report_switched() {
    const uint32_t before = unswitched_count_--;
    assert(before > 0);
    if (before == 1) unswitched_count_.notify_one();
  }
  // For the shard's holder, which has read in_force() since it borrowed the shard.
  void switch_shard(Shard& shard, const Rules& rules) {
    if (&shard.policies() == &rules.policies) return;
    shard.adopt(rules.policies);
    report_switched();
  }

 private:
  const uint32_t worker_count_;
  std::atomic<const Rules*> latest_;
  std::atomic<const Rules*> in_force_;
  std::atomic<uint32_t> undrained_count_ = 0;
  std::atomic<uint32_t> unswitched_count_ = 0;
};

}  // namespace sluice
