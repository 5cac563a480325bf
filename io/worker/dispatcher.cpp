#include "io/worker/dispatcher.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <utility>

namespace sluice {

static_assert(Batch::kMaxChecks <= UINT16_MAX);

// A worker that is alone finds no shard busy and splits no batch, so it needs one batch and no tasks.
Dispatcher::Dispatcher(WorkerGroup& group, uint32_t worker)
    : group_(group),
      worker_(worker),
      forwarding_(group.forwarding.get()),
      is_alone_(group.size() == 1 && forwarding_ == nullptr),
      decider_(forwarding_ == nullptr ? Decider::worker : Decider::nobody),
      rules_(&group.reload.in_force()),
      shards_(group, worker),
      pending_(is_alone_ ? 1 : kMaxPendingBatches) {
  assert(worker < group.size());
  if (group.rls_series) rls_hits_ = std::make_unique<RlsHitCounts>(*group.rls_series);
  for (PendingBatch& pending : pending_) {
    pending.batch.rls_hits = rls_hits_.get();
    pending.batch.tenants = &group.tenants;
    pending.deliveries.reserve(Batch::kMaxReplies);
    if (is_alone_) continue;
    pending.tasks.resize(Batch::kMaxChecks);
    pending.indexes.resize(Batch::kMaxChecks);
    pending.requests.resize(group.size());
  }
}

void Dispatcher::begin_turn(const ClockReading& now, bool was_woken) {
  assert(filling_ == nullptr);
  now_ = now;
  if (!was_woken) return;
  shards_.do_waiting_work();
  start_batches();
  deliver_finished();
  follow_rules();
  if (forwarding_ != nullptr) follow_decider();
}

// The decider changes only between batches, which keeps a connection's checks in order.
void Dispatcher::follow_decider() {
  if (launched_count_ == 0) decider_ = forwarding_->take_up_decider(worker_);
}

bool Dispatcher::may_start_batch() const {
  if (launched_count_ == pending_.size() || &group_.reload.latest() != rules_) return false;
  return forwarding_ == nullptr || (decider_ != Decider::nobody && decider_ == forwarding_->decider());
}

void Dispatcher::follow_rules() {
  ReloadBarrier& reload = group_.reload;
  if (&reload.latest() == rules_ || launched_count_ > 0) return;
  if (!std::exchange(has_reported_drained_, true) && reload.report_drained()) group_.wake_all();
  if (&reload.in_force() == rules_) return;
  rules_ = &reload.in_force();
  has_reported_drained_ = false;
  // A shard switches when it is next borrowed, which an idle one might never be.
  group_.shard(worker_).signal_work();
  shards_.do_waiting_work();
  reload.report_switched();
}

Batch* Dispatcher::batch() {
  if (filling_ != nullptr) {
    if (!filling_->batch.full()) return &filling_->batch;
    launch();
  }
  if (!may_start_batch()) return nullptr;
  if (launched_count_ == 0) oldest_ = 0;  // always reusing the first batch keeps it in the cache
  filling_ = &pending_at(launched_count_);
  assert(filling_->queued_count == 0 && !has_reported_drained_);
  filling_->batch.reset(*rules_);
  filling_->deliveries.clear();
  filling_->arrival_ns = arrival_ns_;
  return &filling_->batch;
}

bool Dispatcher::address(Recipient& recipient, uint64_t note) {
  assert(filling_ != nullptr);
  std::vector<Delivery>& deliveries = filling_->deliveries;
  const size_t reply_count = filling_->batch.replies().size();
  if (reply_count == (deliveries.empty() ? 0 : deliveries.back().end_reply)) return false;
  deliveries.push_back({&recipient, note, reply_count});
  return true;
}

void Dispatcher::launch() {
  PendingBatch* const pending = std::exchange(filling_, nullptr);
  if (pending == nullptr || (pending->batch.checks().empty() && pending->batch.replies().empty())) return;
  assert(pending->batch.rules == &group_.reload.in_force());
  note_calendar(pending->batch);
  if (!is_alone_ && decider_ == Decider::worker) split_by_shard(*pending);
  const bool is_behind_parked = launched_count_++ > started_count_;
  if (!is_behind_parked && try_start(*pending)) ++started_count_;
  deliver_finished();
}

// A parked batch holds up the later ones, which keeps a connection's checks of one subscription in order.
void Dispatcher::start_batches() {
  while (started_count_ < launched_count_ && try_start(pending_at(started_count_))) ++started_count_;
}

// Has the batch decided, or queued at its busy shards. Returns false if it has to be parked instead.
bool Dispatcher::try_start(PendingBatch& pending) {
  Batch& batch = pending.batch;
  if (is_alone_) {
    shards_.decide_alone(batch.checks(), batch.answers(), now_.server_ns);
  } else if (decider_ == Decider::leader) {
    forward(pending);
  } else if (!pending.has_groups) {
    shards_.decide(pending.requests, pending.shard_bits);
  } else {
    note_calendar(batch);
    const std::span<const Task> tasks = std::span(pending.tasks).first(batch.checks().size());
    return shards_.try_decide_groups(tasks, batch.answers(), pending.shard_bits, now_.server_ns);
  }
  return true;
}

void Dispatcher::forward(PendingBatch& pending) {
  if (pending.batch.checks().empty()) return;
  ++pending.queued_count;
  forwarding_->push({&pending.batch, &pending.queued_count, worker_});
}

// The answers' waits count from the time that the shards are given. By delivery, a quota's window may have ended.
void Dispatcher::note_calendar(Batch& batch) const {
  batch.calendar_ms = now_.server_ns / kNsPerMs + group_.calendar_offset_ms.load(std::memory_order_relaxed);
}

// Makes the tasks, finds their shards and, unless there are groups, makes a request for each of those.
// It is a counting sort of the tasks' indexes, which keeps each shard's tasks in their order.
[[gnu::flatten]] void Dispatcher::split_by_shard(PendingBatch& pending) {
  const std::span<const Check> checks = pending.batch.checks();
  const std::span<Task> tasks = std::span(pending.tasks).first(checks.size());
  const std::span<Answer> answers = pending.batch.answers();
  const uint32_t shard_count = group_.size();
  std::array<uint8_t, Batch::kMaxChecks> shard_of_task;
  std::array<uint16_t, kMaxWorkers> counts{};
  pending.has_groups = TaskMaker(rules_->policies).make(checks, checks.size(), tasks.data());
  for (size_t at = 0; at < checks.size(); ++at) {
    ++counts[shard_of_task[at] = shard_of(tasks[at].subscription_key, shard_count)];
    // Each shard writes its answers here and there, in an order that the processor cannot foresee.
    __builtin_prefetch(&answers[at], 1);
  }
  counts_.forwarded += checks.size() - counts[worker_];

  pending.shard_bits = 0;
  std::array<uint16_t*, kMaxWorkers> next_index;
  uint16_t* begin = pending.indexes.data();
  for (uint32_t shard = 0; shard < shard_count; begin += counts[shard++]) {
    if (counts[shard] == 0) continue;
    pending.shard_bits |= uint64_t{1} << shard;
    if (pending.has_groups) continue;
    next_index[shard] = begin;
    pending.requests[shard] = {tasks, answers, {begin, counts[shard]}, now_.server_ns, &pending.queued_count};
  }
  if (pending.has_groups) return;
  for (size_t at = 0; at < checks.size(); ++at) *next_index[shard_of_task[at]]++ = at;
}

void Dispatcher::deliver_finished() {
  for (; started_count_ > 0 && pending_at(0).queued_count == 0; --started_count_, --launched_count_, ++oldest_) {
    PendingBatch& finished = pending_at(0);
    Batch& batch = finished.batch;
    count_errors_and_refusals(batch);
    convert_to_real_time(batch);
    timer_.note_answered(finished.arrival_ns, batch.request_count());
    size_t begin = 0;
    for (const Delivery& delivery : finished.deliveries) {
      delivery.recipient->deliver(batch.replies().subspan(begin, delivery.end_reply - begin), batch, delivery.note);
      begin = delivery.end_reply;
    }
    assert(begin == batch.replies().size());
  }
}

void Dispatcher::count_errors_and_refusals(const Batch& batch) {
  counts_.errors += batch.malformed_count;
  counts_.unmatched += batch.unmatched_count;
  TaskMaker maker(rules_->policies);
  const std::span<const Answer> answers = batch.answers();
  for (size_t at = 0; at < answers.size(); ++at) {
    // A hold that has ended before its release or renewal is nobody's mistake.
    if (answers[at].verdict == Verdict::error) [[unlikely]]
      counts_.errors += answers[at].fault != Fault::not_held;
    if (answers[at].longest_wait != 0) [[unlikely]] {
      Task task;
      maker.make(batch.checks()[at], task);
      offenders_.count(batch.checks()[at], task, rules_->routes);
    }
  }
}

// The shards give the answers' waits in the buckets' time.
void Dispatcher::convert_to_real_time(Batch& batch) const {
  batch.wall_ms = now_.real_ms;
  batch.time_scale = group_.settings.time_scale;
  if (batch.time_scale == 1) return;
  for (Answer& answer : batch.answers()) {
    for (uint64_t* ms : {&answer.retry_after_ms, &answer.resource.refill_in_ms, &answer.subscription.refill_in_ms,
                         &answer.hold.ends_in_ms}) {
      *ms = divide_up(*ms, batch.time_scale);
    }
  }
}

}  // namespace sluice
