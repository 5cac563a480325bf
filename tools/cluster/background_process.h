#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

namespace sluice::cluster_tool {

// A program whose output goes to a file, and which the terminal's keys do not reach. It is killed when this object
// goes, or this process does.
class BackgroundProcess {
 public:
  // The first word is the program's path. Throws std::system_error if there can be no new process.
  BackgroundProcess(const std::vector<std::string>& words, std::filesystem::path log);
  BackgroundProcess(const BackgroundProcess&) = delete;
  BackgroundProcess& operator=(const BackgroundProcess&) = delete;
  ~BackgroundProcess();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] std::string output() const;
  // How it ended, such as "was killed by signal 9"; empty while it runs.
  const std::string& ending();

 private:
  std::filesystem::path log_;
  pid_t pid_ = 0;
  std::string ending_;
};

}  // namespace sluice::cluster_tool
