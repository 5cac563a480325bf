#include "io/worker/forwarding.h"

#include <sys/eventfd.h>

#include <algorithm>

namespace sluice {

Forwarding::Forwarding(uint32_t worker_count)
    : queues_(worker_count), wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd") {}

// The worker says that it may decide before it looks whether it should. So either it sees a new decider, or the
// cluster thread sees that it is still deciding.
Decider Forwarding::take_up_decider(uint32_t worker) {
  std::atomic<bool>& is_deciding = queues_[worker].is_deciding;
  if (decider_ == Decider::worker && !is_deciding) is_deciding = true;
  const Decider decider = decider_;
  if (decider == Decider::worker) return is_deciding ? decider : take_up_decider(worker);
  if (is_deciding) is_deciding = false;
  return decider;
}

void Forwarding::push(const ForwardedBatch& batch) {
  WorkerQueue& queue = queues_[batch.worker];
  queue.ring[queue.pushed_count.load(std::memory_order_relaxed) % queue.ring.size()] = batch;
  ++queue.pushed_count;
  if (is_asleep_ && is_asleep_.exchange(false)) wake();
}

bool Forwarding::is_any_worker_deciding() const {
  return std::any_of(queues_.begin(), queues_.end(), [](const WorkerQueue& queue) { return queue.is_deciding.load(); });
}

std::optional<ForwardedBatch> Forwarding::pop(uint32_t worker) {
  WorkerQueue& queue = queues_[worker];
  if (queue.popped_count == queue.pushed_count) return std::nullopt;
  return queue.ring[queue.popped_count++ % queue.ring.size()];
}

bool Forwarding::begin_sleep() {
  is_asleep_ = true;
  return std::all_of(queues_.begin(), queues_.end(),
                     [](const WorkerQueue& queue) { return queue.popped_count == queue.pushed_count; });
}

void Forwarding::wake() const { eventfd_write(wake_.get(), 1); }

}  // namespace sluice
