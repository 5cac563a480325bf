#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <future>
#include <thread>

namespace sluice {

// Measures the time for which the process is stopped or gets no core, by how late a sleeping thread wakes. The thread
// does nothing else, since one that also works could not tell a stall from a slow job.
class StallMeter {
 public:
  StallMeter();
  ~StallMeter();

  // Any thread may call it. A stall is added when it has ended.
  [[nodiscard]] uint64_t stalled_ms() const { return stalled_ms_; }

 private:
  void run(std::chrono::steady_clock::time_point woke, const std::future<void>& stop);

  std::atomic<uint64_t> stalled_ms_ = 0;
  std::promise<void> stop_;
  std::thread thread_;
};

}  // namespace sluice
