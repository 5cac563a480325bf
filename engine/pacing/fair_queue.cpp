#include "engine/pacing/fair_queue.h"

#include <algorithm>
#include <utility>

namespace sluice::pacing {
namespace {

constexpr uint64_t kQuietPeriods = 2;

auto find_queue(auto& queues, const Caller& caller) {
  return std::find_if(queues.begin(), queues.end(), [&](const auto& queue) { return queue.caller.id == caller.id; });
}

}  // namespace

std::list<FairQueue::CallerQueue>::iterator FairQueue::end_of_priority(uint8_t priority) {
  return std::find_if(queues_.begin(), queues_.end(),
                      [&](const CallerQueue& queue) { return queue.caller.priority < priority; });
}

// Until a caller has shown what it needs, that is taken to be a third of the refill.
void FairQueue::add(const Caller& caller, int64_t refill) {
  auto queue = find_queue(queues_, caller);
  if (queue == queues_.end())
    queue = queues_.insert(end_of_priority(caller.priority), {.caller = caller, .usual_tokens = refill / 3});
  ++queue->unsent_calls;
}

void FairQueue::start_waiting(const Caller& caller, CallId call) {
  find_queue(queues_, caller)->waiting.insert(call);
  ++waiting_count_;
}

void FairQueue::stop_waiting(const Caller& caller, CallId call) {
  find_queue(queues_, caller)->waiting.erase(call);
  --waiting_count_;
}

void FairQueue::remove(const Caller& caller) { --find_queue(queues_, caller)->unsent_calls; }

void FairQueue::send(const Caller& caller, int64_t cost) {
  const auto queue = find_queue(queues_, caller);
  --queue->unsent_calls;
  ++queue->sent_calls;
  queue->spent_tokens += cost;
  queues_.splice(end_of_priority(caller.priority), queues_, queue);
}

void FairQueue::answer(const Caller& caller, uint64_t now_us) {
  const auto queue = find_queue(queues_, caller);
  --queue->sent_calls;
  queue->last_answer_us = now_us;
}

void FairQueue::advance(const BucketEstimate& estimate, uint64_t now_us) {
  if (refill_count_ == estimate.refill_count()) return;
  refill_count_ = estimate.refill_count();
  queues_.remove_if([&](const CallerQueue& queue) {
    return queue.unsent_calls + queue.sent_calls == 0 &&
           now_us - queue.last_answer_us > kQuietPeriods * estimate.period_us();
  });
  for (CallerQueue& queue : queues_) {
    queue.usual_tokens = std::max(std::exchange(queue.spent_tokens, 0), queue.usual_tokens - queue.usual_tokens / 3);
  }
}

int64_t FairQueue::tokens_kept_from(const Caller& caller, const BucketEstimate& estimate) const {
  const auto is_equal = [&](const CallerQueue& queue) { return queue.caller.priority == caller.priority; };
  const int64_t refill = estimate.refill();
  const int64_t share = refill / std::count_if(queues_.begin(), queues_.end(), is_equal);
  const bool has_had_share = find_queue(queues_, caller)->spent_tokens >= share;
  const int64_t per_mille_to_go = std::min<uint64_t>(1000, estimate.time_to_refill_us() * 1000 / estimate.period_us());
  int64_t for_higher = 0;
  int64_t for_equals = 0;
  for (const CallerQueue& queue : queues_) {
    if (queue.caller.priority > caller.priority) {
      for_higher += 2 * std::max(queue.usual_tokens, queue.spent_tokens);
    } else if (is_equal(queue) && has_had_share) {
      for_equals += std::clamp<int64_t>(share - queue.spent_tokens, 0, share * per_mille_to_go / 1000);
    }
  }
  if (for_higher > 0) for_higher += estimate.unseen_per_period();  // which will take from what is kept
  for_higher = (std::min(refill, for_higher) * per_mille_to_go + 999) / 1000;
  return std::min({for_higher + for_equals, refill, estimate.capacity() - 1});
}

uint64_t FairQueue::calls_ahead_of(const Caller& caller, bool counts_all_unsent) const {
  const auto calls_in = [&](const CallerQueue& queue) {
    return counts_all_unsent ? queue.unsent_calls : queue.waiting.size();
  };
  const auto own = find_queue(queues_, caller);
  const uint64_t own_calls = own == queues_.end() ? 0 : calls_in(*own);
  uint64_t calls = 0;
  for (const CallerQueue& queue : queues_) {
    // A caller with a larger reserve may still be waiting when this one goes.
    if (queue.caller.priority < caller.priority || queue.caller.reserve_percent > caller.reserve_percent) continue;
    calls += queue.caller.priority > caller.priority ? calls_in(queue) : std::min(calls_in(queue), own_calls);
  }
  return calls;
}

}  // namespace sluice::pacing
