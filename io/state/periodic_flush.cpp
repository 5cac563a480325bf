#include "io/state/periodic_flush.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

namespace sluice {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

// A little sooner than Linux's default of 30 s, so that the kernel does not write the same pages a second time.
constexpr uint64_t kFlushEveryMs = 25'000;
constexpr uint64_t kShortestIntervalMs = 1'000;

void flush_until_stopped(const std::stop_token& stop, const MappedFile& file, milliseconds interval, const Warn& warn) {
  pthread_setname_np(pthread_self(), "sluice-flush");
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleep;
  bool is_failing = false;
  for (auto due = steady_clock::now() + interval;
       !sleep.wait_until(lock, stop, due, [&] { return stop.stop_requested(); });) {
    due = steady_clock::now() + interval;
    try {
      file.flush(file.bytes().size());
      is_failing = false;
    } catch (const std::runtime_error& error) {
      if (!std::exchange(is_failing, true)) warn(error.what());
    }
  }
}

}  // namespace

PeriodicFlush::PeriodicFlush(const MappedFile& file, uint64_t time_scale, Warn warn)
    : thread_(flush_until_stopped, std::cref(file),
              milliseconds(std::max(kFlushEveryMs / time_scale, kShortestIntervalMs)), std::move(warn)) {}

}  // namespace sluice
