#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "io/state/bucket_store.h"
#include "io/state/state_copy.h"

namespace sluice {

// Runs a StateCopy on a thread of its own. Only the destructor waits for the disk.
class CopyThread {
 public:
  // `before_update` runs on the thread too, and if it throws the update is still made. The table's memory and `copy`
  // outlive this.
  CopyThread(StateCopy& copy, LiveFiles live, std::function<void()> before_update, const StoreOptions& options);

  // Call it before any shard writes under another history.
  void follow(LiveFiles live);
  // Also warns if the disk has been holding up the thread.
  void note_time(uint64_t server_ns, uint64_t wall_ns);
  // Has the next update begin now.
  void hurry();

 private:
  using Clock = std::chrono::steady_clock;

  void run(const std::stop_token& stop);
  [[nodiscard]] Clock::duration pause_after(uint64_t written_bytes) const;

  StateCopy& copy_;
  const std::function<void()> before_update_;
  const StoreOptions& options_;
  std::atomic<uint64_t> generation_ = 0;  // of `live_`
  std::mutex mutex_;                      // for the rest; it is never held while waiting for the disk
  std::condition_variable_any wake_;
  LiveFiles live_;
  bool is_hurried_ = false;
  std::optional<Clock::time_point> warn_at_;  // if the update under way has not ended by then
  std::jthread thread_;
};

}  // namespace sluice
