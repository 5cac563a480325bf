#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "io/loop/descriptor.h"

namespace sluice::pools {

// The file that a shell would run for this name. Throws std::runtime_error if there is none.
std::string find_program(const std::string& name);

// A program that runs with no shell and no arguments, in a process group of its own. Failures throw std::system_error.
class ChildProcess {
 public:
  static constexpr size_t kKeptBytes = 64 << 10;  // the last of each output

  ChildProcess(const std::string& path, std::string_view input);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  // Kills the group if the program has not ended. What a program that has ended left running is its machine, and stays.
  ~ChildProcess();

  // Reads its outputs for up to `patience`. Returns the status of waitpid once it has ended.
  [[nodiscard]] std::optional<int> wait(std::chrono::milliseconds patience);

  [[nodiscard]] const std::string& output() const { return texts_[0]; }
  [[nodiscard]] const std::string& errors() const { return texts_[1]; }

 private:
  void read_outputs(std::chrono::milliseconds patience);

  pid_t pid_ = 0;
  std::optional<int> status_;
  std::array<Descriptor, 2> pipes_;
  std::array<std::string, 2> texts_;
};

}  // namespace sluice::pools
