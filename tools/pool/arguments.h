// The options that several pool subcommands share.
#pragma once

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "engine/pools/records.h"
#include "tools/command.h"

namespace sluice::pools {

// --max and --min, or --keep for both.
struct SizeOptions {
  std::optional<uint64_t> max;
  std::optional<uint64_t> min;
  std::optional<uint64_t> keep;

  void add_to(std::vector<Argument>& arguments) {
    arguments.push_back({"--max", &max, "Keep this many machines, less the instances in use", "N"});
    arguments.push_back({"--min", &min, "But aim for at least this many (0 in a new pool)", "N"});
    arguments.push_back({"--keep", &keep, "Aim for this many, however many are in use: --max N --min N", "N"});
  }

  void apply_keep() {
    if (keep && (max || min)) throw std::runtime_error("--keep sets both --max and --min; give it alone");
    if (keep) max = min = keep;
  }

  uint64_t required_max() {
    apply_keep();
    if (!max) throw std::runtime_error("give the pool's size: --keep N, or --max N");
    return *max;
  }
};

struct PowerOption {
  std::optional<std::string> name;

  Argument argument(const char* help) {
    return {"--power-state", &name, help, "STATE", false, {kPowerNames.begin(), kPowerNames.end()}};
  }

  [[nodiscard]] Power power() const {
    const auto* found = std::find(kPowerNames.begin(), kPowerNames.end(), name.value_or("Running"));
    return static_cast<Power>(found - kPowerNames.begin());
  }
};

inline double in_range(const std::string& flag, double value, uint64_t most) {
  if (value >= 0 && value <= static_cast<double>(most)) return value;
  throw std::runtime_error(flag + " must be from 0 to " + std::to_string(most));
}

inline uint64_t seconds_as_ms(const std::string& flag, double seconds, uint64_t most_seconds = 366 * 86'400) {
  return std::llround(in_range(flag, seconds, most_seconds) * 1000);
}

}  // namespace sluice::pools
