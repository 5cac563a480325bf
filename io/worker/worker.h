#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <span>

#include "io/loop/loop.h"
#include "io/server/connections.h"
#include "io/server/datagram_port.h"
#include "io/server/dispatcher.h"

namespace sluice {

// One core's work: a loop, a shard, and the clients that the kernel hands it. It has no thread and no clock; whoever
// runs it calls wait() and turn() in a cycle.
class Worker {
 public:
  Worker(Crew& crew, uint32_t index, BucketTable table, Loop& loop);

  // Blocks until there is something to do. poll() is the same without blocking.
  void wait();
  void poll();
  // Handles what has come, as far as there are batches for it, and then does a slice of the refill pass.
  void turn(const Moment& now);

  // For the control thread: has the worker run the errand in its next turn, and waits for that.
  void call(const std::function<void(Worker&)>& errand);

  [[nodiscard]] Dispatcher& dispatcher() { return dispatcher_; }
  [[nodiscard]] Connections& connections() { return connections_; }
  [[nodiscard]] const DatagramPort& datagrams() const { return datagrams_; }

 private:
  void run_errand();
  bool handle_events();

  Mailbox& mailbox_;
  Loop& loop_;
  Dispatcher dispatcher_;
  Connections connections_;
  DatagramPort datagrams_;
  std::span<Event> events_;  // those not handled yet
  bool lacks_batch_ = false;
  uint64_t counted_ms_ = 0;
  size_t event_count_ = 0;  // in that millisecond
  bool stays_awake_ = false;
  std::atomic<const std::function<void(Worker&)>*> errand_ = nullptr;
};

}  // namespace sluice
