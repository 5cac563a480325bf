#include "io/cluster/forwarder.h"

#include <algorithm>

#include "io/cluster/check_wire.h"
#include "io/worker/borrowing.h"

namespace sluice::cluster {

Forwarder::Forwarder(Context& context) : context_(context), link_(context, Purpose::checks, *this) {
  pending_.reserve(context.group.size() * kMaxPendingBatches);
}

void Forwarder::send_to(const Peer* leader) {
  wake_workers();
  collect_batches();
  if (link_.keep_open_to(leader) || link_.id() == 0) sent_count_ = 0;
  if (link_.id() == 0) return;
  if (sent_count_ == 0) restart_wait();
  for (; sent_count_ < pending_.size(); ++sent_count_) write_checks(sent_count_);
  context_.links.send(link_.id(), out_);
}

// An earlier leader may have decided some of them, so they go the way of any follower's.
void Forwarder::decide_with(CheckService& service) {
  send_to(nullptr);
  while (!pending_.empty()) {
    write_checks(0);
    const std::optional<std::string_view> answers = service.answer(context_.self.id, first_frame_of(out_.view()).body);
    out_.clear();
    if (!answers || answers->empty() || !take_answers(first_frame_of(*answers).body)) return refuse_all();
  }
  context_.receipts.confirm(context_.self.id, answered_batch_, context_.now_ms);
  wake_workers();
}

void Forwarder::refuse_all() {
  send_to(nullptr);
  while (!pending_.empty()) {
    Batch& batch = *pending_.front().batch;
    // Not even an unknown policy is blamed on the caller, since a leader may have other rules.
    std::ranges::transform(batch.checks(), batch.answers().begin(), [&](const Check& check) {
      const bool spends =
          check.cost > 0 && (check.operation == Operation::charge || check.operation == Operation::acquire);
      const PolicyEntry* const policy = spends ? batch.rules->policies.find(check.policy) : nullptr;
      const bool is_in_shadow = policy != nullptr && (policy->shadow || batch.rules->shadow);
      return is_in_shadow ? Answer{} : Answer{Verdict::error, Fault::no_answer};
    });
    finish_oldest();
  }
  wake_workers();
}

void Forwarder::collect_batches() {
  for (uint32_t worker = 0; worker < context_.group.size(); ++worker) {
    while (const std::optional<ForwardedBatch> batch = context_.group.forwarding->pop(worker)) {
      pending_.push_back(*batch);
      forwarded_count_ += batch->batch->checks().size();
    }
  }
}

void Forwarder::write_checks(size_t rank) {
  FrameWriter writer(out_, FrameType::checks);
  writer.put(answered_batch_ + 1 + rank).put(answered_batch_);
  const Batch& batch = *pending_[rank].batch;
  put_checks(out_, batch.checks(), batch.rules->policies);
}

bool Forwarder::take_answers(std::string_view body) {
  wire::Reader reader(body);
  if (pending_.empty() || reader.get<uint64_t>() != answered_batch_ + 1) return false;
  get_answers(reader, pending_.front().batch->answers());
  if (!reader.finished()) return false;
  finish_oldest();
  return true;
}

void Forwarder::finish_oldest() {
  workers_to_wake_ |= bit(pending_.front().worker);
  --*pending_.front().queued_count;
  pending_.erase(pending_.begin());
  sent_count_ -= std::min<size_t>(sent_count_, 1);
  ++answered_batch_;
}

void Forwarder::wake_workers() {
  for_each_bit(std::exchange(workers_to_wake_, 0), [&](uint32_t worker) { context_.group.wakeup(worker).wake(); });
}

bool Forwarder::on_frame(LinkId, Frame frame) {
  restart_wait();
  return frame.type == FrameType::answers && sent_count_ > 0 && take_answers(frame.body);
}

void Forwarder::on_closed(LinkId) { link_.close(); }

}  // namespace sluice::cluster
