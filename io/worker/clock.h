#pragma once

#include <chrono>
#include <cstdint>

namespace sluice {

// One reading of the time, which serves a whole turn of a worker.
struct Moment {
  uint64_t server_ns = 0;  // the buckets' time
  uint64_t real_ms = 0;    // Unix time at start-up plus real time since: for time-outs and for dates in replies
};

// A saved epoch plus the monotonic clock, so that a step of the wall clock changes nothing.
class ServerClock {
 public:
  ServerClock(uint64_t opening_ns, uint64_t time_scale) : opening_ns_(opening_ns), time_scale_(time_scale) {}

  static uint64_t wall_ns() { return read_ns<std::chrono::system_clock>(); }

  [[nodiscard]] Moment now() const {
    const uint64_t elapsed_ns = read_ns<std::chrono::steady_clock>() - steady_start_ns_;
    return {opening_ns_ + elapsed_ns * time_scale_, (wall_start_ns_ + elapsed_ns) / 1'000'000};
  }

 private:
  template <class Clock>
  static uint64_t read_ns() {
    return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
  }

  uint64_t opening_ns_;
  uint64_t time_scale_;
  uint64_t wall_start_ns_ = wall_ns();
  uint64_t steady_start_ns_ = read_ns<std::chrono::steady_clock>();
};

}  // namespace sluice
