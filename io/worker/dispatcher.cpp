#include "io/server/dispatcher.h"

#include <algorithm>
#include <numeric>

namespace sluice {

Dispatcher::Flight::Flight(uint32_t worker_count) : parcels(worker_count) {
  deliveries.reserve(Batch::kMaxReplies);
  if (worker_count == 1) return;
  tasks.resize(Batch::kMaxChecks);
  answers.resize(Batch::kMaxChecks);
  positions.resize(Batch::kMaxChecks);
}

Dispatcher::Dispatcher(Crew& crew, uint32_t index, BucketTable table)
    : crew_(crew),
      index_(index),
      rules_(&crew.latest_rules()),
      shard_(table, rules_->policies),
      unsorted_(crew.size() == 1 ? 0 : Batch::kMaxChecks),
      ends_(crew.size()) {
  while (flights_.size() < (crew.size() == 1 ? 1 : kMaxFlights)) flights_.emplace_back(crew.size());
}

void Dispatcher::begin_turn(const Moment& now, bool bell_rang) {
  now_ = now;
  if (!bell_rang) return;
  read_mail();
  land_finished();
  follow_rules();
}

void Dispatcher::read_mail() {
  for (uint32_t from = 0; from < crew_.size(); ++from) {
    while (Parcel* parcel = crew_.mailbox(index_).take(from)) {
      if (parcel->sender == index_) {
        --*parcel->awaited_count;
        continue;
      }
      if (has_reported_drained_) follow_rules();  // the sender may have switched already
      // The request may be younger than this turn, and a client that waited its time must not be early.
      shard_.decide(parcel->tasks, parcel->answers, std::max(now_.server_ns, parcel->sent_ns));
      counts_.decided += parcel->tasks.size();
      crew_.mailbox(from).post(index_, *parcel);
    }
  }
}

void Dispatcher::follow_rules() {
  if (&crew_.latest_rules() == rules_ || launched_count_ > 0) return;
  if (!std::exchange(has_reported_drained_, true)) crew_.report_drained();
  if (!crew_.all_are_drained()) return;
  rules_ = &crew_.latest_rules();
  shard_.adopt(rules_->policies);
  has_reported_drained_ = false;
  crew_.report_switched();
}

Batch* Dispatcher::batch() {
  if (filling_ != nullptr) {
    if (!filling_->batch.full()) return &filling_->batch;
    launch();
  }
  if (launched_count_ == flights_.size() || &crew_.latest_rules() != rules_) return nullptr;
  if (launched_count_ == 0) oldest_ = 0;  // the one most likely to be in the cache
  filling_ = &flight(launched_count_);
  filling_->batch.reset(*rules_);
  filling_->deliveries.clear();
  return &filling_->batch;
}

bool Dispatcher::address(Recipient& recipient, uint64_t note) {
  std::vector<Delivery>& deliveries = filling_->deliveries;
  const size_t reply_count = filling_->batch.replies().size();
  if (reply_count == (deliveries.empty() ? 0 : deliveries.back().end_reply)) return false;
  deliveries.push_back({&recipient, note, reply_count});
  return true;
}

void Dispatcher::launch() {
  Flight* const flight = std::exchange(filling_, nullptr);
  if (flight == nullptr) return;
  ++launched_count_;
  if (crew_.size() > 1) {
    scatter(*flight);
  } else {
    shard_.decide(flight->batch.checks(), flight->batch.answers(), now_.server_ns);
    counts_.decided += flight->batch.checks().size();
  }
  land_finished();
}

// A counting sort, which keeps the order of each shard's checks.
void Dispatcher::scatter(Flight& flight) {
  const std::span<const Check> checks = flight.batch.checks();
  const uint32_t shard_count = crew_.size();
  TaskMaker maker(rules_->policies);
  std::fill(ends_.begin(), ends_.end(), 0);
  for (size_t at = 0; at < checks.size(); ++at) {
    maker.make(checks[at], unsorted_[at]);
    ++ends_[shard_of(unsorted_[at].subscription_key, shard_count)];
  }
  std::exclusive_scan(ends_.begin(), ends_.end(), ends_.begin(), 0U);
  for (size_t at = 0; at < checks.size(); ++at) {
    const uint32_t position = ends_[shard_of(unsorted_[at].subscription_key, shard_count)]++;
    flight.positions[at] = position;
    flight.tasks[position] = unsorted_[at];
  }

  for (uint32_t shard = 0, begin = 0; shard < shard_count; begin = ends_[shard++]) {
    const size_t count = ends_[shard] - begin;
    flight.parcels[shard] = {std::span(flight.tasks).subspan(begin, count),
                             std::span(flight.answers).subspan(begin, count), now_.server_ns, index_,
                             &flight.awaited_count};
    if (shard == index_ || count == 0) continue;
    ++flight.awaited_count;
    counts_.forwarded += count;
    crew_.mailbox(shard).post(index_, flight.parcels[shard]);
  }
  const Parcel& own = flight.parcels[index_];
  shard_.decide(own.tasks, own.answers, now_.server_ns);
  counts_.decided += own.tasks.size();
}

void Dispatcher::land_finished() {
  for (; launched_count_ > 0 && flight(0).awaited_count == 0; --launched_count_, ++oldest_) {
    Flight& landed = flight(0);
    Batch& batch = landed.batch;
    if (crew_.size() > 1) {
      const uint16_t* position = landed.positions.data();
      for (Answer& answer : batch.answers()) answer = landed.answers[*position++];
    }
    review_answers(batch);
    size_t begin = 0;
    for (const Delivery& delivery : landed.deliveries) {
      delivery.recipient->deliver(batch.replies().subspan(begin, delivery.end_reply - begin), batch, delivery.note);
      begin = delivery.end_reply;
    }
  }
}

// Counts what went wrong, and turns the buckets' time into real time.
void Dispatcher::review_answers(Batch& batch) {
  batch.wall_ms = now_.real_ms;
  batch.time_scale = crew_.settings.time_scale;
  counts_.errors += batch.malformed_count;
  counts_.unmatched += batch.unmatched_count;
  TaskMaker maker(rules_->policies);
  const std::span<Answer> answers = batch.answers();
  for (size_t at = 0; at < answers.size(); ++at) {
    counts_.errors += answers[at].verdict == Verdict::error;
    if (answers[at].longest_wait != 0) [[unlikely]] {
      Task task;
      maker.make(batch.checks()[at], task);
      offenders_.count(batch.checks()[at], task);
    }
  }
  if (batch.time_scale == 1) return;
  for (Answer& answer : answers) {
    for (uint64_t* ms : {&answer.retry_after_ms, &answer.resource.refill_in_ms, &answer.subscription.refill_in_ms}) {
      *ms = divide_up(*ms, batch.time_scale);
    }
  }
}

}  // namespace sluice
