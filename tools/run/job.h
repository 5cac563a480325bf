#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "tools/caught_signals.h"

namespace sluice {

// As a shell reports a program that a signal ended.
constexpr int exit_status_for_signal(int signal) { return 128 + signal; }

// A user's command. It runs with no shell, and shares this process's input, output and process group, so that it can
// use the terminal. If this process is killed, the command gets SIGTERM: it must not go on with nobody to renew its
// hold.
class Job {
 public:
  // Make it before any thread. If the command cannot be run, the job says why and ends with 126, or 127 if it was not
  // found. Throws std::system_error if there can be no new process.
  Job(const std::vector<std::string>& words, const CaughtSignals& signals);

  // Passes signals on to the command until it ends, and returns its exit status.
  [[nodiscard]] int wait() const;

 private:
  const CaughtSignals& signals_;
  pid_t pid_ = 0;
};

}  // namespace sluice
