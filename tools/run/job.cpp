#include "tools/run/job.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <system_error>

#include "io/base/text.h"

namespace sluice {
namespace {

constexpr int kExitCannotRun = 126;
constexpr int kExitNotFound = 127;

[[noreturn]] void exec_in_child(const std::vector<std::string>& words, const sigset_t& mask, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != parent) _exit(exit_status_for_signal(SIGTERM));  // it died before that call
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  std::vector<char*> arguments(words.size() + 1);
  for (size_t at = 0; at < words.size(); ++at) arguments[at] = const_cast<char*>(words[at].c_str());
  execvp(arguments.front(), arguments.data());
  const std::error_code error(errno, std::generic_category());
  std::fputs(fmt::format("sluice: cannot run {}: {}\n", in_quotes(words.front()), error.message()).c_str(), stderr);
  _exit(error == std::errc::no_such_file_or_directory ? kExitNotFound : kExitCannotRun);
}

// A terminal sends its keys' signals to the whole process group, so the command has had these already.
bool is_from_keyboard(const siginfo_t& info) {
  return info.si_code == SI_KERNEL && (info.si_signo == SIGINT || info.si_signo == SIGQUIT);
}

}  // namespace

Job::Job(const std::vector<std::string>& words, const CaughtSignals& signals) : signals_(signals) {
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (pid_ == 0) exec_in_child(words, signals.mask_before(), parent);
}

int Job::wait() const {
  sigset_t awaited = signals_.caught();
  sigaddset(&awaited, SIGCHLD);
  int status = 0;
  while (waitpid(pid_, &status, WNOHANG) == 0) {
    siginfo_t info{};
    if (sigwaitinfo(&awaited, &info) > 0 && info.si_signo != SIGCHLD && !is_from_keyboard(info))
      kill(pid_, info.si_signo);
  }
  return WIFSIGNALED(status) ? exit_status_for_signal(WTERMSIG(status)) : WEXITSTATUS(status);
}

}  // namespace sluice
