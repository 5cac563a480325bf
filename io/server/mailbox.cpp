#include "io/server/mailbox.h"

#include <concurrentqueue/concurrentqueue.h>

#include <cstdlib>

namespace sluice {

// A lane holds at most the sender's parcels and the owner's returning ones. The queue reuses whole blocks, hence two.
struct Mailbox::Lane {
  using Queue = moodycamel::ConcurrentQueue<Parcel*>;
  static_assert(2 * kMaxFlights <= Queue::BLOCK_SIZE);

  Queue queue{2 * Queue::BLOCK_SIZE};
  moodycamel::ProducerToken sender{queue};
};

Mailbox::Mailbox(uint32_t worker_count) {
  for (uint32_t from = 0; from < worker_count; ++from) lanes_.push_back(std::make_unique<Lane>());
}

Mailbox::~Mailbox() = default;

void Mailbox::post(uint32_t from, Parcel& parcel) {
  Lane& lane = *lanes_[from];
  if (!lane.queue.try_enqueue(lane.sender, &parcel)) std::abort();
  ring();
}

void Mailbox::ring() {
  const Bell before = bell_.exchange(Bell::rung);
  if (before == Bell::waiting_in_loop) loop_.load(std::memory_order_relaxed)->wake();
  if (before == Bell::waiting_for_bell) bell_.notify_one();
}

Parcel* Mailbox::take(uint32_t from) {
  Parcel* parcel = nullptr;
  lanes_[from]->queue.try_dequeue_from_producer(lanes_[from]->sender, parcel);
  return parcel;
}

std::span<Event> Mailbox::wait_in(Loop& loop, int timeout_ms) {
  loop_.store(&loop, std::memory_order_relaxed);
  if (timeout_ms == 0 || !change_bell(Bell::quiet, Bell::waiting_in_loop)) return loop.wait(0);
  const std::span<Event> events = loop.wait(timeout_ms);
  change_bell(Bell::waiting_in_loop, Bell::quiet);
  return events;
}

void Mailbox::wait_for_bell() {
  if (change_bell(Bell::quiet, Bell::waiting_for_bell)) bell_.wait(Bell::waiting_for_bell);
}

}  // namespace sluice
