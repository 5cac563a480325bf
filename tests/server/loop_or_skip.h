#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <system_error>

#include "io/loop/loop.h"

namespace sluice {

// Where the kernel refuses that kind of loop, it marks the test as skipped and returns null. The caller then returns.
inline std::unique_ptr<Loop> loop_or_skip(bool on_uring) {
  try {
    return on_uring ? make_uring_loop() : make_epoll_loop();
  } catch (const std::system_error& error) {
    [&] { GTEST_SKIP() << error.what(); }();
    return nullptr;
  }
}

}  // namespace sluice
