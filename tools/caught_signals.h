#pragma once

#include <chrono>
#include <csignal>
#include <optional>

namespace sluice {

// Keeps the signals that would end this process from doing so, for the rest of its life, so that it can first release
// what it holds. Make it before any thread.
class CaughtSignals {
 public:
  CaughtSignals();

  // Sleeps, and returns the signal that cut the sleep short, if one did.
  [[nodiscard]] std::optional<int> sleep_for(std::chrono::nanoseconds duration) const;

  [[nodiscard]] const sigset_t& caught() const { return caught_; }
  // The signal mask that the process had, for a child to start with.
  [[nodiscard]] const sigset_t& mask_before() const { return mask_before_; }

 private:
  sigset_t caught_{};
  sigset_t mask_before_{};
};

}  // namespace sluice
