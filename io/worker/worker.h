#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "io/loop/loop.h"
#include "io/worker/connections.h"
#include "io/worker/control_call.h"
#include "io/worker/datagram_port.h"
#include "io/worker/dispatcher.h"

namespace sluice {

// One core's work: a loop, the clients that the kernel hands it, and the upkeep of one shard. It has no thread and no
// clock of its own. Whoever runs it calls wait(), turn() and end_turn(), over and over.
class Worker {
 public:
  Worker(WorkerGroup& group, uint32_t index, Loop& loop);

  // Blocks until there is something to do. poll() is the same without blocking.
  void wait();
  void poll();
  // Handles what has come, as far as there are batches for it, and then does a slice of the refill pass.
  void turn(const ClockReading& now);
  // Times the requests that the turn has answered. It reads the clock only if there are some.
  void end_turn(auto read_elapsed_ns) { dispatcher_.timer().end_turn(read_elapsed_ns); }

  // For the control thread: has the worker run the function in its next turn, and waits for that.
  void call(const std::function<void(Worker&)>& function);

  // Called every few milliseconds during a stop, within call(). Returns whether the stop should wait for this worker.
  [[nodiscard]] bool drain(StopStage stage);
  void stop_receiving_datagrams() { loop_.stop_receiving_datagrams(); }

  [[nodiscard]] Dispatcher& dispatcher() { return dispatcher_; }
  [[nodiscard]] Connections& connections() { return connections_; }
  [[nodiscard]] const DatagramPort& datagrams() const { return datagrams_; }
  // For how long it has read no input for want of a batch, up to this turn. Short pauses are left out.
  [[nodiscard]] uint64_t input_paused_ns() const { return input_paused_ns_; }

 private:
  [[nodiscard]] int sleep_ms();
  void decide_whether_to_stay_awake(uint64_t now_ms);
  void count_input_pause(uint64_t now_ns);
  bool handle_events();
  bool receive_datagrams(Event& event);

  Wakeup& wakeup_;
  Loop& loop_;
  Dispatcher dispatcher_;
  Connections connections_;
  DatagramPort datagrams_;
  std::span<Event> events_;  // those not handled yet
  bool lacks_batch_ = false;
  uint64_t counted_ms_ = 0;
  size_t event_count_ = 0;  // in that millisecond
  bool stays_awake_ = false;
  uint64_t stop_began_ms_ = 0;
  uint64_t input_paused_ns_ = 0;
  uint64_t pause_counted_until_ns_ = 0;
  ControlCall<Worker> control_call_;
};

}  // namespace sluice
