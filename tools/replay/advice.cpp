#include "tools/replay/advice.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "tools/replay/pace_search.h"

namespace sluice {
namespace {

using Kind = Change::Kind;

// The changes, with the streams of a habit that get the same advice taken together.
class Changes {
 public:
  Changes(const Replay& replay, const Origins& origins, const Habits& habits) : of_streams_(habits.streams.size()) {
    for (size_t at = 0; at < habits.streams.size(); ++at) {
      const Stream& stream = habits.streams[at];
      const Habit& habit = habits.habits[stream.habit];
      const auto join = [&](Kind kind, uint64_t interval_ms) -> Change* {
        if (interval_ms == 0) return nullptr;
        const Change fresh{kind,
                           interval_ms,
                           origins.callers[habit.origin.caller],
                           origins.operations[habit.origin.operation],
                           origins.subscriptions[habit.origin.subscription],
                           replay.regions()[habit.region]};
        Change& change = changes_.try_emplace({stream.habit, kind, interval_ms}, fresh).first->second;
        change.resources.emplace_back(origins.resources[stream.resource]);
        change.shortest_poll_ms = std::min(change.shortest_poll_ms, stream.poll_interval_ms);
        change.longest_poll_ms = std::max(change.longest_poll_ms, stream.poll_interval_ms);
        return &change;
      };
      of_streams_[at] = {join(stream.polls_less() ? Kind::poll_less : Kind::space_each, stream.pace.interval_ms),
                         join(Kind::space_all, habit.pace.interval_ms)};
    }
  }

  void for_each_of(uint32_t stream, const auto& visit) {
    for (Change* const change : of_streams_[stream]) {
      if (change != nullptr) visit(*change);
    }
  }

  std::vector<Change> take_sorted() {
    std::vector<Change> sorted;
    for (auto& [key, change] : changes_) {
      std::ranges::sort(change.resources);
      sorted.push_back(std::move(change));
    }
    std::ranges::sort(sorted, {}, [](const Change& change) {
      return std::tuple(~change.throttled, ~change.requests, change.caller, change.operation, change.subscription,
                        change.region, change.resources.front(), change.kind);
    });
    return sorted;
  }

 private:
  std::map<std::tuple<uint32_t, Kind, uint64_t>, Change> changes_;  // by habit, kind and interval
  std::vector<std::array<Change*, 2>> of_streams_;
};

}  // namespace

Advice advise(const Replay& replay, const Origins& origins) {
  const uint64_t throttled = std::ranges::count(replay.requests(), Verdict::throttled, &ReplayedRequest::verdict);
  if (throttled == 0) return {};
  Habits habits(replay, origins);
  find_paces(replay, habits);
  const std::vector<size_t> still_throttled = replay.throttled_in(habits.paced_log());
  if (still_throttled.size() >= throttled) return {{}, throttled, throttled};

  Changes changes(replay, origins, habits);
  for (size_t at = 0; at < replay.requests().size(); ++at) {
    const ReplayedRequest& request = replay.requests()[at];
    if (request.outcome != ReplayedRequest::Outcome::judged) continue;
    changes.for_each_of(habits.stream_of(at), [&](Change& change) {
      ++change.requests;
      change.throttled += request.verdict == Verdict::throttled ? 1 : 0;
      change.first_ns = std::min(change.first_ns, request.time_ns);
      change.last_ns = std::max(change.last_ns, request.time_ns);
    });
  }
  for (const size_t request : still_throttled) {
    changes.for_each_of(habits.stream_of(request), [](Change& change) { ++change.throttled_if_followed; });
  }
  return {changes.take_sorted(), throttled, still_throttled.size()};
}

}  // namespace sluice
