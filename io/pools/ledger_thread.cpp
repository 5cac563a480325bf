#include "io/pools/ledger_thread.h"

#include <pthread.h>

#include <csignal>
#include <utility>

namespace sluice::pools {

LedgerThread::LedgerThread(std::unique_ptr<Ledger> ledger, std::function<void()> on_finished)
    : ledger_(std::move(ledger)), on_finished_(std::move(on_finished)), thread_([this] { run(); }) {}

LedgerThread::~LedgerThread() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void LedgerThread::start(Records changes) {
  {
    const std::lock_guard lock(mutex_);
    changes_ = std::move(changes);
  }
  changed_.notify_all();
}

LedgerThread::Outcome LedgerThread::finish() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return outcome_.has_value(); });
  return *std::exchange(outcome_, std::nullopt);
}

void LedgerThread::run() {
  pthread_setname_np(pthread_self(), "sluice-ledger");
  // A limit on file size should fail the write, and not end the process.
  sigset_t too_large;
  sigemptyset(&too_large);
  sigaddset(&too_large, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &too_large, nullptr);

  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return changes_ || stopping_; });
    if (!changes_) return;
    const Records changes = *std::exchange(changes_, std::nullopt);
    lock.unlock();
    Outcome outcome = write(changes);
    lock.lock();
    outcome_ = std::move(outcome);
    lock.unlock();
    changed_.notify_all();
    on_finished_();
  }
}

LedgerThread::Outcome LedgerThread::write(const Records& changes) {
  Outcome outcome;
  try {
    ledger_->write(changes);
    return outcome;
  } catch (const LedgerError& error) {
    outcome.error = error;
  }
  try {
    outcome.saved = ledger_->read();
  } catch (const LedgerError& error) {
    outcome.error = error;
  }
  return outcome;
}

}  // namespace sluice::pools
