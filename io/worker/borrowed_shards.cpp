#include "io/worker/borrowed_shards.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "io/worker/borrowing.h"

namespace sluice {
namespace {

// Long enough for a holder that is running to finish its largest batch. One that takes longer has lost its core.
constexpr unsigned kMaxSpinsForOneShard = 8 * kMaxSpins;
constexpr std::chrono::microseconds kPauseForHolder{50};

}  // namespace

BorrowedShards::BorrowedShards(WorkerGroup& group, uint64_t shard_bits) : group_(group) {
  while (!try_to_borrow(shard_bits)) {
    let_go();
    std::this_thread::sleep_for(kPauseForHolder);
  }
  rules_ = &group.reload.in_force();
  for_each_bit(shard_bits, [&](uint32_t index) {
    shards_[index] = &group.shard(index).shard();
    shards_[index]->calendar().set_offset_ms(group.calendar_offset_ms.load(std::memory_order_relaxed));
    group.reload.switch_shard(*shards_[index], *rules_);
  });
}

// It passes over reservations, because the worker that has made one may be waiting for a shard that is held here.
bool BorrowedShards::try_to_borrow(uint64_t shard_bits) {
  while (held_bits_ != shard_bits) {
    const uint32_t index = std::countr_zero(shard_bits ^ held_bits_);
    for (unsigned spins = 0; !group_.shard(index).try_borrow_reserved(); ++spins) {
      if (spins == kMaxSpinsForOneShard) return false;
      pause_in_spin();
    }
    held_bits_ |= bit(index);
  }
  return true;
}

void BorrowedShards::let_go() {
  uint64_t workers_to_wake = 0;
  for_each_bit(std::exchange(held_bits_, 0), [&](uint32_t index) {
    SharedShard& shared = group_.shard(index);
    if (shared.release()) workers_to_wake |= bit(index) | shared.take_waiters();
  });
  for_each_bit(workers_to_wake, [&](uint32_t worker) { group_.wakeup(worker).wake(); });
}

uint64_t BorrowedShards::advance_clocks(uint64_t now_ns) const {
  for_each_bit(held_bits_,
               [&](uint32_t index) { now_ns = std::max(now_ns, shards_[index]->table().header().clock_ns); });
  for_each_bit(held_bits_, [&](uint32_t index) { shards_[index]->advance_clock(now_ns); });
  return now_ns;
}

}  // namespace sluice
