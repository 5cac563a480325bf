#include "io/pools/ledger_thread.h"

#include <pthread.h>

#include <cassert>
#include <csignal>
#include <utility>

#include "io/base/contain.h"

namespace sluice::pools {

LedgerThread::LedgerThread(std::unique_ptr<RecordStore> ledger, std::function<void()> on_finished)
    : ledger_(std::move(ledger)), on_finished_(std::move(on_finished)), thread_([this] { run(); }) {}

LedgerThread::~LedgerThread() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void LedgerThread::start_job(std::optional<Records> changes) {
  {
    const std::lock_guard lock(mutex_);
    assert(!writing_);  // a second batch would replace the first, or its outcome
    writing_ = has_job_ = true;
    changes_ = std::move(changes);
  }
  changed_.notify_all();
}

bool LedgerThread::has_finished() {
  const std::lock_guard lock(mutex_);
  return outcome_.has_value();
}

LedgerThread::Outcome LedgerThread::finish() {
  std::unique_lock lock(mutex_);
  assert(writing_);  // otherwise this would wait for ever
  changed_.wait(lock, [this] { return outcome_.has_value(); });
  writing_ = false;
  return *std::exchange(outcome_, std::nullopt);
}

void LedgerThread::run() {
  pthread_setname_np(pthread_self(), "sluice-ledger");
  // Exceeding the limit on file size raises SIGXFSZ, which would end the process. With it blocked, the write just
  // fails.
  sigset_t too_large;
  sigemptyset(&too_large);
  sigaddset(&too_large, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &too_large, nullptr);

  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return has_job_ || stopping_; });
    if (!std::exchange(has_job_, false)) return;
    std::optional<Records> changes = std::exchange(changes_, std::nullopt);
    lock.unlock();
    Outcome outcome = carry_out(std::move(changes));
    lock.lock();
    assert(writing_ && !outcome_);
    outcome_ = std::move(outcome);
    lock.unlock();
    changed_.notify_all();
    run_contained("announcing the end of a ledger job", on_finished_);
  }
}

LedgerThread::Outcome LedgerThread::carry_out(std::optional<Records> changes) noexcept {
  Outcome outcome;
  if (changes) {
    outcome.write_error = thrown_by([&] { ledger_->write(*changes); });
    if (!outcome.write_error) return outcome;
    changes.reset();  // leaves more memory for the read
  }
  outcome.read_error = thrown_by([&] { outcome.saved = ledger_->read(); });
  return outcome;
}

}  // namespace sluice::pools
