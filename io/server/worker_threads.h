#pragma once

#include <cstdint>
#include <future>
#include <latch>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "io/server/listeners.h"
#include "io/server/statistics.h"
#include "io/server/worker.h"
#include "io/state/bucket_store.h"

namespace sluice {

enum class Backend : uint8_t { uring, epoll };

// "auto", "uring" or "epoll". It tries io_uring; if that is refused, "auto" logs why and "uring" throws.
Backend choose_backend(const std::string& wanted);

struct DecisionPorts {
  Listeners native;
  Listeners http;
  Listeners redis;
};

// The running workers, a thread each, as the control thread sees them. The arguments outlive it.
class WorkerThreads {
 public:
  WorkerThreads(Crew& crew, Backend backend, const BucketStore& store, const DecisionPorts& ports,
                const ServerClock& clock);
  ~WorkerThreads();

  // Each returns when every worker concerned has done it.
  void decide(std::span<const Check> checks, std::span<Answer> answers);
  void start_pass();
  void add_counts_to(Statistics& statistics);
  // When the oldest of the shards' last complete passes began.
  [[nodiscard]] uint64_t swept_ms();

 private:
  void run(uint32_t index, Backend backend, BucketTable table, const DecisionPorts& ports,
           std::promise<Worker*> started);
  void stop();

  Crew& crew_;
  const ServerClock& clock_;
  std::atomic<bool> is_stopping_ = false;
  std::latch stopped_;
  std::vector<Worker*> workers_;
  std::vector<std::thread> threads_;
};

}  // namespace sluice
