// A larger maximum or minimum serves more scale-outs warm and costs more. So the cheapest pool lies on a staircase:
// for each minimum, the least maximum that reaches the goal. The search finds its steps by bisection.
#include "engine/pools/sizing.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace sluice::pools {
namespace {

// Up to this many minimums are all tried. Beyond it they are sampled, ever more finely around the best.
constexpr uint64_t kMinimumsPerRound = 32;

// The least value from `low` up to `high` that will do, given that `high` does.
template <class WillDo>
uint64_t bisect(uint64_t low, uint64_t high, const WillDo& will_do) {
  while (low < high) {
    const uint64_t middle = low + (high - low) / 2;
    if (will_do(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return high;
}

bool is_better(const Outcome& a, const Outcome& b) {
  return std::tie(a.cost, a.cold, a.p95_wait_ms, a.shape) < std::tie(b.cost, b.cold, b.p95_wait_ms, b.shape);
}

class Staircase {
 public:
  Staircase(std::span<const DemandStep> demand, double warm_percent, Power power, const Conditions& conditions)
      : demand_(demand), warm_percent_(warm_percent), power_(power), conditions_(conditions) {
    for (const DemandStep& step : demand) peak_ = std::max(peak_, step.instances);
  }

  void search(const std::function<void(double)>& on_progress) {
    // The least constant size that will do ends the staircase: a greater minimum only costs more.
    uint64_t keep = 0;
    while (!reaches_goal(keep, keep)) {
      if (keep == kMaxPoolSize) return;
      keep = std::min(2 * keep + 1, kMaxPoolSize);
    }
    keep = bisect(keep / 2, keep, [&](uint64_t size) { return reaches_goal(size, size); });
    steps_[keep] = keep;

    double done = 0;
    for (uint64_t low = 0, high = keep;;) {
      const uint64_t stride = (high - low) / kMinimumsPerRound + 1;
      const double round_share = stride == 1 ? 1 - done : (1 - done) / 2;
      for (uint64_t min_ready = low; min_ready < high; min_ready += stride) {
        on_progress(done + round_share * static_cast<double>(min_ready - low) / static_cast<double>(high - low));
        find_step(min_ready);
      }
      if (stride == 1) return;
      done += round_share;
      const std::vector<Outcome> found = choices();
      const uint64_t best = std::min_element(found.begin(), found.end(), is_better)->shape.min_ready;
      low = best - std::min(best, stride);
      high = std::min(best + stride, keep);
    }
  }

  // A step whose maximum a smaller minimum also manages with is no choice worth showing.
  [[nodiscard]] std::vector<Outcome> choices() const {
    std::vector<Outcome> found;
    for (const auto& [min_ready, max_ready] : steps_) {
      if (!found.empty() && found.back().shape.max_ready <= max_ready && max_ready != min_ready) continue;
      found.push_back(tried_.at({max_ready, min_ready, power_}));
    }
    return found;
  }

  [[nodiscard]] const std::map<PoolShape, Outcome>& tried() const { return tried_; }

 private:
  bool reaches_goal(uint64_t max_ready, uint64_t min_ready) {
    const PoolShape shape{max_ready, min_ready, power_};
    if (!tried_.contains(shape)) tried_.emplace(shape, simulate(demand_, shape, conditions_));
    return tried_.at(shape).warm_percent() >= warm_percent_;
  }

  void find_step(uint64_t min_ready) {
    const auto will_do = [&](uint64_t max_ready) { return reaches_goal(max_ready, min_ready); };
    // The step before this one bounds it. Failing that, a maximum above the peak keeps a machine for every instance.
    const auto after = steps_.lower_bound(min_ready);
    uint64_t high =
        std::max(min_ready, after == steps_.begin() ? std::min(peak_, kMaxPoolSize) : std::prev(after)->second);
    while (!will_do(high)) {
      if (high == kMaxPoolSize) return;
      high = std::min(2 * high + 1, kMaxPoolSize);
    }
    // Neighbouring steps are mostly close, so stride down from the bound before bisecting.
    uint64_t drop = 1;
    for (; high - min_ready >= drop && will_do(high - drop); drop *= 2) high -= drop;
    steps_[min_ready] = bisect(high - std::min(high - min_ready, drop - 1), high, will_do);
  }

  std::span<const DemandStep> demand_;
  double warm_percent_;
  Power power_;
  const Conditions& conditions_;
  uint64_t peak_ = 0;
  std::map<PoolShape, Outcome> tried_;
  std::map<uint64_t, uint64_t> steps_;  // the least maximum, by minimum
};

}  // namespace

Sizing find_sizes(std::span<const DemandStep> demand, double warm_percent, std::span<const Power> powers,
                  const Conditions& conditions, const std::function<void(double)>& on_progress) {
  Sizing sizing;
  for (size_t i = 0; i < powers.size(); ++i) {
    Staircase staircase(demand, warm_percent, powers[i], conditions);
    staircase.search(
        [&](double share) { on_progress((static_cast<double>(i) + share) / static_cast<double>(powers.size())); });
    for (const Outcome& choice : staircase.choices()) sizing.choices.push_back(choice);
    for (const auto& entry : staircase.tried()) sizing.tried.push_back(entry.second);
  }
  std::sort(sizing.choices.begin(), sizing.choices.end(), is_better);
  on_progress(1);
  return sizing;
}

}  // namespace sluice::pools
