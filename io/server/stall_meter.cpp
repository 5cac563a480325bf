#include "io/server/stall_meter.h"

#include <pthread.h>

namespace sluice {
namespace {

constexpr std::chrono::milliseconds kSleep{50};
constexpr std::chrono::milliseconds kShortestCountedDelay{10};  // less is the scheduler's ordinary delay

}  // namespace

StallMeter::StallMeter() : thread_(&StallMeter::run, this, std::chrono::steady_clock::now(), stop_.get_future()) {}

StallMeter::~StallMeter() {
  stop_.set_value();
  thread_.join();
}

void StallMeter::run(std::chrono::steady_clock::time_point woke, const std::future<void>& stop) {
  pthread_setname_np(pthread_self(), "sluice-stalls");
  while (stop.wait_until(woke + kSleep) == std::future_status::timeout) {
    const auto due = woke + kSleep;
    woke = std::chrono::steady_clock::now();
    const auto delay = std::chrono::floor<std::chrono::milliseconds>(woke - due);
    if (delay >= kShortestCountedDelay) stalled_ms_ += delay.count();
  }
}

}  // namespace sluice
