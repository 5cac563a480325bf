#pragma once

#include <optional>
#include <span>
#include <vector>

#include "engine/pool_sizing/simulator.h"

namespace sluice::pools {

struct Goal {
  Goal(double least_warm_percent = 0, std::optional<uint64_t> longest_p95_wait_ms = {})  // NOLINT(*-explicit-*)
      : warm_percent(least_warm_percent), p95_wait_ms(longest_p95_wait_ms) {}

  [[nodiscard]] bool is_met_by(const Outcome& outcome) const {
    return outcome.warm_percent() >= warm_percent && outcome.p95_wait_ms <= p95_wait_ms.value_or(UINT64_MAX);
  }
  // The share that must be warm: if a new machine takes too long, the goal for the wait needs 95%.
  [[nodiscard]] double needed_warm_percent(const Durations& durations) const;
  // With more cold scale-outs than this, the goal is missed.
  [[nodiscard]] uint64_t most_cold(uint64_t scale_outs, const Durations& durations) const;

  double warm_percent;
  std::optional<uint64_t> p95_wait_ms;
};

struct Sizing {
  // For each power state, up to three of the cheapest pools, each with the least maximum that reaches the goal with its
  // minimum. A dearer state may be worth its shorter wait. Cheapest first.
  std::vector<Outcome> choices;
  std::vector<Outcome> tried;  // the pools that were followed to the end
};

// Cheaper, or else warmer, or else quicker.
[[nodiscard]] bool is_better(const Outcome& a, const Outcome& b);

// Searches for the cheapest fixed pools that reach the goal. `choices` is empty if none can.
[[nodiscard]] Sizing find_sizes(std::span<const DemandStep> demand, const Goal& goal, std::span<const Power> powers,
                                const Conditions& conditions, const OnProgress& on_progress);

// Lets the fleet give the figures of the choices that were counted, or of the first few if the history is long. Its
// sums round differently, so this makes even the last digit of a cost the one that `simulate` gives.
void replay_choices(std::span<const DemandStep> demand, const Conditions& conditions, std::span<Outcome> choices,
                    const OnProgress& on_progress);

// The outcomes of these pools, by the quickest means that gives them.
[[nodiscard]] std::vector<Outcome> try_shapes(std::span<const DemandStep> demand, std::span<const PoolShape> shapes,
                                              const Conditions& conditions, const OnProgress& on_progress);

// The progress of the part of a job that lies between two of its shares.
[[nodiscard]] OnProgress part_of(const OnProgress& whole, double from, double to);

}  // namespace sluice::pools
