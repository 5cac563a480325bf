#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "io/base/descriptor.h"

namespace sluice {

// What the control thread sleeps on: jobs from other threads, and signals. Make it before any thread starts, since it
// blocks SIGTERM, SIGINT and SIGHUP for them all.
class ControlLoop {
 public:
  ControlLoop();

  // Any thread may call it.
  void post(std::function<void()> job);

  // Waits at most that long, runs the posted jobs, and returns a signal that has come, or 0. A job that throws is
  // logged, and the others still run.
  int wait(int timeout_ms);

 private:
  Descriptor signals_;
  Descriptor wake_;
  std::mutex mutex_;
  std::vector<std::function<void()>> jobs_;
};

}  // namespace sluice
