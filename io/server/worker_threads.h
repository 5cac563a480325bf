#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <future>
#include <latch>
#include <memory>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "io/net/listeners.h"
#include "io/stats/statistics.h"
#include "io/worker/worker.h"

namespace sluice {

// The sockets of one protocol.
struct DecisionPort {
  DecisionPort(const Protocol& its_protocol, const Listeners::Options& options)
      : protocol(its_protocol), listeners(options) {}

  const Protocol& protocol;
  Listeners listeners;
};
using DecisionPorts = std::deque<DecisionPort>;

// The running workers, a thread each, as the control thread sees them. The arguments outlive it.
class WorkerThreads {
 public:
  // `io` is "auto", "uring" or "epoll". If the kernel refuses any worker its ring, "auto" logs why and gives them all
  // epoll, and "uring" throws.
  WorkerThreads(WorkerGroup& group, const std::string& io, const DecisionPorts& ports, const ServerClock& clock);
  // Unless it has been drained, it waits up to kLeaveMs for the connections whose codecs have last words.
  ~WorkerThreads();

  [[nodiscard]] bool uses_uring() const { return uses_uring_; }

  // Each returns when every worker concerned has done it.
  void decide(std::span<const Check> checks, std::span<Answer> answers);
  // Calls `visit` with each task's index, on its shard, a few at a time. `visit` must not throw.
  void for_each_task(std::span<const Task> tasks, const std::function<void(Shard&, size_t)>& visit);
  // Waits until each worker has been between two turns, where it holds no pointer into the table of tenants.
  void await_turns();
  void start_pass();
  void add_counts_to(Statistics& statistics);
  void take_survey(LimitSurvey& survey);

  // The two steps of a Drain. The first returns whether some client is still worth waiting for.
  [[nodiscard]] bool drain(StopStage stage);
  // Lets in nothing new. Connections that wait in a listener of the server's own are served, and later ones refused.
  void close_ports();

 private:
  // A ring must be made on its own thread. So each thread tries, reports, and is told whether all have succeeded.
  struct Start {
    bool tries_uring;
    std::promise<void> ring_made;
    std::shared_future<bool> uses_uring;
    std::promise<Worker*> worker;
  };

  static std::unique_ptr<Loop> make_loop(Start& start);
  void run(uint32_t index, Start start);
  void open_ports(uint32_t index, Loop& loop, Connections& connections);
  void let_connections_take_leave();
  void stop();

  WorkerGroup& group_;
  const DecisionPorts& ports_;
  const ServerClock& clock_;
  std::deque<Arrivals> arrivals_;  // by worker
  bool has_drained_ = false;
  bool uses_uring_ = false;
  std::atomic<bool> is_stopping_ = false;
  std::latch stopped_;
  std::vector<Worker*> workers_;
  std::vector<std::thread> threads_;
};

}  // namespace sluice
