// A larger maximum or minimum serves more scale-outs warm, and costs more. So for each minimum, only the least maximum
// that reaches the goal can be the cheapest pool. The search finds those maximums by bisection.
#include "engine/pool_sizing/sizing.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace sluice::pools {
namespace {

// A range of up to this many minimums is tried in full. A larger range is sampled, and then narrowed around the best.
constexpr uint64_t kMinimumsPerRound = 32;

// Finds the least value from `low` to `high` that is enough. `high` must be enough.
template <class IsEnough>
uint64_t bisect(uint64_t low, uint64_t high, const IsEnough& is_enough) {
  while (low < high) {
    const uint64_t middle = low + (high - low) / 2;
    if (is_enough(middle)) {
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

class SizeSearch {
 public:
  SizeSearch(std::span<const DemandStep> demand, double warm_percent, Power power, const Conditions& conditions)
      : demand_(demand), warm_percent_(warm_percent), power_(power), conditions_(conditions) {
    for (const DemandStep& step : demand) peak_ = std::max(peak_, step.instances);
  }

  void run(const std::function<void(double)>& on_progress) {
    // First find the smallest pool of constant size (maximum equal to minimum) that reaches the goal. Any greater
    // minimum only costs more, so this bounds the search.
    uint64_t keep = 0;
    while (!reaches_goal(keep, keep)) {
      if (keep == kMaxPoolSize) return;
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
    if (!tried_.contains(shape)) tried_.emplace(shape, simulate(demand_, shape, conditions_));
    return tried_.at(shape).warm_percent() >= warm_percent_;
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

  std::span<const DemandStep> demand_;
  double warm_percent_;
  Power power_;
  const Conditions& conditions_;
  uint64_t peak_ = 0;
  std::map<PoolShape, Outcome> tried_;
  std::map<uint64_t, uint64_t> least_max_by_min_;
};

}  // namespace

Sizing find_sizes(std::span<const DemandStep> demand, double warm_percent, std::span<const Power> powers,
                  const Conditions& conditions, const std::function<void(double)>& on_progress) {
  Sizing sizing;
  for (size_t i = 0; i < powers.size(); ++i) {
    SizeSearch search(demand, warm_percent, powers[i], conditions);
    search.run(
        [&](double share) { on_progress((static_cast<double>(i) + share) / static_cast<double>(powers.size())); });
    for (const Outcome& choice : search.choices()) sizing.choices.push_back(choice);
    for (const auto& entry : search.tried()) sizing.tried.push_back(entry.second);
  }
  std::sort(sizing.choices.begin(), sizing.choices.end(), is_better);
  on_progress(1);
  return sizing;
}

}  // namespace sluice::pools
