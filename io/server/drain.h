#pragma once

#include <chrono>

#include "io/admin/admin_server.h"
#include "io/server/worker_threads.h"

namespace sluice {

// Takes the ports through a stop, as docs/operations.md describes it. It never waits, so that the control thread can go
// on with its other work between the steps. The arguments outlive it.
class Drain {
 public:
  static constexpr int kStepMs = 2;

  // `admin` is null if that port is off.
  Drain(WorkerThreads& workers, const DecisionPorts& ports, AdminServer* admin, const Listeners& admin_port);

  // Call it about every kStepMs, until it returns true.
  [[nodiscard]] bool advance();

 private:
  using Clock = std::chrono::steady_clock;

  // Returns true once the decision ports owe nothing.
  bool advance_workers(Clock::duration elapsed);

  WorkerThreads& workers_;
  AdminServer* const admin_;
  const Listeners& admin_port_;
  const Clock::time_point began_ = Clock::now();
  const Clock::duration grace_;
  StopStage stage_ = StopStage::grace;
  bool are_workers_done_ = false;
};

}  // namespace sluice
