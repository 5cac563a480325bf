#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "io/base/descriptor.h"

namespace sluice::pools {

// The file that a shell would run for this name. Throws std::runtime_error if there is none.
std::string find_program(const std::string& name);

// A program that runs with no shell and no arguments, in a process group of its own. Failures throw std::system_error.
class ChildProcess {
 public:
  static constexpr size_t kKeptBytes = 64 << 10;  // only the last so many bytes of each output are kept

  ChildProcess(const std::string& path, std::string_view input);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  // Kills the process group if the program is still running. If the program has ended, any processes that it left
  // behind are spared, because they may be the machine that it was asked to start.
  ~ChildProcess();

  // Reads the program's outputs for up to `timeout`. Returns the status from waitpid once the program has ended.
  [[nodiscard]] std::optional<int> wait(std::chrono::milliseconds timeout);

  [[nodiscard]] const std::string& output() const { return texts_[0]; }
  [[nodiscard]] const std::string& errors() const { return texts_[1]; }

 private:
  void read_outputs(std::chrono::milliseconds timeout);

  pid_t pid_ = 0;
  std::optional<int> status_;
  std::array<Descriptor, 2> pipes_;
  std::array<std::string, 2> texts_;
};

}  // namespace sluice::pools
