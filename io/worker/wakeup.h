#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "io/loop/loop.h"

namespace sluice {

// How another thread tells a worker that something has changed. It costs a system call only if the worker is asleep.
class alignas(64) Wakeup {
 public:
  // Any thread may call this, after it has made the change.
  void wake();
  // Any thread may call this: for how long the worker has been in one turn, or has been woken without coming back from
  // its wait. It is 0 for one that sleeps. Only the kernel knows whether a socket has woken that one, so this wakes it,
  // and a later call sees if it came back.
  [[nodiscard]] uint64_t probe_busy_ms();

  // The rest is for the worker itself.

  // Whether wake() has been called since this last returned true. If so, the changes made before that are visible.
  bool take() {
    return state_.load(std::memory_order_relaxed) == State::pending && state_.exchange(State::none) == State::pending;
  }

  // Both return at the next wake() at the latest, and at once if one has not been taken yet.
  std::span<Event> wait_in(Loop& loop, int timeout_ms);
  void wait();

 private:
  enum class State : uint32_t { none, pending, asleep_in_loop, asleep };

  static constexpr uint64_t kNotBusy = UINT64_MAX;

  bool change(State from, State to) { return state_.compare_exchange_strong(from, to); }
  bool fall_asleep(State how);

  std::atomic<State> state_ = State::none;
  std::atomic<Loop*> loop_ = nullptr;
  std::atomic<uint64_t> busy_since_ms_ = kNotBusy;
};

}  // namespace sluice
