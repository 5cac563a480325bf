#include "engine/pools/demand_forecast.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace sluice::pools {
namespace {

constexpr uint64_t kStepsPerHour = 12;
constexpr uint64_t kHoursPerDay = 24;
constexpr uint64_t kHoursPerWeek = 168;
constexpr double kMilli = 1000;

// The latest week has at least one part in this many of an hour's average.
constexpr uint64_t kWeeksAveraged = 4;
// What is left of the two fading sums after a step.
constexpr double kMinutesFade = 0.5;
constexpr double kHourFade = 0.92;
// A new pool expects this many scale-outs in an hour, until it has seen otherwise.
constexpr double kFirstHourlyGuess = 6;
// Two days' counts that differ by more standard deviations than this do not differ by chance.
constexpr double kChanceDeviations = 2.25;
// The last minutes are a surge if chance would bring as many less often than this. A little more than the usual is
// always expected, so that one scale-out on a quiet night is none.
constexpr double kSurgeChance = 0.001;
constexpr double kNoSurgeCount = 0.25;
constexpr uint64_t kLargestSurge = 100'000;
// It takes about this many bursts for a measurement to outweigh what was assumed without it.
constexpr double kBurstsToShowLevel = 20;
constexpr double kBurstsToShowBurstiness = 60;
constexpr double kMostLevel = 2;
constexpr double kMostBurstiness = 10'000;
// A surplus that no scale-out takes is deleted after so many steps.
constexpr uint64_t kSurplusSteps = 6;

// A new pool, which knows least, accepts a shortage this much less often than it may be cold. Caution is the logarithm
// of how much rarer still a shortage is to be.
constexpr double kFirstMargin = 4.5;
constexpr double kCautionPerCold = 0.25;
constexpr double kMostCautionPerHour = 2;
constexpr double kLeastCaution = -5;
constexpr double kMostCaution = 6;

double real(uint64_t number) { return static_cast<double>(number); }

// What an hour usually brings.
struct Usual {
  double count = 0;
  double burstiness = 1;
};

// One hour of the week is a small sample, so it is averaged with the same hour of the days that differ from it only by
// chance. An hour that has not been seen takes after all other days, or else after the last hour.
Usual usual_in(uint64_t hour, const RecentDemand& recent, const DemandHistory& history) {
  double weeks = 0;
  double count = 0;
  double variance = 0;
  const size_t own = hour % kHoursPerWeek;
  const auto weeks_of = [&](size_t place) { return real(history.weeks[place]); };
  const auto mean_of = [&](size_t place) { return real(history.mean_milli[place]) / kMilli; };
  for (size_t other = hour % kHoursPerDay; other < history.weeks.size(); other += kHoursPerDay) {
    if (history.weeks[other] == 0) continue;
    if (history.weeks[own] != 0) {
      const double gap = mean_of(own) - mean_of(other);
      const double by_chance =
          history.burstiness * (mean_of(own) + mean_of(other)) / 2 * (1 / weeks_of(own) + 1 / weeks_of(other));
      if (gap * gap > kChanceDeviations * kChanceDeviations * by_chance) continue;
    }
    weeks += weeks_of(other);
    count += weeks_of(other) * mean_of(other);
    variance += weeks_of(other) * real(history.variance_milli[other]) / kMilli;
  }
  if (weeks == 0) return {recent.last_hour * (1 - kHourFade) * kStepsPerHour, history.burstiness};
  const double assumed = kBurstsToShowBurstiness * history.burstiness;
  // Half a burst more than was seen is shared among the weeks, since an hour that has been empty need not stay so.
  const double unseen = history.burstiness / 2;
  return {(count + unseen) / weeks, std::max(1.0, (variance + assumed * history.burstiness) / (count + assumed))};
}

// How the last hour compares with what is usual.
double level_of(const RecentDemand& recent, const DemandHistory& history) {
  const double assumed = kBurstsToShowLevel * history.burstiness;
  return std::min(kMostLevel, (recent.last_hour + assumed) / (recent.last_hour_usual + assumed));
}

// The number of standard deviations that a normal variable exceeds with that chance.
double deviations_for(double chance) {
  double low = -8;
  double high = 8;
  for (int halvings = 0; halvings < 16; ++halvings) {
    const double middle = (low + high) / 2;
    (std::erfc(middle / std::numbers::sqrt2) / 2 > chance ? low : high) = middle;
  }
  return high;
}

// The least number, up to `most`, that a count exceeds with no more than that chance. The count is negative binomial,
// which is Poisson for a burstiness of 1.
uint64_t quantile_of(double mean, double burstiness, double chance, uint64_t most) {
  constexpr double kNearlyNormalBursts = 50;
  if (mean > kNearlyNormalBursts * burstiness) {
    const double deviations = deviations_for(chance);
    const double skew = (2 * burstiness - 1) * (deviations * deviations - 1) / 6;
    return static_cast<uint64_t>(
        std::clamp(std::round(mean + deviations * std::sqrt(mean * burstiness) + skew), 0.0, real(most)));
  }
  const double excess = std::max(burstiness - 1, 1e-6);
  double exactly = std::exp(-mean * std::log1p(excess) / excess);
  uint64_t number = 0;
  for (double above = 1 - exactly; above > chance && number < most; above -= exactly) {
    exactly *= (mean + excess * real(number)) / ((1 + excess) * real(number + 1));
    ++number;
  }
  return number;
}

// The scale-outs in a step at the rate of the last minutes, if that is too high to be chance, or else 0.
double surge_of(const RecentDemand& recent, const Usual& usual, double level) {
  const double count = recent.last_minutes * kMinutesFade + real(recent.step_count);
  const double expected =
      level * (recent.last_minutes_usual * kMinutesFade + usual.count / kStepsPerHour) + kNoSurgeCount;
  if (count <= expected || count <= real(quantile_of(expected, usual.burstiness, kSurgeChance, kLargestSurge)))
    return 0;
  return std::max(std::max(count, recent.last_minutes) * (1 - kMinutesFade), real(recent.step_count));
}

// A machine that is ordered now is ready a refill later, so the pool must hold the scale-outs of one refill. The same
// chance of a shortage at every hour puts the machines where they save the most cold starts.
uint64_t needed_size(const RecentDemand& recent, const DemandHistory& history, const SizingTerms& terms) {
  const uint64_t hour = recent.step / kStepsPerHour;
  const double refill_steps = real(terms.refill_ms) / kDemandStepMs;
  const double level = level_of(recent, history);
  const double chance = std::min(0.5, (1 - terms.warm_percent / 100) / kFirstMargin * std::exp(-history.caution));
  const Usual now = usual_in(hour, recent, history);

  // The refills that begin at the two ends of this step.
  double means[2] = {};
  double variances[2] = {};
  const double first_step = real(recent.step % kStepsPerHour);
  for (uint64_t ahead = 0; real(ahead * kStepsPerHour) < first_step + 1 + refill_steps; ++ahead) {
    const Usual usual = ahead == 0 ? now : usual_in(hour + ahead, recent, history);
    for (const size_t end : {0, 1}) {
      const double from = first_step + real(end) - real(ahead * kStepsPerHour);
      const double steps = std::min<double>(from + refill_steps, kStepsPerHour) - std::max(from, 0.0);
      const double mean = level * usual.count * std::max(steps, 0.0) / kStepsPerHour;
      means[end] += mean;
      variances[end] += mean * usual.burstiness;
    }
  }
  const size_t end = variances[1] > variances[0] ? 1 : 0;
  const double burstiness = means[end] > 0 ? variances[end] / means[end] : 1;
  const double mean = std::max({means[0], means[1], surge_of(recent, now, level) * refill_steps});
  return quantile_of(mean, burstiness, chance, terms.most);
}

void learn_hour(const RecentDemand& recent, DemandHistory& history) {
  for (auto* column : {&history.weeks, &history.mean_milli, &history.variance_milli}) column->resize(kHoursPerWeek);
  const size_t place = recent.step / kStepsPerHour % kHoursPerWeek;
  const double steps = real(recent.hour_steps);
  const double count = real(recent.hour_count);
  const double step_variance = std::max(0.0, recent.hour_squares - count * count / steps) / (steps - 1);
  history.weeks[place] = std::min(history.weeks[place] + 1, kWeeksAveraged);
  const auto average_in = [&](uint64_t& milli, double per_step) {
    const double moved = real(milli) + (per_step * kStepsPerHour * kMilli - real(milli)) / real(history.weeks[place]);
    milli = static_cast<uint64_t>(std::min(moved, 1e15));
  };
  average_in(history.mean_milli[place], count / steps);
  average_in(history.variance_milli[place], step_variance);

  const auto sum = [](const std::vector<uint64_t>& milli) {
    return std::accumulate(milli.begin(), milli.end(), kMilli);
  };
  history.burstiness = std::clamp(sum(history.variance_milli) / sum(history.mean_milli), 1.0, kMostBurstiness);
  if (history.latest_counts.size() == kForecastHours) history.latest_counts.erase(history.latest_counts.begin());
  history.latest_counts.push_back(recent.hour_count);
}

// Each cold scale-out beyond the allowed share adds caution, and each one short of it takes some away, so the share
// comes out as asked even where the model fits badly. A busy pool moves less for each, so that a day evens out.
void steer(const RecentDemand& recent, DemandHistory& history, const SizingTerms& terms) {
  const double allowed_share = 1 - terms.warm_percent / 100;
  const double daily_count = std::accumulate(history.mean_milli.begin(), history.mean_milli.end(), 0.0) / kMilli /
                             real(hours_learned(history)) * kHoursPerDay;
  const double per_cold = 1 / (1 / kCautionPerCold + 2 * allowed_share * daily_count);
  const double change = per_cold * (real(recent.hour_cold) - allowed_share * real(recent.hour_count));
  history.caution = std::clamp(history.caution + std::clamp(change, -kMostCautionPerHour, kMostCautionPerHour),
                               kLeastCaution, kMostCaution);
}

void end_step(RecentDemand& recent, const DemandHistory& history) {
  const double count = real(recent.step_count);
  const double usual = usual_in(recent.step / kStepsPerHour, recent, history).count / kStepsPerHour;
  recent.last_minutes = recent.last_minutes * kMinutesFade + count;
  recent.last_minutes_usual = recent.last_minutes_usual * kMinutesFade + usual;
  recent.last_hour = recent.last_hour * kHourFade + count;
  recent.last_hour_usual = recent.last_hour_usual * kHourFade + usual;
  ++recent.hour_steps;
  recent.hour_count += recent.step_count;
  recent.hour_squares += count * count;
}

void keep_at_least(RecentDemand& recent, uint64_t needed) {
  recent.surplus_peak = std::max(recent.surplus_peak, needed);
  if (needed < recent.size) return;
  recent.size = needed;
  recent.surplus_steps = recent.surplus_peak = 0;
}

}  // namespace

bool begin_step(RecentDemand& recent, DemandHistory& history, const SizingTerms& terms, uint64_t unix_ms) {
  const uint64_t step = std::max<uint64_t>(unix_ms / kDemandStepMs, 1);
  if (step == recent.step) return false;
  if (step == recent.step + 1 && recent.step != 0) {
    end_step(recent, history);
  } else {
    recent.last_minutes = recent.last_minutes_usual = 0;
    if (recent.step == 0) recent.last_hour = kFirstHourlyGuess / kStepsPerHour / (1 - kHourFade);
    recent.last_hour_usual = recent.last_hour;
  }
  const bool is_new_hour = step / kStepsPerHour != recent.step / kStepsPerHour || step < recent.step;
  const bool learns = is_new_hour && recent.hour_steps >= kStepsPerHour / 2;
  if (learns) {
    learn_hour(recent, history);
    steer(recent, history, terms);
  }
  if (is_new_hour) {
    recent.hour_steps = recent.hour_count = recent.hour_cold = 0;
    recent.hour_squares = 0;
  }
  recent.step = step;
  recent.step_count = 0;

  ++recent.surplus_steps;
  keep_at_least(recent, needed_size(recent, history, terms));
  if (recent.surplus_steps >= kSurplusSteps) {
    recent.size = std::min(recent.size, recent.surplus_peak);
    recent.surplus_steps = recent.surplus_peak = 0;
  }
  return learns;
}

void count_scale_outs(RecentDemand& recent, const DemandHistory& history, const SizingTerms& terms, uint64_t warm,
                      uint64_t cold) {
  recent.step_count += warm + cold;
  if (!terms.has_fault) recent.hour_cold += std::min(cold, terms.most - std::min(terms.most, recent.size));
  recent.size = std::min(recent.size - std::min(recent.size, warm), terms.most);
  keep_at_least(recent, needed_size(recent, history, terms));
}

std::vector<uint64_t> hourly_forecast(const RecentDemand& recent, const DemandHistory& history) {
  std::vector<uint64_t> counts;
  double level = level_of(recent, history);
  for (uint64_t ahead = 0; ahead < kForecastHours; ++ahead) {
    const Usual usual = usual_in(recent.step / kStepsPerHour + ahead, recent, history);
    const double surge = ahead == 0 ? surge_of(recent, usual, level) * kStepsPerHour : 0;
    counts.push_back(static_cast<uint64_t>(std::round(std::max(level * usual.count, surge))));
    level = (1 + level) / 2;  // the last hour says less about later ones
  }
  return counts;
}

uint64_t forecast_start_ms(const RecentDemand& recent) {
  return (recent.step - recent.step % kStepsPerHour) * kDemandStepMs;
}

uint64_t hours_learned(const DemandHistory& history) {
  return history.weeks.size() - std::count(history.weeks.begin(), history.weeks.end(), 0);
}

const char* contradiction_in(const RecentDemand& recent) {
  for (const double sum : {recent.hour_squares, recent.last_minutes, recent.last_minutes_usual, recent.last_hour,
                           recent.last_hour_usual}) {
    if (!(sum >= 0 && sum <= 1e18)) return "has an impossible count of recent demand";
  }
  return nullptr;
}

const char* contradiction_in(const DemandHistory& history) {
  const size_t hours = history.weeks.size();
  const bool is_whole = (hours == 0 || hours == kHoursPerWeek) && history.mean_milli.size() == hours &&
                        history.variance_milli.size() == hours && history.latest_counts.size() <= kForecastHours;
  const bool is_in_range = history.burstiness >= 1 && history.burstiness <= kMostBurstiness &&
                           history.caution >= kLeastCaution && history.caution <= kMostCaution;
  return is_whole && is_in_range ? nullptr : "has an impossible history of demand";
}

}  // namespace sluice::pools
