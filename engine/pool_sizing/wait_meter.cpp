#include "engine/pool_sizing/wait_meter.h"

namespace sluice::pools {

void set_waits(Outcome& outcome, const WaitCounts& waits) {
  uint64_t total = 0;
  double total_ms = 0;
  for (const auto& [wait_ms, count] : waits) {
    total += count;
    total_ms += static_cast<double>(wait_ms) * static_cast<double>(count);
  }
  if (total == 0) return;
  const auto percentile_ms = [&](uint64_t percent) {
    const uint64_t rank = (total * percent + 99) / 100;
    auto wait = waits.begin();
    for (uint64_t seen = wait->second; seen < rank; seen += wait->second) ++wait;
    return wait->first;
  };
  outcome.median_wait_ms = percentile_ms(50);
  outcome.p95_wait_ms = percentile_ms(95);
  outcome.worst_wait_ms = percentile_ms(100);
  outcome.mean_wait_ms = total_ms / static_cast<double>(total);
}

bool WaitMeter::is_still_waiting(uint64_t instance_id, Waiter& waiter) {
  if (const auto found = set_.instances_by_id.find(instance_id); found != set_.instances_by_id.end()) {
    waiter.machine = found->second->serial;
    if (set_.state_of(*found->second) != State::running) return true;
    dead_handed_out_ += dead_.count(waiter.machine);
  } else if (const Machine* machine = state_.machine(waiter.machine);
             machine != nullptr && machine->open_order != Action::none &&
             scaled_in_.emplace(waiter.machine, waiter.since_ms).second) {
    return false;
  }
  end_wait(waiter.since_ms);
  return false;
}

void WaitMeter::look() {
  while (last_id_ < set_.activity.last_instance_id) {
    Waiter waiter{.since_ms = state_.now_ms()};
    if (is_still_waiting(++last_id_, waiter)) waiting_.emplace_hint(waiting_.end(), last_id_, waiter);
  }
  // Scale-in takes the newest first, so the search starts there, and ends as soon as the counts agree.
  for (auto next = waiting_.end(); next != waiting_.begin() && waiting_.size() > set_.pending_count;) {
    --next;
    if (!is_still_waiting(next->first, next->second)) next = waiting_.erase(next);
  }
}

void WaitMeter::order_ended(uint64_t machine_serial, uint64_t instance_id) {
  if (const auto left = scaled_in_.extract(machine_serial)) end_wait(left.mapped());
  const auto found = waiting_.find(instance_id);
  if (found != waiting_.end() && !is_still_waiting(instance_id, found->second)) waiting_.erase(found);
}

void WaitMeter::give_up() {
  for (const auto& entry : waiting_) end_wait(entry.second.since_ms);
  for (const auto& entry : scaled_in_) end_wait(entry.second);
  waiting_.clear();
  scaled_in_.clear();
}

}  // namespace sluice::pools
