#include "engine/pacing/pacer.h"

#include <algorithm>
#include <cassert>
#include <utility>

namespace sluice::pacing {
namespace {

// How often in a period the tokens that are kept for others are looked at again, as they shrink.
constexpr uint64_t kReleasesPerPeriod = 16;

}  // namespace

CallId Pacer::submit(const Caller& caller, std::span<const Charge> charges, uint64_t now_us) {
  now_us_ = now_us;
  forget_idle_buckets();
  const CallId id = ++last_id_;
  Call& call = calls_.emplace(id, Call{id, caller, now_us + limits_.max_wait_us}).first->second;
  call.needs.reserve(charges.size() + 1);
  for (const Charge& charge : charges)
    call.needs.push_back({&acquire_bucket(charge), charge.cost, charge.keeps_reserve});
  call.needs.push_back({&places_in_flight_, 1, false});
  ++places_in_flight_.call_count;
  enqueue_or_refuse(call, predict_wait(call), 0);
  return id;
}

void Pacer::cancel(CallId id, uint64_t now_us) {
  now_us_ = now_us;
  withdraw(calls_.at(id), {.kind = Decision::Kind::cancelled});
}

void Pacer::finish(CallId id, std::span<const Reading> readings, uint64_t retry_after_us, uint64_t now_us) {
  now_us_ = now_us;
  Call& call = calls_.at(id);
  record(call, readings, retry_after_us);
  end(call);
}

void Pacer::retry(CallId id, std::span<const Reading> readings, uint64_t retry_after_us, uint64_t now_us) {
  now_us_ = now_us;
  Call& call = calls_.at(id);
  record(call, readings, retry_after_us);
  const auto refusal = std::find_if(readings.begin(), readings.end(),
                                    [](const Reading& reading) { return reading.kind == Reading::Kind::refused; });
  Decision if_too_late{.kind = Decision::Kind::too_long, .retry_after_us = retry_after_us};
  if (refusal != readings.end()) if_too_late.charge = refusal - readings.begin();
  enqueue_or_refuse(call, std::move(if_too_late), refusal == readings.end() ? retry_after_us : 0);
}

std::vector<Decision> Pacer::advance(uint64_t now_us) {
  now_us_ = now_us;
  while (!delayed_.empty() && delayed_.begin()->first <= now_us) {
    Call& call = calls_.at(delayed_.begin()->second);
    stop_waiting(call);
    start_waiting(call, call.needs.front());
  }
  while (!wakes_.empty() && wakes_.begin()->first.first <= now_us) {
    Bucket& bucket = *wakes_.begin()->second;
    set_wake(bucket, kNever);
    mark_changed(bucket);
  }
  while (true) {
    if (!changed_.empty()) {
      serve(*changed_.extract(changed_.begin()).mapped());
    } else if (!unsent_.empty() && calls_.at(*unsent_.begin()).deadline_us <= now_us) {
      expire(calls_.at(*unsent_.begin()));
    } else if (unsent_.size() > limits_.waiting_calls) {
      withdraw(call_to_shed(), {.kind = Decision::Kind::too_many});
    } else {
      return std::exchange(decisions_, {});
    }
  }
}

uint64_t Pacer::next_wake_us() const {
  return std::min({wakes_.empty() ? kNever : wakes_.begin()->first.first,
                   delayed_.empty() ? kNever : delayed_.begin()->first,
                   unsent_.empty() ? kNever : calls_.at(*unsent_.begin()).deadline_us});
}

Pacer::Bucket& Pacer::acquire_bucket(const Charge& charge) {
  const auto [found, is_new] = buckets_.try_emplace(charge.bucket_key);
  Bucket& bucket = found->second;
  const bool was_idle = !is_new && bucket.call_count == 0;
  if (was_idle) idle_buckets_.erase(bucket.idle_place);
  if (is_new || (was_idle && bucket.outdated_at_us <= now_us_)) {
    bucket = {charge.bucket_key, charge.breadth, BucketEstimate(charge.terms, limits_.probe_time_us)};
  }
  ++bucket.call_count;
  return bucket;
}

void Pacer::release_bucket(Bucket& bucket) {
  if (--bucket.call_count > 0) return;
  set_wake(bucket, kNever);
  changed_.erase({bucket.breadth, bucket.key});
  update(bucket);
  bucket.outdated_at_us = bucket.estimate->outdated_at_us();
  bucket.idle_place = idle_buckets_.insert(idle_buckets_.end(), &bucket);
}

void Pacer::forget_idle_buckets() {
  while (!idle_buckets_.empty() &&
         (idle_buckets_.size() > limits_.idle_buckets || idle_buckets_.front()->outdated_at_us <= now_us_)) {
    buckets_.erase(uint64_t{idle_buckets_.front()->key});
    idle_buckets_.pop_front();
  }
}

void Pacer::update(Bucket& bucket) const {
  if (!bucket.estimate) return;
  bucket.estimate->advance(now_us_);
  bucket.queue.advance(*bucket.estimate, now_us_);
}

Pacer::Supply Pacer::supply_for(const Call& call, const Need& need) const {
  if (!need.bucket->estimate) return in_flight_count() < limits_.calls_in_flight ? Supply::enough : Supply::lacking;
  update(*need.bucket);
  const BucketEstimate& estimate = *need.bucket->estimate;
  if (estimate.is_closed()) return Supply::lacking;
  if (estimate.is_full()) return Supply::enough;  // or a margin or a reserve could keep a call waiting for ever
  const int64_t spare = estimate.spendable() - need.cost;
  if (spare < 0) return Supply::lacking;
  const int64_t reserve = need.keeps_reserve ? (estimate.capacity() * call.caller.reserve_percent + 99) / 100 : 0;
  if (spare < reserve ||
      (spare < estimate.refill() && spare < need.bucket->queue.tokens_kept_from(call.caller, estimate))) {
    return Supply::kept_for_others;
  }
  return estimate.has_room_in_flight(need.cost) ? Supply::enough : Supply::only_unconfirmed;
}

// The wait is what the call would have at the least if it came now, so that none is refused which could go in time.
Decision Pacer::predict_wait(const Call& call) const {
  Decision longest{.kind = Decision::Kind::too_long};
  for (size_t at = 0; at + 1 < call.needs.size(); ++at) {
    const Need& need = call.needs[at];
    update(*need.bucket);
    const BucketEstimate& estimate = *need.bucket->estimate;
    if (need.cost > estimate.capacity()) return {.kind = Decision::Kind::too_costly, .charge = at};
    const uint64_t calls_ahead = need.bucket->queue.calls_ahead_of(call.caller, need.bucket->breadth == 0);
    const uint64_t wait_us = estimate.wait_us_for((calls_ahead + 1) * need.cost);
    if (wait_us > longest.retry_after_us) longest = {.kind = longest.kind, .charge = at, .retry_after_us = wait_us};
  }
  return longest;
}

// `refusal` is given unless its wait ends by the deadline.
void Pacer::enqueue_or_refuse(Call& call, Decision refusal, uint64_t delay_us) {
  if (refusal.kind == Decision::Kind::too_costly || now_us_ + refusal.retry_after_us > call.deadline_us) {
    announce(call, std::move(refusal));
    return end(call);
  }
  unsent_.insert(call.id);
  for (const Need& need : call.needs) {
    need.bucket->queue.add(call.caller, need.bucket->estimate ? need.bucket->estimate->refill() : 0);
  }
  if (delay_us == 0) return start_waiting(call, call.needs.front());
  call.waiting_since_us = now_us_;
  call.delayed_until_us = now_us_ + delay_us;
  delayed_.emplace(call.delayed_until_us, call.id);
}

void Pacer::start_waiting(Call& call, Need& need) {
  call.awaited = &need;
  call.waiting_since_us = now_us_;
  need.bucket->queue.start_waiting(call.caller, call.id);
  mark_changed(*need.bucket);
}

// A delay counts as a wait for the first charge.
void Pacer::stop_waiting(Call& call) {
  Need* const need = std::exchange(call.awaited, nullptr);
  (need != nullptr ? *need : call.needs.front()).waited_us += now_us_ - call.waiting_since_us;
  if (need != nullptr) return need->bucket->queue.stop_waiting(call.caller, call.id);
  delayed_.erase({call.delayed_until_us, call.id});
}

void Pacer::serve(Bucket& bucket) {
  update(bucket);
  const std::list<FairQueue::CallerQueue>& queues = bucket.queue.by_caller();
  bool keeps_tokens = false;
  for (auto queue = queues.begin(); queue != queues.end();) {
    if (queue->waiting.empty()) {
      ++queue;
      continue;
    }
    Call& call = calls_.at(*queue->waiting.begin());
    const Supply supply = supply_for(call, *call.awaited);
    if (supply == Supply::kept_for_others) {
      keeps_tokens = true;
      ++queue;
      continue;
    }
    // Nobody passes a call that lacks tokens, or cheap calls could starve a costly one.
    if (supply != Supply::enough) break;
    Need* const obstacle = obstacle_to(call, bucket);
    stop_waiting(call);
    obstacle != nullptr ? start_waiting(call, *obstacle) : send(call);
    queue = queues.begin();
  }
  if (!bucket.estimate || !bucket.queue.has_waiting_calls()) return set_wake(bucket, kNever);
  const uint64_t release_us = now_us_ + bucket.estimate->period_us() / kReleasesPerPeriod + 1;
  set_wake(bucket, std::min(bucket.estimate->next_change_us(), keeps_tokens ? release_us : kNever));
}

// The narrowest of its other buckets that cannot pay, or else a broader one at which it must take its turn.
Pacer::Need* Pacer::obstacle_to(Call& call, const Bucket& served) {
  for (Need& need : call.needs) {
    if (need.bucket != &served && supply_for(call, need) != Supply::enough) return &need;
  }
  for (Need& need : call.needs) {
    if (need.bucket->breadth > served.breadth && need.bucket->queue.has_waiting_calls()) return &need;
  }
  return nullptr;
}

// The newest call of the caller that has the most waiting, so that one which floods the queue keeps nobody else out.
Pacer::Call& Pacer::call_to_shed() {
  const std::list<FairQueue::CallerQueue>& queues = places_in_flight_.queue.by_caller();
  const auto has_fewer = [](const auto& left, const auto& right) { return left.unsent_calls < right.unsent_calls; };
  const uint32_t caller = std::max_element(queues.begin(), queues.end(), has_fewer)->caller.id;
  return calls_.at(
      *std::find_if(unsent_.rbegin(), unsent_.rend(), [&](CallId id) { return calls_.at(id).caller.id == caller; }));
}

// Caution about the calls in flight is no reason to refuse one.
void Pacer::expire(Call& call) {
  const auto can_pay = [&](const Need& need) {
    const Supply supply = supply_for(call, need);
    return supply == Supply::enough || supply == Supply::only_unconfirmed;
  };
  const auto short_need = std::find_if_not(call.needs.begin(), call.needs.end(), can_pay);
  if (short_need == call.needs.end()) {
    stop_waiting(call);
    return send(call);
  }
  Decision refusal{.kind = Decision::Kind::too_long};
  if (short_need->bucket->estimate) {
    refusal.charge = short_need - call.needs.begin();
    refusal.retry_after_us = short_need->bucket->estimate->time_to_refill_us();
  }
  withdraw(call, std::move(refusal));
}

void Pacer::send(Call& call) {
  unsent_.erase(call.id);
  for (Need& need : call.needs) {
    need.bucket->queue.send(call.caller, need.cost);
    if (need.bucket->estimate) call.sent_charges.push_back(need.bucket->estimate->send(need.cost));
  }
  announce(call, {.kind = Decision::Kind::send});
}

void Pacer::withdraw(Call& call, Decision decision) {
  stop_waiting(call);
  unsent_.erase(call.id);
  for (const Need& need : call.needs) {
    need.bucket->queue.remove(call.caller);
    mark_changed(*need.bucket);
  }
  announce(call, std::move(decision));
  end(call);
}

void Pacer::record(Call& call, std::span<const Reading> readings, uint64_t retry_after_us) {
  assert(readings.size() + 1 == call.needs.size() && !unsent_.contains(call.id));
  for (size_t at = 0; at < call.needs.size(); ++at) {
    Bucket& bucket = *call.needs[at].bucket;
    update(bucket);
    if (bucket.estimate) bucket.estimate->record(call.sent_charges[at], readings[at], retry_after_us);
    bucket.queue.answer(call.caller, now_us_);
    mark_changed(bucket);
  }
  call.sent_charges.clear();
}

void Pacer::announce(Call& call, Decision decision) {
  decision.call = call.id;
  for (size_t at = 0; at + 1 < call.needs.size(); ++at) {
    decision.waited_us.push_back(std::exchange(call.needs[at].waited_us, 0));
  }
  decisions_.push_back(std::move(decision));
}

void Pacer::end(Call& call) {
  for (const Need& need : call.needs) release_bucket(*need.bucket);
  calls_.erase(CallId{call.id});
}

void Pacer::mark_changed(Bucket& bucket) {
  if (bucket.queue.has_waiting_calls()) changed_.emplace(std::pair(bucket.breadth, bucket.key), &bucket);
}

void Pacer::set_wake(Bucket& bucket, uint64_t wake_us) {
  wakes_.erase({std::exchange(bucket.wake_us, wake_us), bucket.key});
  if (wake_us != kNever) wakes_.emplace(std::pair(wake_us, bucket.key), &bucket);
}

}  // namespace sluice::pacing
