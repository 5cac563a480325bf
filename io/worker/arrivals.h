#pragma once

#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "io/base/descriptor.h"
#include "io/protocol/protocols.h"
#include "io/worker/wakeup.h"

namespace sluice {

// Connections that another thread has accepted for one worker. The lock is held only to move them in or out.
class Arrivals {
 public:
  struct Arrival {
    Descriptor socket;
    const Protocol* protocol;
  };

  explicit Arrivals(Wakeup& worker) : worker_(worker) {}

  // Any thread may call it.
  void add(Descriptor socket, const Protocol& protocol) {
    {
      const std::lock_guard lock(mutex_);
      waiting_.push_back({std::move(socket), &protocol});
      has_any_ = true;
    }
    worker_.wake();
  }

  [[nodiscard]] bool has_any() const { return has_any_; }

  std::vector<Arrival> take() {
    const std::lock_guard lock(mutex_);
    has_any_ = false;
    return std::exchange(waiting_, {});
  }

 private:
  Wakeup& worker_;
  std::mutex mutex_;
  std::vector<Arrival> waiting_;
  std::atomic<bool> has_any_ = false;
};

}  // namespace sluice
