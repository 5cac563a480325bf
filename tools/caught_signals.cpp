#include "tools/caught_signals.h"

namespace sluice {

CaughtSignals::CaughtSignals() {
  sigemptyset(&caught_);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
    // One that is ignored, as under nohup, stays so for both processes.
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&caught_, signal);
  }
  std::signal(SIGCHLD, SIG_DFL);  // while it is ignored, a child leaves no status
  sigset_t blocked = caught_;
  sigaddset(&blocked, SIGCHLD);
  sigaddset(&blocked, SIGPIPE);  // a warning that nobody reads must not end this process
  sigprocmask(SIG_BLOCK, &blocked, &mask_before_);
}

std::optional<int> CaughtSignals::sleep_for(std::chrono::nanoseconds duration) const {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(duration);
  const timespec timeout{seconds.count(), (duration - seconds).count()};
  const int signal = sigtimedwait(&caught_, nullptr, &timeout);
  return signal > 0 ? std::optional(signal) : std::nullopt;
}

}  // namespace sluice
