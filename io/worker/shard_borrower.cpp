#include "io/worker/shard_borrower.h"

#include <cassert>
#include <utility>

#include "io/worker/borrowing.h"

namespace sluice {
namespace {

// A slice delays the next request by about a microsecond.
constexpr size_t kSliceLines = 16;
// Every holder adds a line of the pass for this many checks. Otherwise the pass of a busy shard would fall behind.
constexpr size_t kChecksPerPassLine = 8;
constexpr uint64_t kMaxMissedSlices = 16;

}  // namespace

// The waiting work comes first. That keeps a connection's checks in order when earlier ones had to be queued.
template <class Work>
bool ShardBorrower::try_with_shard(uint32_t index, Work work) {
  SharedShard& shared = group_.shard(index);
  if (!shared.try_borrow()) return false;
  serve(shared);
  work(shared.shard());
  let_go(index);
  wake_workers();
  return true;
}

void ShardBorrower::let_go(uint32_t index) {
  SharedShard& shared = group_.shard(index);
  serve(shared);
  // Serving again and again for as long as work comes would starve this worker's own clients. So it has a turn first.
  // The waiters cannot be left until then, because one of them may have reserved the shard.
  if (shared.release()) {
    shards_to_revisit_ |= bit(index);
    workers_to_wake_ |= bit(worker_) | shared.take_waiters();
  }
}

// A thread that is woken may take this core, so that waits until no shard is held.
void ShardBorrower::wake_workers() {
  for_each_bit(std::exchange(workers_to_wake_, 0), [&](uint32_t worker) { group_.wakeup(worker).wake(); });
}

void ShardBorrower::serve(SharedShard& shared) {
  const bool has_work = shared.take_work_signal();
  Shard& shard = shared.shard();
  shard.calendar().set_offset_ms(group_.calendar_offset_ms.load(std::memory_order_relaxed));
  follow_rules(shard);
  // A sender can queue more as fast as this decides. But those come with a new signal, so it may stop at this many.
  for (uint32_t sender = 0; has_work && sender < group_.size(); ++sender) {
    for (size_t count = 0; count < kMaxPendingBatches; ++count) {
      const ShardRequest* const request = shared.dequeue(sender);
      if (request == nullptr) break;
      follow_rules(shard);  // a reload may have ended, and the sender switched, since the call above
      decide_request(shard, *request);
      [[maybe_unused]] const uint32_t queued_count = request->queued_count->fetch_sub(1);
      assert(queued_count > 0);
      workers_to_wake_ |= bit(sender);
    }
  }
  if (has_work) {
    shared.control_call.run_if_posted(shard);
    workers_to_wake_ |= shared.take_waiters();
  }
  if (group_.scheduler_hooks != nullptr) [[unlikely]]
    group_.scheduler_hooks->while_holding(worker_);
}

void ShardBorrower::follow_rules(Shard& shard) { group_.reload.switch_shard(shard, group_.reload.in_force()); }

// The time is the sender's. The holder's may be older, and a client that has waited as long as it was told to must not
// be judged early.
void ShardBorrower::decide_request(Shard& shard, const ShardRequest& request) {
  assert(!request.indexes.empty() && &shard.policies() == &group_.reload.in_force().policies);
  shard.decide(request.tasks, request.answers, request.indexes, request.now_ns);
  counts_.decided += request.indexes.size();
  keep_pass_going(shard, request.indexes.size(), request.now_ns);
}

void ShardBorrower::keep_pass_going(Shard& shard, size_t decided_count, uint64_t now_ns) {
  if (shard.in_pass()) shard.continue_pass(decided_count / kChecksPerPassLine, now_ns);
}

void ShardBorrower::decide(std::span<const ShardRequest> requests, uint64_t shard_bits) {
  uint64_t refused_bits = 0;
  if (group_.scheduler_hooks != nullptr) [[unlikely]] {
    for_each_bit(shard_bits, [&](uint32_t index) {
      if (!group_.scheduler_hooks->allows_borrow()) refused_bits |= bit(index);
    });
  }
  const auto try_to_decide = [&](uint32_t index) {
    if (try_with_shard(index, [&](Shard& shard) { decide_request(shard, requests[index]); })) shard_bits ^= bit(index);
  };
  // A busy shard is passed over and tried again. Each worker starts with its own, so that they seldom meet.
  const uint64_t before_own = bit(worker_) - 1;
  for (unsigned spins = 0; spins < kMaxSpins; ++spins) {
    const uint64_t to_try = shard_bits & ~refused_bits;
    for_each_bit(to_try & ~before_own, try_to_decide);
    for_each_bit(to_try & before_own, try_to_decide);
    if (shard_bits == refused_bits) break;
    pause_in_spin();
  }
  for_each_bit(shard_bits, [&](uint32_t index) { enqueue(index, requests[index]); });
}

void ShardBorrower::enqueue(uint32_t index, const ShardRequest& request) {
  ++*request.queued_count;
  counts_.queued += request.indexes.size();
  group_.shard(index).enqueue(worker_, request);
  group_.shard(index).signal_work();
  try_with_shard(index, [](Shard&) {});  // the holder may have let go just before the signal
}

void ShardBorrower::decide_alone(std::span<const Check> checks, std::span<Answer> answers, uint64_t now_ns) {
  [[maybe_unused]] const bool was_idle = try_with_shard(worker_, [&](Shard& shard) {
    shard.decide(checks, answers, now_ns);
    keep_pass_going(shard, checks.size(), now_ns);
  });
  assert(was_idle && group_.size() == 1);
  counts_.decided += checks.size();
}

// If a shard is busy, its present holder, or the worker that has reserved it, has taken the responsibility over.
void ShardBorrower::do_waiting_work() {
  for_each_bit(std::exchange(shards_to_revisit_, 0) | bit(worker_), [&](uint32_t index) {
    if (group_.shard(index).has_work()) try_with_shard(index, [](Shard&) {});
  });
}

void ShardBorrower::do_pass_slice(uint64_t now_ns) {
  const bool was_idle = try_with_shard(worker_, [&](Shard& shard) {
    if (pass_to_start_ms_) shard.start_pass(*pass_to_start_ms_);
    pass_to_start_ms_.reset();
    in_pass_ = shard.continue_pass(kSliceLines, now_ns);
  });
  missed_slice_count_ = was_idle ? 0 : missed_slice_count_ + 1;
}

bool ShardBorrower::pass_is_blocked() const { return missed_slice_count_ >= kMaxMissedSlices; }

}  // namespace sluice
