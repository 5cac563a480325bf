#include "engine/pool_sizing/schedule_fit.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "engine/pool_sizing/bisect.h"
#include "engine/pool_sizing/counting_model.h"

namespace sluice::pools {
namespace {

constexpr size_t kDays = 7;
constexpr size_t kHours = 24;
constexpr int64_t kHourSeconds = 3600;
constexpr double kBusyDayRatio = 1.5;  // of the quietest busy day's scale-outs to the busiest quiet day's
constexpr double kChangeShare = 0.01;  // of a constant pool's cost, which a change of size must save
constexpr uint64_t kMostRounds = 6;
// The price of a cold scale-out, in machine hours, is tried in steps of a sixteenth of a doubling.
constexpr uint64_t kPriceSteps = 1024;
double price_at(uint64_t step) { return std::exp2(static_cast<double>(step) / 16 - 24); }

using ByHourOfWeek = std::array<double, kDays * kHours>;  // from the start of Monday

// Which hour of the week each time of a history is on a zone's clock.
class WeekClock {
 public:
  WeekClock(const std::string& time_zone, const Conditions& conditions, uint64_t length_ms) {
    const auto start_ms = static_cast<int64_t>(conditions.start_unix_ms);
    const auto end_ms = static_cast<int64_t>(length_ms);
    constexpr int64_t kEpochHourOfWeek = 3 * kHours;  // 1970 began on a Thursday
    for (int64_t hour = start_ms / 1000 / kHourSeconds - static_cast<int64_t>(kHours);; ++hour) {
      const int64_t local_s = hour * kHourSeconds;
      const std::optional<LocalSecond> second =
          conditions.time_zones == nullptr ? std::nullopt : conditions.time_zones(time_zone, local_s);
      const int64_t begins_ms = (second ? second->begins_s : local_s) * 1000 - start_ms;
      if (!begins_ms_.empty()) {
        const int64_t seen_ms = std::min(begins_ms, end_ms) - std::max<int64_t>(begins_ms_.back(), 0);
        hours_seen_[hours_of_week_.back()] += static_cast<double>(std::max<int64_t>(seen_ms, 0)) / kHourMs;
      }
      if (begins_ms > end_ms) return;
      begins_ms_.push_back(begins_ms);
      hours_of_week_.push_back(static_cast<size_t>(hour + kEpochHourOfWeek) % hours_seen_.size());
    }
  }

  [[nodiscard]] size_t hour_of_week(uint64_t time_ms) const {
    const auto after = std::upper_bound(begins_ms_.begin(), begins_ms_.end(), static_cast<int64_t>(time_ms));
    return hours_of_week_[static_cast<size_t>(after - begins_ms_.begin()) - 1];
  }
  [[nodiscard]] const ByHourOfWeek& hours_seen() const { return hours_seen_; }

 private:
  std::vector<int64_t> begins_ms_;
  std::vector<size_t> hours_of_week_;
  ByHourOfWeek hours_seen_ = {};
};

struct Level {
  uint64_t keep = 0;
  ByHourOfWeek cold = {};
};

// The sum over a set of days, which is as in Schedule::days, for one hour of the day.
double sum_of(const ByHourOfWeek& values, uint32_t days, size_t hour) {
  double sum = 0;
  for (size_t day = 0; day < kDays; ++day) sum += (days >> day & 1) != 0 ? values[day * kHours + hour] : 0;
  return sum;
}

double sum_of(const ByHourOfWeek& values, uint32_t days) {
  double sum = 0;
  for (size_t hour = 0; hour < kHours; ++hour) sum += sum_of(values, days, hour);
  return sum;
}

// Splits the week at the widest gap between the days' rates. Less than a week of history cannot tell days apart.
std::vector<uint32_t> kinds_of_day(const ByHourOfWeek& scale_outs, const ByHourOfWeek& hours_seen) {
  std::array<std::pair<double, uint32_t>, kDays> rates = {};
  for (size_t day = 0; day < kDays; ++day) {
    const double hours = sum_of(hours_seen, 1U << day);
    if (hours < kHours - 1) return {kEveryDay};
    rates[day] = {(sum_of(scale_outs, 1U << day) + 1) / hours, 1U << day};
  }
  std::sort(rates.begin(), rates.end());
  std::vector<uint32_t> kinds = {kEveryDay};
  double widest = kBusyDayRatio;
  uint32_t quiet = 0;
  for (size_t at = 0; at + 1 < kDays; ++at) {
    quiet |= rates[at].second;
    if (const double ratio = rates[at + 1].first / rates[at].first; ratio > widest) {
      widest = ratio;
      kinds = {kEveryDay & ~quiet, quiet};
    }
  }
  return kinds;
}

struct DayPlan {
  uint32_t days = 0;
  std::array<uint64_t, kHours> keeps = {};
  double cold = 0;
};

class Planner {
 public:
  Planner(std::vector<Level> levels, const ByHourOfWeek& hours_seen, uint64_t constant_keep)
      : levels_(std::move(levels)),
        hours_seen_(hours_seen),
        constant_keep_(static_cast<double>(constant_keep)),
        kinds_(kinds_of_day(levels_.front().cold, hours_seen)) {}  // with no machines, every scale-out is cold

  [[nodiscard]] std::vector<DayPlan> plan_for(double most_cold) const {
    return plan_at(price_at(bisect(0, kPriceSteps, [&](uint64_t step) {
      double cold = 0;
      for (const DayPlan& day : plan_at(price_at(step))) cold += day.cold;
      return cold <= most_cold;
    })));
  }

 private:
  [[nodiscard]] std::vector<DayPlan> plan_at(double cold_price) const {
    std::vector<DayPlan> plan;
    plan.reserve(kinds_.size());
    for (const uint32_t days : kinds_) plan.push_back(plan_day(days, cold_price));
    return plan;
  }

  // costs[hour][level] is the least that the day costs up to the end of that hour, if the hour has that level.
  [[nodiscard]] DayPlan plan_day(uint32_t days, double cold_price) const {
    const double change_price = kChangeShare * constant_keep_ * sum_of(hours_seen_, days);
    std::vector<std::vector<double>> costs(kHours, std::vector<double>(levels_.size()));
    const auto cheapest_in = [&](size_t hour) {
      return static_cast<size_t>(std::min_element(costs[hour].begin(), costs[hour].end()) - costs[hour].begin());
    };
    const auto by_changing_after = [&](size_t hour) { return costs[hour][cheapest_in(hour)] + change_price; };
    for (size_t hour = 0; hour < kHours; ++hour) {
      const double by_changing = hour == 0 ? 0 : by_changing_after(hour - 1);
      for (size_t at = 0; at < levels_.size(); ++at) {
        costs[hour][at] = (hour == 0 ? 0 : std::min(costs[hour - 1][at], by_changing)) +
                          static_cast<double>(levels_[at].keep) * sum_of(hours_seen_, days, hour) +
                          cold_price * sum_of(levels_[at].cold, days, hour);
      }
    }
    DayPlan plan{.days = days};
    size_t at = cheapest_in(kHours - 1);
    for (size_t hour = kHours; hour-- > 0;) {
      if (costs[hour][at] > by_changing_after(hour)) at = cheapest_in(hour);
      plan.keeps[hour] = levels_[at].keep;
      plan.cold += sum_of(levels_[at].cold, days, hour);
    }
    return plan;
  }

  std::vector<Level> levels_;
  ByHourOfWeek hours_seen_;
  double constant_keep_;
  std::vector<uint32_t> kinds_;
};

// Every size up to 32, and then sizes a sixteenth apart, until one leaves nothing cold.
std::vector<Level> levels_of(CountingModel& model, Power power, const WeekClock& clock, const OnProgress& on_progress) {
  const uint64_t most = model.least_keep(power, 0);
  std::vector<Level> levels;
  for (uint64_t keep = 0;; keep = std::min(most, keep + std::max<uint64_t>(keep / 16, 1))) {
    on_progress(static_cast<double>(keep) / static_cast<double>(most + 1));
    Level& level = levels.emplace_back(Level{keep});
    std::ignore = model.count({keep, keep, power}, UINT64_MAX, [&](uint64_t time_ms, uint64_t count) {
      level.cold[clock.hour_of_week(time_ms)] += static_cast<double>(count);
    });
    if (keep == most) return levels;
  }
}

PoolSpec pool_of(const std::vector<DayPlan>& plan, Power power, const std::string& time_zone,
                 const PoolSpec& settings) {
  uint64_t least = UINT64_MAX;
  for (const DayPlan& day : plan) least = std::min(least, *std::min_element(day.keeps.begin(), day.keeps.end()));
  std::vector<Schedule> schedules;
  for (const DayPlan& day : plan) {
    for (uint32_t hour = 0; hour < kHours; ++hour) {
      const uint64_t keep = day.keeps[hour];
      if (keep == least) continue;
      if (hour == 0 || keep != day.keeps[hour - 1]) schedules.push_back({day.days, hour * 60, 0, time_zone, keep});
      schedules.back().end_minute = (hour + 1) * 60;
    }
  }
  PoolSpec pool = with_shape(settings, {least, least, power});
  pool.schedules = text_of(schedules);
  return pool;
}

}  // namespace

PoolSpec fit_schedule(std::span<const DemandStep> demand, const Goal& goal, Power power, const std::string& time_zone,
                      const Conditions& conditions, const OnProgress& on_progress) {
  CountingModel model(demand, conditions);
  const WeekClock clock(time_zone, conditions, demand.back().time_ms);
  const uint64_t most_cold = goal.most_cold(model.scale_outs(), conditions.durations);
  const Planner planner(levels_of(model, power, clock, part_of(on_progress, 0, 0.25)), clock.hours_seen(),
                        model.least_keep(power, most_cold));

  // The plan takes each hour alone, and knows only the plain settings. So the fleet tries it, and a plan that turns out
  // too cold is made again for that much less.
  auto planned_cold = static_cast<double>(most_cold);
  for (uint64_t round = 1;; ++round) {
    PoolSpec pool = pool_of(planner.plan_for(planned_cold), power, time_zone, conditions.settings);
    if (round == kMostRounds || planned_cold == 0) return pool;
    const double from = 1 - 0.75 / static_cast<double>(round);
    const Outcome outcome = simulate_pool(demand, pool, conditions, nullptr,
                                          part_of(on_progress, from, 1 - 0.75 / static_cast<double>(round + 1)));
    if (goal.is_met_by(outcome)) return pool;
    const double shortfall = static_cast<double>(most_cold) / static_cast<double>(outcome.cold + 1);
    planned_cold = std::floor(planned_cold * std::min(shortfall, 1 - 0.05 * static_cast<double>(round)));
  }
}

}  // namespace sluice::pools
