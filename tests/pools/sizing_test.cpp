#include "engine/pool_sizing/sizing.h"

#include <gmock/gmock.h>

#include <random>

#include "engine/pool_sizing/comparison.h"
#include "engine/pool_sizing/counting_model.h"
#include "engine/pool_sizing/schedule_fit.h"
#include "io/pools/time_zones.h"

namespace sluice::pools {
namespace {

using Demand = std::vector<DemandStep>;

constexpr uint64_t kMinute = 60'000;
constexpr uint64_t kHour = 60 * kMinute;
constexpr Power kPowers[] = {Power::running, Power::deallocated, Power::hibernated};

void no_progress(double) {}

Demand random_demand(std::mt19937_64& random, size_t steps, uint64_t unit_ms, uint64_t peak) {
  Demand demand{{0, random() % (peak + 1)}};
  while (demand.size() < steps) {
    const uint64_t nearby = std::clamp<uint64_t>(demand.back().instances + random() % 5, 2, peak + 2) - 2;
    demand.push_back(
        {demand.back().time_ms + random() % 4 * unit_ms, random() % 4 == 0 ? random() % (peak + 1) : nearby});
  }
  return demand;
}

// Every ten minutes `busy` instances come for a minute, on weekdays from 08:00 to 18:00, and otherwise one does.
Demand office_demand(uint64_t days, uint64_t busy) {
  Demand demand(1);
  for (uint64_t time_ms = 0; time_ms < days * kDayMs; time_ms += 10 * kMinute) {
    const uint64_t hour = time_ms / kHour % 24;
    demand.push_back({time_ms, time_ms / kDayMs % 7 < 5 && hour >= 8 && hour < 18 ? busy : 1});
    demand.push_back({time_ms + kMinute, 0});
  }
  return demand;
}

auto counted_figures(const Outcome& outcome) {
  return std::tuple(outcome.warm, outcome.cold, outcome.median_wait_ms, outcome.p95_wait_ms, outcome.worst_wait_ms,
                    outcome.mean_wait_ms);
}

// The times are small multiples of one unit, so that many things fall due at the same instant.
TEST(CountingModel, GivesWhatTheFleetGives) {
  for (uint64_t seed = 1; seed <= 3000; ++seed) {
    std::mt19937_64 random(seed);
    const auto duration_ms = [&] { return random() % 6 * 1000; };
    Conditions conditions{.durations = {duration_ms(), duration_ms(), duration_ms(), duration_ms()},
                          .prices = {100, 10, 1}};
    if (seed % 2 == 0) conditions.settings.delay_ms = duration_ms();
    if (seed % 5 == 0) conditions.zones = {"1"};
    ASSERT_TRUE(can_be_counted(conditions));
    const uint64_t peak = 1 + random() % 12;
    const Demand demand = random_demand(random, 1 + random() % 40, seed % 7 == 0 ? 333 : 1000, peak);
    const uint64_t max = random() % (2 * peak);
    const PoolShape shape{max, random() % (max + 1), kPowers[seed % 3]};

    CountingModel model(demand, conditions);
    const Outcome counted = model.outcome_of(shape, model.count(shape).value_or(PoolCounts{}));
    const Outcome replayed = simulate(demand, shape, conditions);
    ASSERT_EQ(counted_figures(counted), counted_figures(replayed)) << "seed " << seed;
    ASSERT_NEAR(counted.idle_machine_hours, replayed.idle_machine_hours, 1e-11) << "seed " << seed;
    ASSERT_NEAR(counted.cost, replayed.cost, 1e-9) << "seed " << seed;
    ASSERT_TRUE(model.count(shape, counted.cold));
    ASSERT_TRUE(counted.cold == 0 || !model.count(shape, counted.cold - 1));
  }
}

TEST(CountingModel, LeavesToTheFleetWhatItDoesNotKnow) {
  EXPECT_FALSE(can_be_counted({.settings = {.health = {.max_age_ms = kHour}}}));
  EXPECT_FALSE(can_be_counted({.settings = {.reuse_on_scale_in = true}}));
  EXPECT_FALSE(can_be_counted({.zones = {"1", "2"}}));
  EXPECT_FALSE(can_be_counted({.incidents = {.death_every_ms = kHour}}));
}

Conditions with_everything(uint64_t seed) {
  Conditions conditions{.zones = {"1", "2", "3"}, .time_zones = system_time_zones};
  conditions.incidents = {{{"2", 3 * kHour, 9 * kHour}}, ModelChange{12 * kHour}, 2 * kHour};
  if (seed % 2 == 0) conditions.incidents.model_change = {12 * kHour, 15 * kHour};
  PoolSpec& pool = conditions.settings;
  pool.max_ready = 12;
  pool.min_ready = 1;
  pool.delay_ms = kMinute;
  pool.health = {.probe_every_ms = kHour, .probe_on_claim = true, .max_age_ms = 8 * kHour};
  pool.max_unavailable = 2;
  pool.state_percents = {30, 30, 40};
  pool.reuse_on_scale_in = seed % 3 != 0;
  pool.schedules = "Mon-Fri 08:00-18:00 Europe/Berlin keep=6";
  pool.dynamic = true;
  return conditions;
}

TEST(PoolSimulation, LaterDemandChangesNothingEarlier) {
  for (uint64_t seed = 1; seed <= 6; ++seed) {
    std::mt19937_64 random(seed);
    const Conditions conditions = with_everything(seed);
    Demand demand = random_demand(random, 600, 2 * kMinute, 15);
    const size_t changed = 80 * seed;
    const uint64_t changed_ms = demand[changed].time_ms;
    std::vector<TimelinePoint> timelines[2];
    for (std::vector<TimelinePoint>& timeline : timelines) {
      const Outcome outcome = simulate_pool(demand, conditions.settings, conditions, &timeline);
      EXPECT_EQ(outcome.warm + outcome.cold, scale_outs_in(demand)) << "seed " << seed;
      EXPECT_EQ(outcome.effects.dead_handed_out, 0) << "seed " << seed;
      EXPECT_LT(outcome.worst_wait_ms, 4 * kHour) << "seed " << seed;
      demand.resize(changed + 20);
      for (size_t at = changed; at < demand.size(); ++at) demand[at].instances = 40 + at % 2 * 30;
    }
    EXPECT_NE(timelines[0], timelines[1]);
    for (std::vector<TimelinePoint>& timeline : timelines) {
      std::erase_if(timeline, [&](const TimelinePoint& point) { return point.time_ms >= changed_ms; });
    }
    EXPECT_GT(timelines[0].size(), changed / 2);
    EXPECT_TRUE(timelines[0] == timelines[1]) << "seed " << seed;
  }
}

TEST(PoolSimulation, TimesEachWaitUntilTheInstanceRuns) {
  const Demand demand{{0, 0}, {kHour, 3}};
  Conditions conditions;
  conditions.settings.state_percents = {50, 50, 0};
  conditions.settings.health.probe_on_claim = true;
  const Outcome outcome = simulate(demand, {2, 2}, conditions);
  EXPECT_EQ(outcome.median_wait_ms, 62'000);
  EXPECT_DOUBLE_EQ(outcome.mean_wait_ms, (2'000 + 62'000 + 300'000) / 3.0);

  // The only zone is out for an hour, in which every create fails.
  const Outcome stuck = simulate(demand, {}, {.zones = {"1"}, .incidents = {{{"1", 0, 2 * kHour}}}});
  EXPECT_GE(stuck.median_wait_ms, kHour);
  EXPECT_LE(stuck.worst_wait_ms, kHour + 20 * kMinute);
  EXPECT_GT(simulate(demand, {}, {.zones = {"1"}, .incidents = {{{"1", 0, UINT64_MAX}}}}).median_wait_ms, kDayMs);
}

TEST(PoolSimulation, TheJudgedPartAndTheRestAddUpToTheWhole) {
  const Demand demand = office_demand(2, 5);
  const auto in_first_day = [](const DemandStep& step) { return step.time_ms < kDayMs; };
  Demand first(demand.begin(), std::partition_point(demand.begin(), demand.end(), in_first_day));
  first.push_back({kDayMs, 0});
  const Outcome whole = simulate(demand, {3, 3}, {});
  const Outcome earlier = simulate(first, {3, 3}, {});
  const Outcome later = simulate(demand, {3, 3}, {.judged_from_ms = kDayMs});
  EXPECT_EQ(std::pair(earlier.warm + later.warm, earlier.cold + later.cold), std::pair(whole.warm, whole.cold));
  EXPECT_NEAR(earlier.cost + later.cost, whole.cost, 1e-9);
  EXPECT_GT(later.cold, 0);
}

TEST(PoolSizing, ATieGoesToTheQuickerStateAtAnyGoal) {
  for (uint64_t seed = 1; seed <= 20; ++seed) {
    std::mt19937_64 random(seed);
    const Demand demand = random_demand(random, 60, 77'777, 8);
    Conditions conditions;
    if (seed % 2 == 0) std::swap(conditions.durations.start_ms, conditions.durations.resume_ms);
    if (seed % 5 == 0) conditions.zones = {"1", "2"};
    const double percent = 5 * static_cast<double>(seed);
    const Sizing sizing = find_sizes(demand, percent, std::span(kPowers).subspan(1), conditions, no_progress);
    EXPECT_EQ(sizing.choices.at(0).shape.power, seed % 2 == 0 ? Power::deallocated : Power::hibernated) << seed;
  }
}

TEST(PoolSizing, AGoalForTheWaitFindsWhatTryingEveryPoolFinds) {
  for (uint64_t seed = 1; seed <= 8; ++seed) {
    std::mt19937_64 random(seed);
    const Demand demand = random_demand(random, 40, 3 * kMinute, 5);
    const Goal goal(seed % 3 == 0 ? 100 : 0, std::array{0, 30'000, 299'999, 300'000}[seed % 4]);
    double least_cost = 1e9;
    for (const Power power : kPowers) {
      for (uint64_t max = 0; max <= 10; ++max) {
        for (uint64_t min = 0; min <= max; ++min) {
          const Outcome outcome = simulate(demand, {max, min, power}, {});
          if (goal.is_met_by(outcome)) least_cost = std::min(least_cost, outcome.cost);
        }
      }
    }
    EXPECT_NEAR(find_sizes(demand, goal, kPowers, {}, no_progress).choices.at(0).cost, least_cost, 1e-9) << seed;
  }
}

TEST(ScheduleFit, FindsTheBusyHoursOnTheClockOfTheTimeZone) {
  const Demand demand = office_demand(14, 9);
  const auto fit = [&](const std::string& time_zone, uint64_t later_ms) {
    const Conditions conditions{.time_zones = system_time_zones, .start_unix_ms = kUndatedStartMs + later_ms};
    const PoolSpec pool = fit_schedule(demand, 100, Power::running, time_zone, conditions, no_progress);
    EXPECT_EQ(std::pair(pool.max_ready, pool.min_ready), (std::pair<uint64_t, uint64_t>(1, 1)));
    return pool.schedules;
  };
  EXPECT_EQ(fit("UTC", 0), "Mon-Fri 08:00-18:00 UTC keep=9");
  EXPECT_EQ(fit("America/New_York", 0), "Mon-Fri 03:00-13:00 America/New_York keep=9");
  EXPECT_EQ(fit("Asia/Kolkata", 30 * kMinute), "Mon-Fri 14:00-24:00 Asia/Kolkata keep=9");
  EXPECT_EQ(fit("UTC", 6 * kDayMs), "Mon-Thu,Sun 08:00-18:00 UTC keep=9");
}

TEST(PoolComparison, FitsOnTheEarlierPartAlone) {
  const Conditions conditions{.judged_from_ms = 7 * kDayMs};
  Demand demand = office_demand(14, 6);
  std::vector<double> shares;
  const auto compare = [&] {
    shares.clear();
    return compare_pools(demand, 99, kPowers, "UTC", conditions, [&](double share) { shares.push_back(share); })
        .value_or(Comparison{});
  };
  const Comparison calm = compare();
  EXPECT_TRUE(std::is_sorted(shares.begin(), shares.end(), [](double a, double b) { return a < b - 1e-9; }));
  for (DemandStep& step : demand) step.instances *= step.time_ms < conditions.judged_from_ms ? 1 : 3;
  const Comparison busy = compare();
  EXPECT_TRUE(calm.pools == busy.pools);
  EXPECT_EQ(calm.outcomes[1].cold, 0);
  EXPECT_LT(calm.outcomes[1].cost, 0.6 * calm.outcomes[0].cost);
  EXPECT_NE(calm.best, 0);
  EXPECT_GT(busy.outcomes[1].cold, busy.outcomes[1].warm);
  EXPECT_EQ(kCandidateNames[busy.best], "dynamic");
}

TEST(PoolComparison, SplitsAtAWholeWeekOrDay) {
  EXPECT_EQ(start_of_later_part_ms(kShortestComparedMs), kDayMs);
  EXPECT_EQ(start_of_later_part_ms(7 * kDayMs), 4 * kDayMs);
  EXPECT_EQ(start_of_later_part_ms(31 * kDayMs), 14 * kDayMs);
  EXPECT_EQ(start_of_later_part_ms(56 * kDayMs - kHour), 28 * kDayMs);
}

}  // namespace
}  // namespace sluice::pools
