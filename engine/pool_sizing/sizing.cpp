// A larger maximum or minimum serves more scale-outs warm, and costs more. So for each minimum, only the least maximum
// that reaches the goal can be the cheapest pool. The search finds those maximums by bisection.
#include "engine/pool_sizing/sizing.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "engine/pool_sizing/bisect.h"
#include "engine/pool_sizing/counting_model.h"

namespace sluice::pools {
namespace {

// A range of up to this many minimums is tried in full. A larger range is sampled, and then narrowed around the best.
constexpr uint64_t kMinimumsPerRound = 32;
constexpr size_t kChoicesPerState = 3;
// The fleet replays the choices until it has done so many scale-outs, which takes it a few seconds.
constexpr uint64_t kMostScaleOutsReplayed = 500'000;

// Tries pools on the counting model where that applies, and otherwise on the fleet.
class Trials {
 public:
  Trials(std::span<const DemandStep> demand, const Conditions& conditions, uint64_t most_cold)
      : demand_(demand), conditions_(conditions), most_cold_(most_cold) {
    if (can_be_counted(conditions)) model_.emplace(demand, conditions);
  }

  // May return nothing for a pool with more cold scale-outs than the most.
  std::optional<Outcome> run(const PoolShape& shape) {
    if (!model_) return simulate(demand_, shape, conditions_);
    const PoolShape alike{shape.max_ready, shape.min_ready, std::min(shape.power, Power::deallocated)};
    const auto [entry, is_new] = counted_.try_emplace(alike);
    std::optional<PoolCounts>& counts = entry->second;
    if (is_new) counts = model_->count(alike, most_cold_);
    return counts ? std::optional(model_->outcome_of(shape, *counts)) : std::nullopt;
  }

 private:
  std::span<const DemandStep> demand_;
  const Conditions& conditions_;
  uint64_t most_cold_;
  std::optional<CountingModel> model_;
  std::map<PoolShape, std::optional<PoolCounts>> counted_;
};

class SizeSearch {
 public:
  SizeSearch(std::span<const DemandStep> demand, const Goal& goal, Power power, Trials& trials)
      : goal_(goal), power_(power), trials_(trials) {
    for (const DemandStep& step : demand) peak_ = std::max(peak_, step.instances);
  }

  void run(const OnProgress& on_progress) {
    // First find the smallest pool of constant size (maximum equal to minimum) that reaches the goal. Any greater
    // minimum only costs more, so this bounds the search.
    uint64_t keep = 0;
    while (!reaches_goal(keep, keep)) {
      on_progress(0);
      // Once nothing is cold, it is the wait for a warm machine that is too long, and more machines cannot help.
      const auto last = tried_.find({keep, keep, power_});
      if (keep == kMaxPoolSize || (last != tried_.end() && last->second.cold == 0)) return;
      keep = std::min(2 * keep + 1, kMaxPoolSize);
    }
    keep = bisect(keep / 2, keep, [&](uint64_t size) { return reaches_goal(size, size); });
    least_max_by_min_[keep] = keep;

    double done = 0;
    for (uint64_t low = 0, high = keep;;) {
      const uint64_t stride = (high - low) / kMinimumsPerRound + 1;
      const double round_share = stride == 1 ? 1 - done : (1 - done) / 2;
      for (uint64_t min_ready = low; min_ready < high; min_ready += stride) {
        on_progress(done + round_share * static_cast<double>(min_ready - low) / static_cast<double>(high - low));
        find_least_max(min_ready);
      }
      if (stride == 1) return;
      done += round_share;
      const std::vector<Outcome> found = choices();
      const uint64_t best = std::min_element(found.begin(), found.end(), is_better)->shape.min_ready;
      low = best - std::min(best, stride);
      high = std::min(best + stride, keep);
    }
  }

  // Leaves out a pool if a smaller minimum reaches the goal with no greater maximum, unless its size is constant.
  [[nodiscard]] std::vector<Outcome> choices() const {
    std::vector<Outcome> found;
    for (const auto& [min_ready, max_ready] : least_max_by_min_) {
      if (!found.empty() && found.back().shape.max_ready <= max_ready && max_ready != min_ready) continue;
      found.push_back(tried_.at({max_ready, min_ready, power_}));
    }
    return found;
  }

  [[nodiscard]] const std::map<PoolShape, Outcome>& tried() const { return tried_; }

 private:
  bool reaches_goal(uint64_t max_ready, uint64_t min_ready) {
    const PoolShape shape{max_ready, min_ready, power_};
    if (const auto known = tried_.find(shape); known != tried_.end()) return goal_.is_met_by(known->second);
    const std::optional<Outcome> outcome = trials_.run(shape);
    if (outcome) tried_.emplace(shape, *outcome);
    return outcome && goal_.is_met_by(*outcome);
  }

  void find_least_max(uint64_t min_ready) {
    const auto is_enough = [&](uint64_t max_ready) { return reaches_goal(max_ready, min_ready); };
    // The maximum found for the next smaller minimum is an upper bound. If there is none, start from the peak demand,
    // and double it until it is enough.
    const auto after = least_max_by_min_.lower_bound(min_ready);
    uint64_t high = std::max(
        min_ready, after == least_max_by_min_.begin() ? std::min(peak_, kMaxPoolSize) : std::prev(after)->second);
    while (!is_enough(high)) {
      if (high == kMaxPoolSize) return;
      high = std::min(2 * high + 1, kMaxPoolSize);
    }
    // The answer is usually close to that bound, so go down from it in doubling strides before bisecting.
    uint64_t drop = 1;
    for (; high - min_ready >= drop && is_enough(high - drop); drop *= 2) high -= drop;
    least_max_by_min_[min_ready] = bisect(high - std::min(high - min_ready, drop - 1), high, is_enough);
  }

  const Goal& goal_;
  Power power_;
  Trials& trials_;
  uint64_t peak_ = 0;
  std::map<PoolShape, Outcome> tried_;
  std::map<uint64_t, uint64_t> least_max_by_min_;
};

}  // namespace

double Goal::needed_warm_percent(const Durations& durations) const {
  return durations.create_ms > p95_wait_ms.value_or(UINT64_MAX) ? std::max(warm_percent, 95.0) : warm_percent;
}

uint64_t Goal::most_cold(uint64_t scale_outs, const Durations& durations) const {
  const double needed = needed_warm_percent(durations);
  return scale_outs - bisect(0, scale_outs, [&](uint64_t warm) {
           return Outcome{.warm = warm, .cold = scale_outs - warm}.warm_percent() >= needed;
         });
}

bool is_better(const Outcome& a, const Outcome& b) {
  // Equal costs differ in their last digits when they are summed in other steps, so only a float's worth is compared.
  const auto rank = [](const Outcome& outcome) {
    return std::tuple(static_cast<float>(outcome.cost), outcome.cold, outcome.p95_wait_ms, outcome.mean_wait_ms,
                      outcome.shape);
  };
  return rank(a) < rank(b);
}

OnProgress part_of(const OnProgress& whole, double from, double to) {
  return [whole, from, to](double share) { whole(from + share * (to - from)); };
}

Sizing find_sizes(std::span<const DemandStep> demand, const Goal& goal, std::span<const Power> powers,
                  const Conditions& conditions, const OnProgress& on_progress) {
  Trials trials(demand, conditions, goal.most_cold(scale_outs_in(demand), conditions.durations));
  Sizing sizing;
  const double share = 1 / static_cast<double>(powers.size());
  for (size_t i = 0; i < powers.size(); ++i) {
    SizeSearch search(demand, goal, powers[i], trials);
    search.run(part_of(on_progress, share * static_cast<double>(i), share * static_cast<double>(i + 1)));
    std::vector<Outcome> found = search.choices();
    std::sort(found.begin(), found.end(), is_better);
    found.resize(std::min(found.size(), kChoicesPerState));
    sizing.choices.insert(sizing.choices.end(), found.begin(), found.end());
    for (const auto& entry : search.tried()) sizing.tried.push_back(entry.second);
  }
  std::sort(sizing.choices.begin(), sizing.choices.end(), is_better);
  on_progress(1);
  return sizing;
}

void replay_choices(std::span<const DemandStep> demand, const Conditions& conditions, std::span<Outcome> choices,
                    const OnProgress& on_progress) {
  if (!can_be_counted(conditions)) return;
  const size_t count = std::min(choices.size(), kMostScaleOutsReplayed / (scale_outs_in(demand) + 1));
  for (size_t at = 0; at < count; ++at) {
    on_progress(static_cast<double>(at) / static_cast<double>(count));
    choices[at] = simulate(demand, choices[at].shape, conditions);
  }
}

std::vector<Outcome> try_shapes(std::span<const DemandStep> demand, std::span<const PoolShape> shapes,
                                const Conditions& conditions, const OnProgress& on_progress) {
  Trials trials(demand, conditions, UINT64_MAX);
  std::vector<Outcome> outcomes;
  for (const PoolShape& shape : shapes) {
    on_progress(static_cast<double>(outcomes.size()) / static_cast<double>(shapes.size()));
    if (const std::optional<Outcome> outcome = trials.run(shape)) outcomes.push_back(*outcome);
  }
  return outcomes;
}

}  // namespace sluice::pools
