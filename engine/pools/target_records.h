// What a pool with schedules or dynamic sizing knows in order to set its target. The ledger saves these too.
#pragma once

#include <cstdint>
#include <vector>

namespace sluice::pools {

inline constexpr double kDefaultWarmPercent = 99;
inline constexpr double kLeastWarmPercent = 50;
inline constexpr double kMostWarmPercent = 99.99;

// How long a pooled machine takes from being wanted to being ready. All are 0 until one has been timed.
struct RefillTimes {
  uint64_t usual_ms = 0;
  uint64_t slowest_ms = 0;          // since `period_began_ms`
  uint64_t earlier_slowest_ms = 0;  // in the period before
  uint64_t period_began_ms = 0;

  bool operator==(const RefillTimes&) const = default;
};

// What the schedules ask for from now until `horizon_ms`, which is as long as machines need to get ready.
struct ScheduledSize {
  uint64_t horizon_ms = 0;
  uint64_t keep = 0;        // the most that a window in that time asks for
  bool covers_all = false;  // no part of that time is outside the windows

  bool operator==(const ScheduledSize&) const = default;
};

// Scale-outs are counted in steps of five minutes, and the steps are added up by the hour.
struct RecentDemand {
  uint64_t step = 0;  // the present one, counted from 1970; 0 if counting has not begun
  uint64_t step_count = 0;
  uint64_t hour_steps = 0;  // how many of this hour's steps have ended while the pool was counting
  uint64_t hour_count = 0;
  double hour_squares = 0;  // the sum of the squares of those steps' counts
  uint64_t hour_cold = 0;   // leaving out those that a larger forecast would not have served
  // Fading sums over the ended steps: of the scale-outs, and of the number that is usual at those times.
  double last_minutes = 0;
  double last_minutes_usual = 0;
  double last_hour = 0;
  double last_hour_usual = 0;
  // The scale set's tallies when they were last read.
  uint64_t seen_instance_id = 0;
  uint64_t seen_cold = 0;

  uint64_t size = 0;           // what the pool keeps for the forecast
  uint64_t surplus_steps = 0;  // for how long the forecast has asked for less
  uint64_t surplus_peak = 0;   // the most that it has asked for in that time

  bool operator==(const RecentDemand&) const = default;
};

struct TargetState {
  uint64_t review_at_ms = 0;  // a timer, which is set while the pool has schedules or dynamic sizing
  RefillTimes refill = {};
  ScheduledSize scheduled = {};
  RecentDemand demand = {};

  bool operator==(const TargetState&) const = default;
};

// What dynamic sizing has learned. It changes once an hour, and so is a record apart from those that a claim rewrites.
struct DemandHistory {
  uint64_t serial = 0;  // of the scale set
  // These three are empty, or have an entry for each hour of the week in UTC, from the start of Thursday.
  std::vector<uint64_t> weeks = {};           // how often the hour has been seen
  std::vector<uint64_t> mean_milli = {};      // its scale-outs, in thousandths
  std::vector<uint64_t> variance_milli = {};  // how unevenly they came: as much as the mean, if at random
  std::vector<uint64_t> latest_counts = {};   // the scale-outs of the latest hours, oldest first
  double burstiness = 1;                      // variance over mean, for the whole week
  double caution = 0;                         // rises while too many scale-outs are cold, and falls while too few are

  bool operator==(const DemandHistory&) const = default;
};

}  // namespace sluice::pools
