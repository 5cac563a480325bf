#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace sluice {

// One reading of the time, which serves a whole turn of a worker.
struct ClockReading {
  uint64_t server_ns = 0;   // the buckets' time, which --time-scale speeds up
  uint64_t real_ms = 0;     // Unix time at start-up plus real time since: for time-outs and for dates in replies
  uint64_t elapsed_ns = 0;  // real time since start-up: for timing requests
};

// The time at which the buckets were opened, plus the monotonic time since. So setting the wall clock changes nothing.
class ServerClock {
 public:
  // The buckets' time stands still when it reaches `latest_ns`, and so never wraps.
  ServerClock(uint64_t opening_ns, uint64_t time_scale, uint64_t latest_ns = UINT64_MAX)
      : time_scale_(time_scale), latest_ns_(latest_ns) {
    open_at(opening_ns);
  }
  ServerClock(const ServerClock& other)
      : time_scale_(other.time_scale_),
        latest_ns_(other.latest_ns_),
        wall_start_ns_(other.wall_start_ns_),
        steady_start_ns_(other.steady_start_ns_) {
    open_at(other.opening_ns_);
  }

  static uint64_t wall_ns() { return read_ns<std::chrono::system_clock>(); }

  [[nodiscard]] ClockReading now() const {
    const uint64_t elapsed = elapsed_ns();
    return {opening_ns_ + std::min(elapsed, lifetime_ns()) * time_scale_, (wall_start_ns_ + elapsed) / 1'000'000,
            elapsed};
  }
  [[nodiscard]] uint64_t elapsed_ns() const { return read_ns<std::chrono::steady_clock>() - steady_start_ns_; }
  // Moves the buckets' time, either way, so that a node of a cluster keeps its leader's. One thread may call it while
  // others read.
  void shift(int64_t by_ns) { open_at(opening_ns_ + static_cast<uint64_t>(by_ns)); }

  // The real time from start-up until the buckets' time stands still.
  [[nodiscard]] uint64_t lifetime_ns() const { return lifetime_ns_; }
  [[nodiscard]] bool has_run_out() const { return elapsed_ns() >= lifetime_ns(); }

 private:
  template <class Clock>
  static uint64_t read_ns() {
    return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
  }
  void open_at(uint64_t opening_ns) {
    lifetime_ns_ = (std::max(latest_ns_, opening_ns) - opening_ns) / time_scale_;
    opening_ns_ = opening_ns;
  }

  uint64_t time_scale_;
  uint64_t latest_ns_;
  std::atomic<uint64_t> opening_ns_;
  std::atomic<uint64_t> lifetime_ns_;
  uint64_t wall_start_ns_ = wall_ns();
  uint64_t steady_start_ns_ = read_ns<std::chrono::steady_clock>();
};

}  // namespace sluice
