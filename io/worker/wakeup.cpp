#include "io/worker/wakeup.h"

#include <ctime>

namespace sluice {
namespace {

// This clock moves in steps of some milliseconds, and takes a few nanoseconds to read.
uint64_t coarse_now_ms() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1'000 + now.tv_nsec / 1'000'000;
}

}  // namespace

void Wakeup::wake() {
  // The time is noted first, so that the end of a wait is sure to follow and replace it.
  if (uint64_t since_ms = busy_since_ms_.load(std::memory_order_relaxed); since_ms == kNotBusy) {
    busy_since_ms_.compare_exchange_strong(since_ms, coarse_now_ms());
  }
  const State before = state_.exchange(State::pending);
  if (before == State::asleep_in_loop) loop_.load(std::memory_order_relaxed)->wake();
  if (before == State::asleep) state_.notify_one();
}

uint64_t Wakeup::probe_busy_ms() {
  const uint64_t since_ms = busy_since_ms_;
  if (since_ms != kNotBusy) return coarse_now_ms() - since_ms;
  wake();
  return 0;
}

std::span<Event> Wakeup::wait_in(Loop& loop, int timeout_ms) {
  loop_.store(&loop, std::memory_order_relaxed);
  const bool sleeps = timeout_ms != 0 && fall_asleep(State::asleep_in_loop);
  const std::span<Event> events = loop.wait(sleeps ? timeout_ms : 0);
  if (sleeps) change(State::asleep_in_loop, State::none);
  busy_since_ms_.store(coarse_now_ms(), std::memory_order_release);
  return events;
}

void Wakeup::wait() {
  if (fall_asleep(State::asleep)) state_.wait(State::asleep);
  busy_since_ms_.store(coarse_now_ms(), std::memory_order_release);
}

// Fails if a wake() has not been taken yet.
bool Wakeup::fall_asleep(State how) {
  busy_since_ms_.store(kNotBusy, std::memory_order_relaxed);
  return change(State::none, how);
}

}  // namespace sluice
