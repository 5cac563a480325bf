#pragma once

#include <functional>
#include <mutex>
#include <utility>

namespace sluice::etcd {

// Thrown out of a wait that was interrupted.
struct Interrupted {};

// Lets any thread end one wait of another: that which is under way, or else the next.
class Interruption {
 public:
  void raise() {
    const std::lock_guard lock(mutex_);
    is_raised_ = true;
    if (wake_) wake_();
  }

  // Returns whether it was raised, and lowers it.
  bool take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(is_raised_, false);
  }

  // The waiting thread says how to wake it, and withdraws that with nullptr.
  void wake_with(std::function<void()> wake) {
    const std::lock_guard lock(mutex_);
    wake_ = std::move(wake);
  }

 private:
  std::mutex mutex_;
  bool is_raised_ = false;
  std::function<void()> wake_;
};

}  // namespace sluice::etcd
