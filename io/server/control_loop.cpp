#include "io/server/control_loop.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include <array>
#include <csignal>

#include "io/base/contain.h"

namespace sluice {

ControlLoop::ControlLoop() : wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd") {
  sigset_t wanted;
  sigemptyset(&wanted);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&wanted, number);
  pthread_sigmask(SIG_BLOCK, &wanted, nullptr);
  signals_ = {signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd"};
  // By default these two end the process, though all that has happened is that a write failed.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void ControlLoop::post(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  eventfd_write(wake_.get(), 1);
}

int ControlLoop::wait(int timeout_ms) {
  std::array<pollfd, 2> watched{{{wake_.get(), POLLIN, 0}, {signals_.get(), POLLIN, 0}}};
  if (poll(watched.data(), watched.size(), timeout_ms) <= 0) return 0;
  std::vector<std::function<void()>> jobs;
  {
    const std::lock_guard lock(mutex_);
    eventfd_t count = 0;
    eventfd_read(wake_.get(), &count);
    jobs.swap(jobs_);
  }
  for (const auto& job : jobs) run_contained("a job of the control thread", job);
  signalfd_siginfo signal{};
  return read(signals_.get(), &signal, sizeof signal) > 0 ? static_cast<int>(signal.ssi_signo) : 0;
}

}  // namespace sluice
