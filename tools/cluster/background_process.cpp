#include "tools/cluster/background_process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <sstream>

#include "io/base/descriptor.h"

namespace sluice::cluster_tool {

BackgroundProcess::BackgroundProcess(const std::vector<std::string>& words, std::filesystem::path log)
    : log_(std::move(log)) {
  const Descriptor output(open(log_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600), log_.c_str());
  std::vector<char*> arguments(words.size() + 1);
  for (size_t at = 0; at < words.size(); ++at) arguments[at] = const_cast<char*>(words[at].c_str());
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (pid_ > 0) return;

  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);  // it died before that call
  setpgid(0, 0);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  dup2(output.get(), STDOUT_FILENO);
  dup2(output.get(), STDERR_FILENO);
  execv(arguments.front(), arguments.data());
  std::perror(arguments.front());
  _exit(1);
}

BackgroundProcess::~BackgroundProcess() {
  if (ending_.empty() && kill(pid_, SIGKILL) == 0) waitpid(pid_, nullptr, 0);
}

std::string BackgroundProcess::output() const {
  std::ostringstream text;
  text << std::ifstream(log_).rdbuf();
  return text.str();
}

const std::string& BackgroundProcess::ending() {
  if (int status = 0; ending_.empty() && waitpid(pid_, &status, WNOHANG) == pid_) {
    ending_ = WIFSIGNALED(status) ? "was killed by signal " + std::to_string(WTERMSIG(status))
                                  : "has stopped with status " + std::to_string(WEXITSTATUS(status));
  }
  return ending_;
}

}  // namespace sluice::cluster_tool
