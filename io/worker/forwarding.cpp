#include "io/worker/forwarding.h"

#include <sys/eventfd.h>

#include <algorithm>

namespace sluice {

Forwarding::Forwarding(uint32_t worker_count)
    : lanes_(worker_count), wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd") {}

// The worker says that it may decide before it looks whether it should. So either it sees a new decider, or the
// cluster thread sees that it is still deciding.
Decider Forwarding::take_up_decider(uint32_t worker) {
  std::atomic<bool>& is_deciding = lanes_[worker].is_deciding;
  if (decider_ == Decider::worker && !is_deciding) is_deciding = true;
  const Decider decider = decider_;
  if (decider == Decider::worker) return is_deciding ? decider : take_up_decider(worker);
  if (is_deciding) is_deciding = false;
  return decider;
}

void Forwarding::push(const ForwardedBatch& batch) {
  Lane& lane = lanes_[batch.worker];
  lane.ring[lane.pushed_count.load(std::memory_order_relaxed) % lane.ring.size()] = batch;
  ++lane.pushed_count;
  if (is_asleep_ && is_asleep_.exchange(false)) wake();
}

bool Forwarding::is_any_worker_deciding() const {
  return std::any_of(lanes_.begin(), lanes_.end(), [](const Lane& lane) { return lane.is_deciding.load(); });
}

std::optional<ForwardedBatch> Forwarding::pop(uint32_t worker) {
  Lane& lane = lanes_[worker];
  if (lane.popped_count == lane.pushed_count) return std::nullopt;
  return lane.ring[lane.popped_count++ % lane.ring.size()];
}

bool Forwarding::begin_sleep() {
  is_asleep_ = true;
  return std::all_of(lanes_.begin(), lanes_.end(),
                     [](const Lane& lane) { return lane.popped_count == lane.pushed_count; });
}

void Forwarding::wake() const { eventfd_write(wake_.get(), 1); }

}  // namespace sluice
