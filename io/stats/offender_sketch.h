#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/admission/task.h"
#include "io/server/statistics.h"

namespace sluice {

// The names that are refused most, in fixed memory: Misra-Gries counters in small sets. Only refusals reach it.
class OffenderSketch {
 public:
  static constexpr size_t kListed = 10;

  void count(const Check& check, const Task& task);
  // Lets newcomers displace names that are no longer refused.
  void fade();

  // Fills in the two top lists from every worker's sketch.
  static void report(std::span<const OffenderSketch> sketches, Statistics& statistics);

 private:
  static constexpr size_t kSetCount = 64;
  static constexpr size_t kWays = 4;

  template <size_t kBytes>
  struct Name {
    void assign(std::string_view text) { size = text.copy(bytes.data(), kBytes); }
    [[nodiscard]] std::string text() const { return {bytes.data(), size}; }

    uint8_t size = 0;
    std::array<char, kBytes> bytes = {};
  };

  struct Counter {
    uint64_t key = 0;
    uint64_t count = 0;   // since the name got this counter
    uint64_t weight = 0;  // the count, less what rivals and time have taken off
    Name<63> policy;
    Name<95> subscription;
    Name<159> resource;
  };
  using Counters = std::array<Counter, kSetCount * kWays>;

  static void count_in(Counters& counters, uint64_t key, std::string_view policy, std::string_view subscription,
                       std::string_view resource);
  static std::vector<Offender> top_of(std::span<const OffenderSketch> sketches, Counters OffenderSketch::*list);

  Counters subscriptions_;
  Counters resources_;
};

}  // namespace sluice
