#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace sluice::arm {

// Azure's time under --time-scale: Unix time at the start, and from then on that many times as fast as real time.
// Setting the wall clock does not move it.
class ScaledClock {
 public:
  // It starts no earlier than `earliest_ms`, since saved state may come from a clock that ran ahead.
  explicit ScaledClock(uint64_t time_scale, uint64_t earliest_ms = 0)
      : time_scale_(time_scale), start_ms_(std::max(unix_ms(), earliest_ms)) {}

  [[nodiscard]] uint64_t now_us() const {
    const auto elapsed = std::chrono::steady_clock::now() - started_;
    return start_ms_ * 1000 + std::chrono::duration_cast<std::chrono::microseconds>(elapsed).count() * time_scale_;
  }
  [[nodiscard]] uint64_t now_ms() const { return now_us() / 1000; }
  [[nodiscard]] uint64_t time_scale() const { return time_scale_; }

  // How long that much of this clock's time really takes, rounded up.
  [[nodiscard]] std::chrono::microseconds real_time_of(uint64_t duration_us) const {
    return std::chrono::microseconds((duration_us + time_scale_ - 1) / time_scale_);
  }
  // The same for Retry-After: in whole seconds, and at least one.
  [[nodiscard]] uint64_t retry_after_s(uint64_t duration_us) const {
    return std::max<uint64_t>(1, std::chrono::ceil<std::chrono::seconds>(real_time_of(duration_us)).count());
  }

  // The real time.
  static uint64_t unix_ms() {
    using namespace std::chrono;
    return duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count();
  }

 private:
  uint64_t time_scale_;
  uint64_t start_ms_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
};

}  // namespace sluice::arm
