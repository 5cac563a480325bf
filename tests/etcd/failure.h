#pragma once

#include <gtest/gtest.h>

#include "io/etcd/client.h"

namespace sluice::etcd {

// For what must succeed, however busy the machine is.
inline constexpr Client::Duration kLong = std::chrono::seconds(30);

Error failure_of(auto call) {
  try {
    call();
  } catch (const Error& error) {
    return error;
  }
  ADD_FAILURE() << "the call succeeded";
  return {"", false};
}

}  // namespace sluice::etcd
