// The seeds of a random test.
#pragma once

#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <string>

namespace sluice::test {

// SLUICE_SEEDS says how many seeds a test runs, and SLUICE_FIRST_SEED where it starts.
struct Seeds {
  explicit Seeds(uint64_t usual_count)
      : first(from_environment("SLUICE_FIRST_SEED", 1)), end(first + from_environment("SLUICE_SEEDS", usual_count)) {}

  static uint64_t from_environment(const char* name, uint64_t usual) {
    const char* text = std::getenv(name);
    return text != nullptr ? std::stoull(text) : usual;
  }

  uint64_t first;
  uint64_t end;
};

// Says which seed was running if an assertion stops the program.
class SeedOnCrash {
 public:
  explicit SeedOnCrash(uint64_t seed) {
    message_ = "SLUICE_FIRST_SEED=" + std::to_string(seed) + "\n";
    for (const int number : {SIGABRT, SIGSEGV}) std::signal(number, report);
  }
  ~SeedOnCrash() {
    for (const int number : {SIGABRT, SIGSEGV}) std::signal(number, SIG_DFL);
  }

 private:
  static void report(int) { _exit(write(STDERR_FILENO, message_.data(), message_.size()) < 0 ? 2 : 1); }

  static inline std::string message_;
};

}  // namespace sluice::test
