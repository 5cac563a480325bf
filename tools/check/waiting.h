#pragma once

#include <chrono>
#include <thread>

#include "tools/asking.h"

namespace sluice {

// The time that --wait allows, from now.
//
// A bucket's clock starts at its first charge, which reaches the real service later than it reached Sluice. So that
// service refills later too, and the margin covers the difference. It is slept before asking again, so that a call
// still follows its charge at once.
class Waiting {
 public:
  explicit Waiting(double seconds, double margin_seconds = 0)
      : give_up_at_(Clock::now() + duration_of(seconds, "--wait")), margin_(duration_of(margin_seconds, "--margin")) {}

  // After a refusal that may pass, sleeps and returns true, but only if the refusal would end in time.
  [[nodiscard]] bool sleep_out(Verdict verdict, uint64_t retry_after_ms) const {
    constexpr uint64_t kOverloadedPauseMs = 100;
    const std::chrono::milliseconds pause(verdict == Verdict::throttled ? retry_after_ms : kOverloadedPauseMs);
    if (!may_pass_later(verdict) || Clock::now() + pause > give_up_at_) return false;
    std::this_thread::sleep_for(verdict == Verdict::throttled ? pause + margin_ : pause);
    return true;
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point give_up_at_;
  Clock::duration margin_;
};

}  // namespace sluice
