#include "io/state/copy_thread.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "io/base/contain.h"
#include "io/base/text.h"

namespace sluice {
namespace {

// The pause grows with the work, so that neither reading a large table nor writing a busy one takes much of a machine.
constexpr uint64_t kReadBytesPerMs = 20'000;
constexpr uint64_t kWrittenBytesPerMs = 4'000;
constexpr uint64_t kShortestPauseMs = 1'000;
constexpr uint64_t kLongestPauseMs = 25'000;
constexpr std::chrono::seconds kWarnAfter{30};

}  // namespace

CopyThread::CopyThread(StateCopy& copy, LiveFiles live, std::function<void()> before_update,
                       const StoreOptions& options)
    : copy_(copy),
      before_update_(std::move(before_update)),
      options_(options),
      live_(std::move(live)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void CopyThread::follow(LiveFiles live) {
  {
    const std::lock_guard lock(mutex_);
    live_ = std::move(live);
    ++generation_;
  }
  hurry();
}

void CopyThread::hurry() {
  const std::lock_guard lock(mutex_);
  is_hurried_ = true;
  wake_.notify_one();
}

void CopyThread::note_time(uint64_t server_ns, uint64_t wall_ns) {
  {
    const std::lock_guard lock(mutex_);
    live_.stamp.server_ns = server_ns;
    live_.stamp.wall_ns = wall_ns;
    if (!warn_at_ || Clock::now() < *warn_at_) return;
    warn_at_.reset();
  }
  run_contained("warning of the disk", [&] {
    options_.warn("copying the buckets to " + printable(options_.state_dir) +
                  " has taken 30 seconds so far; decisions go on, but a power cut would lose all since the last copy");
  });
}

CopyThread::Clock::duration CopyThread::pause_after(uint64_t written_bytes) const {
  const uint64_t pause_ms = live_.table.size() / kReadBytesPerMs + written_bytes / kWrittenBytesPerMs;
  return std::chrono::milliseconds(
      std::max(std::min(pause_ms, kLongestPauseMs) / options_.time_scale, kShortestPauseMs));
}

void CopyThread::run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "sluice-copy");
  bool is_failing = false;
  uint64_t written_bytes = 0;
  for (std::unique_lock lock(mutex_);; warn_at_.reset()) {
    wake_.wait_for(lock, stop, pause_after(written_bytes), [&] { return is_hurried_; });
    if (stop.stop_requested()) return;
    is_hurried_ = false;
    warn_at_ = Clock::now() + kWarnAfter;
    try {
      const LiveFiles live = live_;
      const uint64_t generation = generation_;
      lock.unlock();
      const std::exception_ptr error = thrown_by(before_update_);
      written_bytes = copy_.update(live, [&] { return generation_ == generation && !stop.stop_requested(); });
      if (error) std::rethrow_exception(error);
      is_failing = false;
    } catch (const std::exception& error) {
      if (lock.owns_lock()) lock.unlock();
      if (!std::exchange(is_failing, true)) run_contained("warning of the disk", [&] { options_.warn(error.what()); });
    }
    lock.lock();
  }
}

}  // namespace sluice
