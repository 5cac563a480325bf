// The flags that make things go wrong in a simulation.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/pool_sizing/simulator.h"
#include "tools/command.h"

namespace sluice::pools {

// Reads a time that is given as a duration since the start of the demand, or as a date.
struct TraceClock {
  uint64_t start_unix_ms = 0;
  uint64_t length_ms = 0;

  // Counted from the start. Both throw if the time is before that, and the first also if it is after the end.
  [[nodiscard]] uint64_t time_within_ms(const std::string& flag, const std::string& text) const;
  [[nodiscard]] uint64_t time_ms(const std::string& flag, const std::string& text) const;
};

struct IncidentFlags {
  void add_to(std::vector<Argument>& arguments);
  [[nodiscard]] Incidents incidents(const std::vector<std::string>& zones, const TraceClock& clock) const;

  std::vector<std::vector<std::string>> outages;
  std::optional<std::string> rollout;
  std::vector<std::vector<std::string>> bad_rollouts;
  std::optional<std::string> death_every;
};

}  // namespace sluice::pools
