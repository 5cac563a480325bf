#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "io/pools/ledger.h"

namespace sluice::pools {

// Reads and writes a ledger on a thread of its own, one job at a time, so that the caller never waits for the disk.
class LedgerThread {
 public:
  struct Outcome {
    std::exception_ptr write_error = {};
    // After a read, or a write that failed, one of these two is set.
    std::optional<Records> saved = {};
    std::exception_ptr read_error = {};
  };

  // `on_finished` is called on the ledger's thread after each job. If it throws, only `has_finished` tells.
  LedgerThread(std::unique_ptr<RecordStore> ledger, std::function<void()> on_finished);
  ~LedgerThread();

  // One thread calls these: every start needs its `finish` before the next start.
  void start(Records changes) { start_job(std::move(changes)); }
  void start_reading() { start_job(std::nullopt); }
  [[nodiscard]] bool is_busy() const { return writing_; }
  [[nodiscard]] bool has_finished();  // if so, `finish` returns without blocking
  [[nodiscard]] Outcome finish();

 private:
  void start_job(std::optional<Records> changes);
  void run();
  Outcome carry_out(std::optional<Records> changes) noexcept;

  std::unique_ptr<RecordStore> ledger_;
  std::function<void()> on_finished_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool has_job_ = false;
  std::optional<Records> changes_;  // empty if the job is to read
  std::optional<Outcome> outcome_;
  bool writing_ = false;  // from a start until `finish`
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace sluice::pools
