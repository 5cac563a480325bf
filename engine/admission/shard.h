#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/admission/bucket.h"
#include "engine/admission/task.h"
#include "engine/admission/verdict_counts.h"
#include "tables/bucket_table.h"
#include "tables/policy_table.h"

namespace sluice {

// The buckets of some subscriptions, and the decisions on them. One thread owns a shard, so nothing here locks, and
// nothing allocates after the constructor. The table's memory and the policies outlive it, or their replacement.
//
// A `now_ns` earlier than one seen before counts as that one.
class Shard {
 public:
  Shard(BucketTable table, const PolicyTable& policies);

  // Decides in order; `answers` is as long as the questions. Tasks were made with the policies in force.
  void decide(std::span<const Check> checks, std::span<Answer> answers, uint64_t now_ns);
  void decide(std::span<const Task> tasks, std::span<Answer> answers, uint64_t now_ns);

  // Every call that takes the time does this first. After a gap of days it runs a whole pass.
  void advance_clock(uint64_t now_ns);

  // Switches to policies whose book is a revision of the present one.
  void adopt(const PolicyTable& policies);

  // The refill pass retires forgotten buckets and keeps anchors from wrapping; no verdict depends on when it runs.
  // `asked_ms` is no later than now. start_pass does nothing during a pass; continue_pass says whether more is left.
  void start_pass(uint64_t asked_ms);
  bool continue_pass(size_t line_count, uint64_t now_ns);
  void run_pass(uint64_t now_ns);
  [[nodiscard]] bool in_pass() const { return pass_line_ < table_.lines().size(); }
  [[nodiscard]] uint64_t pass_count() const { return pass_count_; }

  // How far an entry of this shard has refilled, as of the shard's clock. See sluice::tend.
  Fullness tend(Slot slot, uint64_t gap_ms = 0) const;

  [[nodiscard]] const BucketTable& table() const { return table_; }
  [[nodiscard]] const VerdictCounts& counts_of(const PolicyEntry& policy) const { return counts_[policy.index]; }
  [[nodiscard]] const VerdictCounts& throttle_counts() const { return throttle_counts_; }
  [[nodiscard]] VerdictCounts total_counts() const;

 private:
  struct Level;

  void sweep(std::span<Line> lines, uint64_t gap_ms);

  void decide_block(std::span<const Task> tasks, Answer* answers);
  void decide_one(const Task& task, Answer& answer);
  void decide_buckets(const Task& task, const Plan& plan, Answer& answer);
  [[nodiscard]] Level read_level(uint64_t key, const Tariff* tariff) const;
  void write_level(const Level& level) const;
  void charge(const Task& task, Level& resource, Level& subscription, Answer& answer);
  bool create_missing(Level& resource, Level& subscription);
  void throttle(const Task& task, Answer& answer);
  Slot insert(uint64_t key, uint64_t state, uint64_t spared_key);

  BucketTable table_;
  const PolicyTable* policies_;
  uint64_t now_ms_;
  uint64_t adopted_ms_;  // no entry was written under an older book after this
  size_t pass_line_;
  uint64_t pass_asked_ms_ = 0;
  uint64_t pass_count_ = 0;
  std::vector<VerdictCounts> counts_;  // by policy
  std::vector<VerdictCounts> spare_counts_;
  VerdictCounts throttle_counts_;
  VerdictCounts former_counts_;  // of policies that have gone
};

}  // namespace sluice
