// Sets a fixed pool, a schedule and a dynamic pool side by side. Each is fitted on the earlier part of a history, runs
// through all of it, and is judged on the later part.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/pool_sizing/sizing.h"

namespace sluice::pools {

inline constexpr std::array<std::string_view, 3> kCandidateNames = {"fixed", "schedule", "dynamic"};
inline constexpr uint64_t kDayMs = 86'400'000;
inline constexpr uint64_t kShortestComparedMs = 36 * kDayMs / 24;

struct Comparison {
  // In the order of kCandidateNames. All have the power state of the cheapest fixed pool.
  std::array<PoolSpec, 3> pools = {};
  std::array<Outcome, 3> outcomes = {};
  size_t best = 0;  // the cheapest that reaches the goal, or else the warmest
  // Whether each is at most a percentage point short of the warm share, for at most three quarters of the best's cost.
  std::array<bool, 3> is_near_miss = {};
};

// Where the later part begins: at the whole week nearest to the middle, or the whole day if there are under ten days.
// `length_ms` is at least kShortestComparedMs.
[[nodiscard]] uint64_t start_of_later_part_ms(uint64_t length_ms);

// The later part begins at `conditions.judged_from_ms`. Empty if no fixed pool reaches the goal in the earlier part.
[[nodiscard]] std::optional<Comparison> compare_pools(std::span<const DemandStep> demand, const Goal& goal,
                                                      std::span<const Power> powers, const std::string& time_zone,
                                                      const Conditions& conditions, const OnProgress& on_progress);

}  // namespace sluice::pools
