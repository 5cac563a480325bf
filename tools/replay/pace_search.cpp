#include "tools/replay/pace_search.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <span>
#include <unordered_map>

#include "tools/replay/lasting_shares.h"
#include "tools/report/progress.h"

namespace sluice {
namespace {

constexpr int kMostRounds = 16;
constexpr int kClosingRounds = 4;  // the last ones, which make the paces last even if some bucket is still overdrawn
constexpr int kMostNudges = 5;
constexpr uint64_t kLongestIntervalMs = 366 * kDayMs;

// What one request asks of one bucket.
struct Charge {
  uint64_t time_ms;
  uint32_t stream;
  uint32_t cost;
};

// Those who can be told to slow down together, and what they asked of a bucket on its way to being overdrawn.
struct Party {
  Pace* pace = nullptr;
  uint64_t tokens = 0;
  uint64_t requests = 0;
  uint64_t cost = 0;  // the largest
};

// When some requests ask something of a bucket, and the most that one asks.
struct Use {
  uint64_t first_ms = UINT64_MAX;
  uint64_t last_ms = 0;
  uint64_t cost = 0;

  void add(const Use& other) {
    *this = {std::min(first_ms, other.first_ms), std::max(last_ms, other.last_ms), std::max(cost, other.cost)};
  }
};

// What a bucket can pay for ever.
struct Supply {
  Supply(const ReplayedBucket& bucket, uint64_t now_ms) : capacity(bucket.capacity()) {
    if (const Terms* const terms = bucket.terms()) {
      is_smooth = terms->mode == Refill::smooth;
      period_ms = terms->period_ms;
      refill = is_smooth ? terms->refill : std::min(terms->refill, terms->capacity);
    } else {
      const Window window = bucket.policy->window;
      const uint64_t now_s = now_ms / 1000;
      const uint64_t length_s = window_end_s(window, now_s) - window_start_s(window, now_s);
      // Months and years differ in length, and the longest decides.
      period_ms = window == Window::month ? 31 * kDayMs : window == Window::year ? 366 * kDayMs : length_s * 1000;
      refill = capacity;
    }
  }

  // The shortest time between requests of this cost at which a caller who is alone is never throttled.
  [[nodiscard]] double lone_interval_ms(uint64_t cost) const {
    const auto period = static_cast<double>(period_ms);
    if (is_smooth) return period * static_cast<double>(cost) / static_cast<double>(refill);
    const uint64_t requests_per_period = refill / cost;
    return requests_per_period > 0 ? period / static_cast<double>(requests_per_period)
                                   : period * static_cast<double>(divide_up(cost, refill));
  }

  // The tokens that it gains in this time, or in the time that a burst takes to be made good if that is longer.
  [[nodiscard]] double tokens_in(uint64_t length_ms) const {
    const double gained = static_cast<double>(refill) * static_cast<double>(length_ms) / static_cast<double>(period_ms);
    return std::max(gained, static_cast<double>(std::min(refill, capacity)));
  }

  uint64_t capacity;
  uint64_t refill = 0;
  uint64_t period_ms = 0;
  bool is_smooth = false;
};

// Rounds up to a number that a person would write into a setting.
uint64_t round_interval_ms(double exact_ms) {
  constexpr double kRoundingError = 1e-6;
  const auto interval_ms =
      static_cast<uint64_t>(std::clamp<double>(std::ceil(exact_ms - kRoundingError), 1, kLongestIntervalMs));
  for (const uint64_t unit_ms : {3'600'000, 60'000, 1'000, 100, 10}) {
    if (interval_ms >= 2 * unit_ms) return divide_up(interval_ms, unit_ms) * unit_ms;
  }
  return interval_ms;
}

class PaceSearch {
 public:
  PaceSearch(const Replay& replay, Habits& habits) : replay_(replay), habits_(habits) {}

  // Returns whether any pace was changed.
  bool run_round(bool is_closing) {
    gather_charges();
    // A resource's own limit comes first, since keeping to that may be all that its subscription needs.
    for (const uint8_t level : {kResourceLevel, kSubscriptionLevel}) {
      for (uint32_t bucket = 0; bucket < replay_.buckets().size(); ++bucket) {
        if (replay_.buckets()[bucket].level() == level) relieve(bucket);
      }
      if (!std::exchange(has_relieved_resources_, true) && !wanted_ms_.empty()) break;
    }
    if (wanted_ms_.empty() || is_closing) make_paces_last();
    for (const auto& [pace, interval_ms] : wanted_ms_) pace->interval_ms = interval_ms;
    return !std::exchange(wanted_ms_, {}).empty();
  }

 private:
  void for_each_charge(const std::vector<Sending>& log, const auto& take) const {
    for (const Sending& sending : log) {
      const ReplayedRequest& request = replay_.requests()[sending.request];
      if (request.verdict != Verdict::admitted && request.verdict != Verdict::throttled) continue;  // no pace helps
      for (const ReplayedCheck& check : replay_.all_checks_of(request)) {
        for (const uint32_t number : {check.subscription, check.resource}) {
          if (number == kNoBucket || check.cost == 0) continue;
          const ReplayedBucket& bucket = replay_.buckets()[number];
          if (bucket.is_exempt || check.cost > bucket.capacity()) continue;  // a level that is absent has no capacity
          take(number, Charge{sending.time_ns / kNsPerMs, habits_.stream_of(sending.request), check.cost});
        }
      }
    }
  }

  // Sorts the charges by bucket, and keeps each bucket's in order of time.
  void gather_charges() {
    const std::vector<Sending> log = habits_.paced_log();
    first_charges_.assign(replay_.buckets().size() + 1, 0);
    for_each_charge(log, [&](uint32_t bucket, const Charge&) { ++first_charges_[bucket + 1]; });
    std::partial_sum(first_charges_.begin(), first_charges_.end(), first_charges_.begin());
    charges_.resize(first_charges_.back());
    std::vector<size_t> next = first_charges_;
    for_each_charge(log, [&](uint32_t bucket, const Charge& charge) { charges_[next[bucket]++] = charge; });
  }

  // Looks at each stretch from a full bucket to the most that it then owes.
  void relieve(uint32_t number) {
    const ReplayedBucket& bucket = replay_.buckets()[number];
    UnboundedBucket unbounded;
    size_t first = first_charges_[number];
    size_t peak = first;
    uint64_t most_owed = 0;
    const auto end_stretch = [&] {
      if (most_owed > bucket.capacity()) relieve(bucket, std::span(charges_).subspan(first, peak + 1 - first));
    };
    for (size_t at = first; at < first_charges_[number + 1]; ++at) {
      const uint64_t owed = unbounded.charge(*bucket.policy, bucket.terms(), charges_[at].time_ms, charges_[at].cost);
      if (owed == charges_[at].cost) {
        end_stretch();
        first = at;
        most_owed = 0;
      }
      if (owed > most_owed) peak = at;
      most_owed = std::max(most_owed, owed);
    }
    end_stretch();
  }

  void relieve(const ReplayedBucket& bucket, std::span<const Charge> stretch) {
    std::map<uint32_t, Party> by_stream;
    for (const Charge& charge : stretch) {
      Party& party = by_stream[charge.stream];
      party = {&habits_.streams[charge.stream].pace, party.tokens + charge.cost, party.requests + 1,
               std::max<uint64_t>(party.cost, charge.cost)};
    }
    std::map<uint32_t, Party> by_habit;
    uint64_t first_tokens = 0;
    uint64_t unrepeated_tokens = 0;
    for (const auto& [stream, party] : by_stream) {
      first_tokens += party.cost;
      unrepeated_tokens += party.requests == 1 ? party.tokens : 0;
      const uint32_t habit = habits_.streams[stream].habit;
      const auto [found, is_new] = by_habit.try_emplace(habit, party);
      Party& all = found->second;
      if (is_new) continue;
      all = {&habits_.habits[habit].pace, all.tokens + party.tokens, all.requests + party.requests,
             std::max(all.cost, party.cost)};
    }
    const Supply supply(bucket, stretch.front().time_ms);
    const double budget = supply.tokens_in(stretch.back().time_ms - stretch.front().time_ms);
    // Asking less often about each resource is the easier change, but it cannot spread a burst over many of them.
    const bool repeats_matter = first_tokens <= supply.capacity && 2 * static_cast<double>(unrepeated_tokens) <= budget;
    if (!repeats_matter || !share_out(by_stream, supply, budget)) share_out(by_habit, supply, budget);
  }

  // Returns whether anyone is to slow down.
  bool share_out(const std::map<uint32_t, Party>& parties, const Supply& supply, double budget) {
    double left = budget;
    std::vector<Party> repeaters;
    for (const auto& [number, party] : parties) {
      if (party.requests > 1) {
        repeaters.push_back(party);
      } else {
        left -= static_cast<double>(party.tokens);
      }
    }
    if (repeaters.empty() || left <= 0) return false;
    std::ranges::stable_sort(repeaters, {}, &Party::tokens);
    std::span<const Party> greedy = repeaters;
    while (greedy.size() > 1 && static_cast<double>(greedy.front().tokens * greedy.size()) <= left) {
      left -= static_cast<double>(greedy.front().tokens);
      greedy = greedy.subspan(1);
    }
    const double share = left / budget / static_cast<double>(greedy.size());
    bool is_slower = false;
    for (const Party& party : greedy) is_slower |= want(*party.pace, supply.lone_interval_ms(party.cost) / share);
    if (is_slower) return true;
    // They keep to their shares already, so the others' requests must come in bursts. Leave more room for those.
    for (const Party& party : greedy) {
      if (wanted_ms_.contains(party.pace) || ++nudge_counts_[party.pace] <= kMostNudges) {
        is_slower |= want(*party.pace, 1.25 * static_cast<double>(party.pace->interval_ms));
      }
    }
    return is_slower;
  }

  // A bucket that the log is too short to drain would still run dry if the paces were kept up.
  void make_paces_last() {
    std::vector<uint32_t> stream_counts(habits_.habits.size());
    for (const Stream& stream : habits_.streams) ++stream_counts[stream.habit];
    for (uint32_t bucket = 0; bucket < replay_.buckets().size(); ++bucket) make_paces_last(bucket, stream_counts);
  }

  void make_paces_last(uint32_t bucket, std::span<const uint32_t> stream_counts) {
    std::map<uint32_t, Use> by_stream;
    for (size_t at = first_charges_[bucket]; at < first_charges_[bucket + 1]; ++at) {
      const Charge& charge = charges_[at];
      const Stream& stream = habits_.streams[charge.stream];
      if (stream.pace.interval_ms == 0 && habits_.habits[stream.habit].pace.interval_ms == 0) continue;
      by_stream[charge.stream].add({charge.time_ms, charge.time_ms, charge.cost});
    }
    if (by_stream.empty()) return;
    std::map<uint32_t, std::vector<uint32_t>> streams_by_habit;
    for (const auto& entry : by_stream) streams_by_habit[habits_.streams[entry.first].habit].push_back(entry.first);

    const Supply supply(replay_.buckets()[bucket], charges_[first_charges_[bucket]].time_ms);
    std::vector<Draw> draws;
    std::vector<Pace*> paces;  // by draw
    const auto add_draw = [&](Pace& pace, const Use& use, double part_of_calls) {
      const double share = part_of_calls * supply.lone_interval_ms(use.cost) / static_cast<double>(pace.interval_ms);
      draws.push_back({use.first_ms, use.last_ms, share});
      paces.push_back(&pace);
    };
    for (const auto& [habit, streams] : streams_by_habit) {
      Pace& of_all = habits_.habits[habit].pace;
      const bool is_own_pace = streams.size() == 1 && habits_.streams[streams[0]].pace.interval_ms > of_all.interval_ms;
      Use all;
      for (const uint32_t stream : streams) {
        Pace& own = habits_.streams[stream].pace;
        if (of_all.interval_ms == 0 || is_own_pace) add_draw(own, by_stream[stream], 1);
        all.add(by_stream[stream]);
      }
      if (of_all.interval_ms == 0 || is_own_pace) continue;
      // Such a pace goes round the habit's resources, of which only some may pay this bucket.
      add_draw(of_all, all, static_cast<double>(streams.size()) / stream_counts[habit]);
    }
    const std::vector<double> shares = lasting_shares(draws);
    for (size_t at = 0; at < draws.size(); ++at) {
      if (shares[at] == draws[at].share) continue;
      want(*paces[at], static_cast<double>(paces[at]->interval_ms) * draws[at].share / shares[at]);
    }
  }

  bool want(Pace& pace, double exact_ms) {
    const uint64_t interval_ms = round_interval_ms(exact_ms);
    if (interval_ms <= pace.interval_ms) return false;
    uint64_t& wanted_ms = wanted_ms_[&pace];
    wanted_ms = std::max(wanted_ms, interval_ms);
    return true;
  }

  const Replay& replay_;
  Habits& habits_;
  std::vector<Charge> charges_;
  std::vector<size_t> first_charges_;              // by bucket
  std::unordered_map<Pace*, uint64_t> wanted_ms_;  // for the next round
  std::unordered_map<Pace*, int> nudge_counts_;
  bool has_relieved_resources_ = false;
};

}  // namespace

void find_paces(const Replay& replay, Habits& habits) {
  PaceSearch search(replay, habits);
  Progress progress("Looking for advice", kMostRounds);
  for (int round = 1; round <= kMostRounds && search.run_round(round > kMostRounds - kClosingRounds); ++round)
    progress.update(round);
  for (Stream& stream : habits.streams) {
    const bool is_implied = stream.pace.interval_ms <= habits.habits[stream.habit].pace.interval_ms;
    if (is_implied && !stream.polls_less()) stream.pace = {};
  }
}

}  // namespace sluice
