#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "io/pools/ledger.h"

namespace sluice::pools {

// Writes to a ledger, one batch at a time, so that its owner never waits for the disk.
class LedgerThread {
 public:
  struct Outcome {
    std::optional<LedgerError> error = {};
    std::optional<Records> saved = {};  // after an error: all that the ledger holds, if it can still be read
  };

  // `on_finished` is called on the ledger's thread when `finish` would not block.
  LedgerThread(std::unique_ptr<Ledger> ledger, std::function<void()> on_finished);
  ~LedgerThread();

  // One thread calls these two, by turns.
  void start(Records changes);
  [[nodiscard]] Outcome finish();

 private:
  void run();
  Outcome write(const Records& changes);

  std::unique_ptr<Ledger> ledger_;
  std::function<void()> on_finished_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Records> changes_;
  std::optional<Outcome> outcome_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace sluice::pools
