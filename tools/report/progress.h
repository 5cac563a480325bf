#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace sluice {

// A line on standard error that shows how far a job has come, and is erased when the job ends. It appears only on a
// terminal, and only once the job has taken long enough to need it. One thread uses it.
class Progress {
 public:
  // With a `total` of 0 it shows the count done instead of a bar.
  Progress(std::string label, uint64_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // Cheap enough to call for every row.
  void update(uint64_t done);

 private:
  std::string label_;
  uint64_t total_;
  bool on_terminal_;
  bool drawn_ = false;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace sluice
