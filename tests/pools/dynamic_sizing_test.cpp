#include <cmath>
#include <deque>
#include <numbers>
#include <random>

#include "engine/pool_sizing/simulator.h"
#include "engine/pools/demand_forecast.h"
#include "io/pools/journal_rows.h"
#include "tests/pools/timed_pool.h"

namespace sluice::pools {
namespace {

constexpr uint64_t kHour = 60 * kMinute;
constexpr uint64_t kDay = 24 * kHour;
const std::string kMonday = "2026-01-05 00:00";

// Jobs that come at random, and mostly on weekdays from 8 to 18.
struct Office {
  const char* name;
  double day_jobs_per_hour;
  double night_jobs_per_hour;
  double job_minutes;
  double jobs_per_burst = 1;
  double day_to_day_spread = 0;
  bool peaks_at_midday = false;
  double hours_earlier_from_week_5 = 0;
  uint64_t first_day = 0;  // 0 is Monday
};

// The standard library's distributions differ between its makers, so these are worked out here.
class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}
  double uniform() { return (static_cast<double>(random_() >> 11) + 0.5) / 0x1p53; }
  double exponential() { return -std::log(uniform()); }
  double log_normal(double spread) {
    const double radius = std::sqrt(2 * exponential());
    return std::exp(spread * radius * std::cos(2 * std::numbers::pi * uniform()) - spread * spread / 2);
  }

 private:
  std::mt19937_64 random_;
};

std::vector<DemandStep> jobs_of(const Office& office, uint64_t days, uint64_t seed) {
  Dice dice(seed);
  std::vector<std::pair<uint64_t, int>> changes;
  double day_factor = 1;
  for (uint64_t minute = 0; minute < days * kMinutesPerDay; ++minute) {
    const uint64_t day = minute / kMinutesPerDay;
    if (minute % kMinutesPerDay == 0) day_factor = dice.log_normal(office.day_to_day_spread);
    const double hour =
        static_cast<double>(minute % kMinutesPerDay) / 60 + (day >= 28 ? office.hours_earlier_from_week_5 : 0);
    const bool is_open = (office.first_day + day) % 7 < 5 && hour >= 8 && hour < 18;
    const double shape = office.peaks_at_midday ? std::sin(std::numbers::pi * (hour - 8) / 10) : 1;
    const double per_hour = std::max(office.night_jobs_per_hour, is_open ? office.day_jobs_per_hour * shape : 0);
    const double bursts = per_hour * day_factor / 60 / office.jobs_per_burst;
    for (double passed = dice.exponential(); passed < bursts;) {
      const uint64_t start_ms = minute * kMinute + static_cast<uint64_t>(passed / bursts * kMinute);
      do {
        changes.emplace_back(start_ms, 1);
        changes.emplace_back(start_ms + 1 + static_cast<uint64_t>(office.job_minutes * kMinute * dice.log_normal(0.6)),
                             -1);
      } while (dice.uniform() * office.jobs_per_burst > 1);
      passed += dice.exponential();
    }
  }
  std::sort(changes.begin(), changes.end());
  std::vector<DemandStep> demand = {{0, 0}};
  for (const auto& [time_ms, change] : changes) demand.push_back({time_ms, demand.back().instances + change});
  return demand;
}

// A quick model of a fixed pool, for a search through many. Returns the cost, or infinity if under 99% are warm.
double cost_of_fixed(const std::vector<DemandStep>& demand, const PoolShape& shape, const Conditions& conditions) {
  const bool stops = shape.power != Power::running;
  const uint64_t stop_ms = stops ? conditions.durations.stop_ms : 0;
  const Prices& prices = conditions.prices;
  const double running_per_ms = (prices.compute + prices.storage + prices.network) / kHourMs;
  const double ready_per_ms = stops ? (prices.storage + prices.network) / kHourMs : running_per_ms;
  std::deque<uint64_t> ready_at_ms(shape.max_ready, 0);
  double cost = 0;
  const auto pay = [&](uint64_t at_ms, uint64_t now_ms) {
    const double late_ms = static_cast<double>(now_ms) - static_cast<double>(at_ms);
    if (at_ms != 0)
      cost +=
          running_per_ms * std::clamp<double>(late_ms + static_cast<double>(stop_ms), 0, static_cast<double>(stop_ms));
    cost += ready_per_ms * std::max(late_ms, 0.0);
  };
  uint64_t instances = 0;
  uint64_t scale_outs = 0;
  uint64_t cold = 0;
  for (const DemandStep& step : demand) {
    if (step.instances > std::exchange(instances, step.instances)) {
      ++scale_outs;
      if (ready_at_ms.empty() || ready_at_ms.front() > step.time_ms) {
        ++cold;
      } else {
        pay(ready_at_ms.front(), step.time_ms);
        ready_at_ms.pop_front();
      }
    }
    const uint64_t target = std::max(shape.min_ready, shape.max_ready - std::min(shape.max_ready, instances));
    for (; ready_at_ms.size() > target; ready_at_ms.pop_back()) pay(ready_at_ms.back(), step.time_ms);
    ready_at_ms.resize(target, step.time_ms + conditions.durations.create_ms + stop_ms);
  }
  for (const uint64_t at_ms : ready_at_ms) pay(at_ms, demand.back().time_ms);
  return cold * 100 <= scale_outs ? cost : INFINITY;
}

// Each minimum's least maximum is no greater than that of the minimum below, so one walk finds them all.
Outcome cheapest_fixed_pool(const std::vector<DemandStep>& demand, Power power, const Conditions& conditions) {
  PoolShape shape{.max_ready = 1, .power = power};
  while (std::isinf(cost_of_fixed(demand, shape, conditions))) shape.max_ready *= 2;
  std::pair<double, PoolShape> best{INFINITY, shape};
  while (shape.min_ready <= shape.max_ready) {
    const double cost = cost_of_fixed(demand, shape, conditions);
    best = std::min(best, {cost, shape});
    std::isinf(cost) ? ++shape.min_ready : --shape.max_ready;
  }
  const Outcome outcome = simulate(demand, best.second, conditions);
  EXPECT_NEAR(outcome.cost, best.first, best.first / 1000) << "the quick model is wrong";
  EXPECT_GE(outcome.warm_percent(), 99);
  return outcome;
}

struct Trial {
  Outcome outcome;
  double later_warm_percent = 0;
  uint64_t deleted_unused = 0;
};

Trial try_dynamic(const std::vector<DemandStep>& demand, const PoolSpec& spec, uint64_t first_day = 0) {
  Fleet fleet({.remember_ms = 0, .is_watched = false}, {});
  const uint64_t start_ms = utc_ms(kMonday) + first_day * kDay;
  fleet.advance(start_ms);
  fleet.register_subscription(kSetId.subscription);
  fleet.put_scale_set({.id = kSetId, .hibernation = true}, 0);
  PoolSpec named = spec;
  named.id = kPoolId;
  const ScaleSet& set = fleet.put_pool(named, kSetId);
  SimulatedProvisioner provisioner(Conditions{}.durations, {});
  Outcome earlier;
  for (const DemandStep& step : demand) {
    provisioner.run_until(fleet, start_ms + step.time_ms);
    fleet.scale(set, step.instances);
    if (step.time_ms < demand.back().time_ms / 2) earlier = {.warm = set.activity.warm, .cold = set.activity.cold};
  }
  const Outcome whole{.warm = set.activity.warm, .cold = set.activity.cold, .cost = set.activity.usage.cost};
  return {whole, Outcome{.warm = whole.warm - earlier.warm, .cold = whole.cold - earlier.cold}.warm_percent(),
          fleet.take_changes().counters.last_machine - whole.warm - whole.cold - set.pooled_count()};
}

class EightWeeksOfOfficeHours : public testing::TestWithParam<Office> {};

TEST_P(EightWeeksOfOfficeHours, AreServed98PercentWarmFor60PercentOfTheCheapestFixedPool) {
  const Office& office = GetParam();
  uint64_t seed = 0;
  for (const Power power : {Power::running, Power::deallocated, Power::hibernated}) {
    SCOPED_TRACE("seed " + std::to_string(++seed));
    const std::vector<DemandStep> demand = jobs_of(office, 56, seed);
    const Trial trial = try_dynamic(demand, {.max_ready = 500, .power = power, .dynamic = true}, office.first_day);
    const double cost_percent = 100 * trial.outcome.cost / cheapest_fixed_pool(demand, power, {}).cost;
    std::printf("%s, %s: %.1f%% warm, %.1f%% in the later half, for %.0f%% of the cost; %.1f deleted a day\n",
                office.name, std::string(kPowerNames[static_cast<size_t>(power)]).c_str(), trial.outcome.warm_percent(),
                trial.later_warm_percent, cost_percent, static_cast<double>(trial.deleted_unused) / 56);
    EXPECT_GE(trial.outcome.warm_percent(), 98);
    EXPECT_GE(trial.later_warm_percent, 98);
    EXPECT_LE(cost_percent, 60);
    EXPECT_LE(trial.deleted_unused, trial.outcome.warm / 10);
  }
}

INSTANTIATE_TEST_SUITE_P(DynamicSizing, EightWeeksOfOfficeHours,
                         testing::Values(Office{"Busy", 120, 3, 10}, Office{"Quiet", 12, 0.5, 45},
                                         Office{"IdleAtNight", 6, 0, 20},
                                         Office{.name = "MiddayPeak",
                                                .day_jobs_per_hour = 60,
                                                .night_jobs_per_hour = 2,
                                                .job_minutes = 2,
                                                .peaks_at_midday = true},
                                         Office{.name = "UnevenDays",
                                                .day_jobs_per_hour = 40,
                                                .night_jobs_per_hour = 1,
                                                .job_minutes = 15,
                                                .day_to_day_spread = 0.35},
                                         Office{.name = "Bursts",
                                                .day_jobs_per_hour = 60,
                                                .night_jobs_per_hour = 0.5,
                                                .job_minutes = 10,
                                                .jobs_per_burst = 3},
                                         Office{.name = "FromSaturdayIntoSummerTime",
                                                .day_jobs_per_hour = 40,
                                                .night_jobs_per_hour = 1,
                                                .job_minutes = 10,
                                                .hours_earlier_from_week_5 = 1,
                                                .first_day = 5}),
                         [](const auto& office) { return office.param.name; });

TEST(DynamicSizing, ServesTheShareThatIsAskedFor) {
  const std::vector<DemandStep> demand = jobs_of({"", 60, 2, 10, 1.5}, 56, 1);
  for (const double percent : {80.0, 95.0, 99.5}) {
    const Trial trial = try_dynamic(demand, {.max_ready = 100, .dynamic = true, .warm_percent = percent});
    EXPECT_NEAR(trial.later_warm_percent, percent, (100 - percent) / 3);
  }
}

// One scale-out at even intervals, each of which ends at once.
void draw_on(TimedPool& pool, uint64_t per_hour, uint64_t duration_ms) {
  const uint64_t end_ms = pool.now_ms() + duration_ms;
  while (pool.now_ms() < end_ms) {
    pool.fleet->scale(pool.set(), 1);
    pool.fleet->scale(pool.set(), 0);
    pool.run_to(std::min(end_ms, pool.now_ms() + kHour / per_hour));
  }
}

void work_days(TimedPool& pool, int days) {
  for (int day = 0; day < days; ++day) {
    pool.run_to(pool.now_ms() + 8 * kHour);
    draw_on(pool, 120, 2 * kHour);
    pool.run_to(pool.now_ms() + 14 * kHour);
  }
}

TEST(DynamicSizing, OnItsFirstDayKeepsAFewFollowsASurgeWithinMinutesAndThenLetsGo) {
  TimedPool pool(kMonday, {.max_ready = 1000, .dynamic = true});
  EXPECT_THAT(pool.at("2026-01-05 00:05").ready_count(), testing::AllOf(testing::Ge(2), testing::Le(5)));
  EXPECT_LE(pool.at("2026-01-05 08:00").target(), 1);
  draw_on(pool, 240, 15 * kMinute);
  const uint64_t cold = pool.set().activity.cold;
  EXPECT_LE(cold, 35);
  draw_on(pool, 240, 3 * kHour);
  EXPECT_EQ(pool.set().activity.cold, cold);
  EXPECT_LE(pool.set().target(), 50);
  EXPECT_LE(pool.at("2026-01-05 20:00").target(), 2);
}

TEST(DynamicSizing, IsReadyBeforeTheSecondMorningAndForecastsIt) {
  TimedPool pool(kMonday, {.max_ready = 1000, .dynamic = true});
  work_days(pool, 1);
  EXPECT_LE(pool.at("2026-01-06 06:00").target(), 2);
  const std::vector<uint64_t> forecast = hourly_forecast(pool.set().activity.target.demand, pool.set().demand_history);
  EXPECT_THAT(std::vector(forecast.begin(), forecast.begin() + 5),
              testing::ElementsAre(testing::Le(1), testing::Le(1), testing::Ge(115), testing::Le(125), testing::Le(1)));
  EXPECT_GE(pool.at("2026-01-06 08:00").ready_count(), 10);
}

TEST(DynamicSizing, StaysBetweenMinAndMaxHoweverManyInstancesThereAre) {
  TimedPool pool(kMonday, {.max_ready = 8, .min_ready = 5, .dynamic = true});
  EXPECT_EQ(pool.at("2026-01-05 12:00").ready_count(), 5);
  pool.fleet->scale(pool.set(), 1000);
  EXPECT_EQ(pool.set().target(), 8);
  pool.put({.max_ready = 6, .dynamic = true});
  EXPECT_EQ(pool.set().pooled_count(), 6);
  EXPECT_LT(pool.at("2026-01-05 14:00").demand_history.caution, 0.01);  // a larger forecast would not have helped
}

TEST(DynamicSizing, APoolThatTurnsDynamicKeepsItsMachinesForHalfAnHour) {
  TimedPool pool(kMonday, {.max_ready = 20, .min_ready = 20});
  pool.at("2026-01-05 12:00");
  pool.put({.max_ready = 50, .dynamic = true});
  EXPECT_EQ(pool.at("2026-01-05 12:20").ready_count(), 20);
  EXPECT_LE(pool.at("2026-01-05 12:30").ready_count(), 5);
}

TEST(DynamicSizing, APoolThatIsReadBackGoesOnAsTheOneThatWasSaved) {
  const PoolSpec spec{.max_ready = 100, .schedules = "Wed 12:00-13:00 Asia/Kolkata keep=9", .dynamic = true};
  TimedPool steady(kMonday, spec);
  TimedPool restarted(kMonday, spec);
  for (uint64_t round = 0; round < 60; ++round) {
    for (TimedPool* pool : {&steady, &restarted}) draw_on(*pool, 1 + round * 37 % 50, 67 * kMinute);
    restarted.restart_at(restarted.now_ms());
    ASSERT_EQ(restarted.set().target(), steady.set().target()) << round;
    ASSERT_EQ(restarted.set().activity.target.demand, steady.set().activity.target.demand) << round;
    ASSERT_EQ(restarted.set().activity.target.refill, steady.set().activity.target.refill) << round;
    ASSERT_EQ(restarted.set().demand_history, steady.set().demand_history) << round;
  }
  const Records saved = restarted.ledger.read();
  Records in_journal;
  for (const journal::Change& row : rows_of(saved)) add_row(in_journal, row.key, row.after);
  EXPECT_EQ(in_journal.activities, saved.activities);
  EXPECT_THAT(in_journal.demand_histories, testing::ElementsAre(steady.set().demand_history));

  restarted.fleet->delete_scale_set(restarted.set());
  restarted.restart_at(restarted.now_ms() + kDay);
  restarted.save();
  EXPECT_THAT(restarted.ledger.read().demand_histories, testing::IsEmpty());
}

TEST(DynamicSizing, TimeSpentDownIsNotLearnedAsQuiet) {
  TimedPool pool(kMonday, {.max_ready = 100, .dynamic = true});
  work_days(pool, 7);
  const DemandHistory learned = pool.set().demand_history;
  EXPECT_EQ(hours_learned(learned), 168);
  pool.restart_at(pool.now_ms() + 700 * kDay + 7 * kHour);
  EXPECT_EQ(pool.set().demand_history, learned);
  pool.run_to(pool.now_ms() + kHour);
  EXPECT_GE(pool.set().ready_count(), 10);
}

TEST(DynamicSizing, AClaimDoesNotRewriteTheHistoryWhichStaysSmall) {
  TimedPool pool(kMonday, {.max_ready = 100, .dynamic = true});
  work_days(pool, 60);
  for (const journal::Change& row : rows_of({.demand_histories = pool.save().demand_histories})) {
    EXPECT_LT(row.after.size(), 2000);
  }
  pool.fleet->claim(pool.set(), {});
  EXPECT_THAT(pool.save().demand_histories, testing::IsEmpty());
}

TEST(DynamicSizing, ColdScaleOutsDuringAFaultAddNoCaution) {
  TimedPool pool(kMonday, {.max_ready = 100, .dynamic = true});
  pool.provisioner.refuse_to_fill_pools("no quota");
  for (int minute = 0; minute < 180; ++minute) {
    pool.run_to(pool.now_ms() + kMinute);
    pool.fleet->scale(pool.set(), pool.set().instances.size() + (pool.set().healthy() ? 0 : 1));
  }
  EXPECT_GT(pool.set().activity.cold, 30);
  EXPECT_LT(pool.set().demand_history.caution, 0.01);
}

TEST(DynamicSizing, AnImpossibleHistoryIsRefusedAsDamage) {
  TimedPool pool(kMonday, {.max_ready = 100, .dynamic = true});
  work_days(pool, 1);
  const Records saved = pool.save();
  const std::function<void(Records&)> damages[] = {
      [](Records& records) { records.demand_histories[0].mean_milli.pop_back(); },
      [](Records& records) { records.demand_histories[0].burstiness = 0; },
      [](Records& records) { records.activities[0].target.demand.last_hour = -1; },
      [](Records& records) { records.activities[0].target.review_at_ms = 0; },
      [](Records& records) { records.definitions[0].pool.schedules = "soon"; }};
  EXPECT_NO_THROW(Fleet({}, saved));
  for (const auto& damage : damages) {
    Records records = saved;
    damage(records);
    EXPECT_THROW(Fleet({}, records), std::runtime_error);
  }
}

}  // namespace
}  // namespace sluice::pools
