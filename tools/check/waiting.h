#pragma once

#include <chrono>
#include <thread>

#include "tools/asking.h"

namespace sluice {

// The time that --wait allows, from now.
class Waiting {
 public:
  explicit Waiting(double seconds) : give_up_at_(Clock::now() + duration_of(seconds, "--wait")) {}

  // After a refusal that may pass, sleeps and returns true, but only if the sleep would end in time.
  [[nodiscard]] bool sleep_out(Verdict verdict, uint64_t retry_after_ms) const {
    constexpr uint64_t kOverloadedPauseMs = 100;
    const std::chrono::milliseconds pause(verdict == Verdict::throttled ? retry_after_ms : kOverloadedPauseMs);
    if (!may_pass_later(verdict) || Clock::now() + pause > give_up_at_) return false;
    std::this_thread::sleep_for(pause);
    return true;
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point give_up_at_;
};

}  // namespace sluice
