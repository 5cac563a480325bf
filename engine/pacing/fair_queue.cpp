#include "engine/pacing/fair_queue.h"

#include <algorithm>
#include <utility>

namespace sluice::pacing {
namespace {

constexpr uint64_t kQuietPeriods = 2;

auto find_lane(auto& lanes, const Caller& caller) {
  return std::find_if(lanes.begin(), lanes.end(), [&](const auto& lane) { return lane.caller.id == caller.id; });
}

}  // namespace

std::list<FairQueue::Lane>::iterator FairQueue::end_of_priority(uint8_t priority) {
  return std::find_if(lanes_.begin(), lanes_.end(), [&](const Lane& lane) { return lane.caller.priority < priority; });
}

// Until a caller has shown what it needs, that is taken to be a third of the refill.
void FairQueue::add(const Caller& caller, int64_t refill) {
  auto lane = find_lane(lanes_, caller);
  if (lane == lanes_.end())
    lane = lanes_.insert(end_of_priority(caller.priority), {.caller = caller, .usual_tokens = refill / 3});
  ++lane->unsent_calls;
}

void FairQueue::start_waiting(const Caller& caller, CallId call) {
  find_lane(lanes_, caller)->waiting.insert(call);
  ++waiting_count_;
}

void FairQueue::stop_waiting(const Caller& caller, CallId call) {
  find_lane(lanes_, caller)->waiting.erase(call);
  --waiting_count_;
}

void FairQueue::remove(const Caller& caller) { --find_lane(lanes_, caller)->unsent_calls; }

void FairQueue::send(const Caller& caller, int64_t cost) {
  const auto lane = find_lane(lanes_, caller);
  --lane->unsent_calls;
  ++lane->sent_calls;
  lane->spent_tokens += cost;
  lanes_.splice(end_of_priority(caller.priority), lanes_, lane);
}

void FairQueue::answer(const Caller& caller, uint64_t now_us) {
  const auto lane = find_lane(lanes_, caller);
  --lane->sent_calls;
  lane->last_answer_us = now_us;
}

void FairQueue::advance(const BucketEstimate& estimate, uint64_t now_us) {
  if (refill_count_ == estimate.refill_count()) return;
  refill_count_ = estimate.refill_count();
  lanes_.remove_if([&](const Lane& lane) {
    return lane.unsent_calls + lane.sent_calls == 0 &&
           now_us - lane.last_answer_us > kQuietPeriods * estimate.period_us();
  });
  for (Lane& lane : lanes_) {
    lane.usual_tokens = std::max(std::exchange(lane.spent_tokens, 0), lane.usual_tokens - lane.usual_tokens / 3);
  }
}

int64_t FairQueue::tokens_kept_from(const Caller& caller, const BucketEstimate& estimate) const {
  const auto is_equal = [&](const Lane& lane) { return lane.caller.priority == caller.priority; };
  const int64_t refill = estimate.refill();
  const int64_t share = refill / std::count_if(lanes_.begin(), lanes_.end(), is_equal);
  const bool has_had_share = find_lane(lanes_, caller)->spent_tokens >= share;
  const int64_t per_mille_to_go = std::min<uint64_t>(1000, estimate.time_to_refill_us() * 1000 / estimate.period_us());
  int64_t for_higher = 0;
  int64_t for_equals = 0;
  for (const Lane& lane : lanes_) {
    if (lane.caller.priority > caller.priority) {
      for_higher += 2 * std::max(lane.usual_tokens, lane.spent_tokens);
    } else if (is_equal(lane) && has_had_share) {
      for_equals += std::clamp<int64_t>(share - lane.spent_tokens, 0, share * per_mille_to_go / 1000);
    }
  }
  if (for_higher > 0) for_higher += estimate.unseen_per_period();  // which will take from what is kept
  for_higher = (std::min(refill, for_higher) * per_mille_to_go + 999) / 1000;
  return std::min({for_higher + for_equals, refill, estimate.capacity() - 1});
}

uint64_t FairQueue::calls_ahead_of(const Caller& caller, bool counts_all_unsent) const {
  const auto calls_in = [&](const Lane& lane) { return counts_all_unsent ? lane.unsent_calls : lane.waiting.size(); };
  const auto own = find_lane(lanes_, caller);
  const uint64_t own_calls = own == lanes_.end() ? 0 : calls_in(*own);
  uint64_t calls = 0;
  for (const Lane& lane : lanes_) {
    // A caller with a larger reserve may still be waiting when this one goes.
    if (lane.caller.priority < caller.priority || lane.caller.reserve_percent > caller.reserve_percent) continue;
    calls += lane.caller.priority > caller.priority ? calls_in(lane) : std::min(calls_in(lane), own_calls);
  }
  return calls;
}

}  // namespace sluice::pacing
