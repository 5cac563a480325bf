#include "engine/admission/hit_counter.h"

#include <algorithm>
#include <array>
#include <cassert>

#include "engine/admission/window_counter.h"

namespace sluice {
namespace {

bool has(const Task& task, uint8_t trait) { return (task.counting_traits & trait) != 0; }

// One check's part in a decision.
struct Hits {
  // Only a check by itself may give its probe, since charging another can move the entry that the probe finds.
  void read(Shard& its_shard, const Task& its_task, const Probe* probe = nullptr) {
    shard = &its_shard;
    task = &its_task;
    const uint64_t unix_ms = shard->calendar().unix_ms(shard->now_ms());
    const uint64_t unix_s = unix_ms / 1000;
    const uint64_t window_s = task->interval_ns / kNsPerS;
    probed_state = probe != nullptr ? shard->find_entry(*probe) : nullptr;
    const uint64_t* const state = probe != nullptr ? probed_state : shard->find_entry(key());
    const WindowCounter counter = state != nullptr ? unpack_counter(key(), *state, window_s, unix_s) : WindowCounter{};
    before = found = counter.count;
    end_s = counter.count > 0 ? counter.end_s : (unix_s / window_s + 1) * window_s;
    ends_in_ms = end_s * 1000 - unix_ms;
    is_charged = lacks_room = false;
  }

  [[nodiscard]] uint64_t key() const { return task->subscription_key; }
  [[nodiscard]] bool is_negative() const { return task->operation == Operation::uncount; }
  [[nodiscard]] uint64_t count_with(uint64_t count) const {
    return is_negative() ? count - std::min(count, task->cost) : count + std::min(task->cost, kMaxCount - count);
  }
  void judge() {
    judged_from = before;
    is_above_limit = !is_negative() && count_with(before) > task->burst;
  }
  [[nodiscard]] bool is_overloaded() const { return lacks_room && shard->policies().on_full() == OnFull::deny; }
  [[nodiscard]] bool is_over() const { return is_above_limit || is_overloaded(); }

  [[nodiscard]] Slot insert_unused() const {
    const uint32_t tag = task->counting_tag;
    return shard->insert_entry(key(), pack_counter(key(), tag, {0, end_s}), TableShares::account_of_tag(tag), {});
  }

  // Returns false if the table has no room. An entry whose count is 0 is not kept.
  [[nodiscard]] bool store(uint64_t count) const {
    const uint32_t tag = task->counting_tag;
    if (probed_state != nullptr && count > 0) {
      shard->store_counting_entry(*probed_state, pack_counter(key(), tag, {count, end_s}));
      return true;
    }
    Slot slot = shard->table().find(key());
    if (count == 0) {
      if (slot) shard->erase_entry(slot);
      return true;
    }
    if (!slot) slot = insert_unused();
    if (slot) shard->store_counting_entry(slot.state(), pack_counter(key(), tag, {count, end_s}));
    return static_cast<bool>(slot);
  }

  // A budget is gated only by its looks, so one whose charges would be lost must fail those too.
  [[nodiscard]] bool could_store() const {
    const TableHeader& header = shard->table().header();
    if (header.live_count < header.promised_count || shard->policies().on_full() == OnFull::admit) return true;
    if (shard->table().find(key())) return true;
    const Slot trial = insert_unused();
    if (trial) shard->erase_entry(trial);
    return static_cast<bool>(trial);
  }

  void charge() {
    const uint64_t after = count_with(before);
    is_charged = after != before ? store(after) : is_negative() || could_store();
    lacks_room = !is_charged;
  }

  void finish(bool is_group_refused, Answer& answer) const {
    const auto left_at = [&](uint64_t count) {
      return static_cast<int64_t>(task->burst - std::min(task->burst, count));
    };
    const bool is_taken_as_charged = is_charged || (lacks_room && !is_overloaded() && !is_group_refused);
    answer = {.resource = {left_at(judged_from)},
              .subscription = {left_at(is_taken_as_charged ? count_with(before) : before), ends_in_ms}};
    if (is_above_limit) {
      answer.verdict = Verdict::throttled;
      answer.refused_by = answer.longest_wait = kSubscriptionLevel;
      answer.retry_after_ms = ends_in_ms;
    } else if (is_overloaded()) {
      answer.verdict = Verdict::overloaded;
    }
    if (task->cost > 0) count(answer.verdict, is_taken_as_charged);
  }

  void count(Verdict verdict, bool is_taken_as_charged) const {
    VerdictCounts& counts = shard->counts_of_counter(task->counting_tag);
    if (verdict != Verdict::admitted && !has(*task, Counting::kInShadow)) {
      counts.count_refusal(verdict);
    } else if (is_negative()) {
      counts.refunds += is_charged;
    } else if (verdict != Verdict::admitted || is_taken_as_charged) {
      ++counts.admitted;
      counts.shadow_refused += verdict != Verdict::admitted;
      counts.admitted_when_full += verdict == Verdict::admitted && lacks_room;
    }
  }

  Shard* shard;
  const Task* task;
  uint64_t* probed_state;  // using it spares a fetch of the key's other line
  uint64_t found;          // the count in the table
  uint64_t before;         // the same with the hits of the group's earlier checks
  uint64_t judged_from;    // `before` as the verdict saw it, which a refusal of the group does not take back
  uint64_t end_s;
  uint64_t ends_in_ms;
  bool is_above_limit;
  bool is_charged;
  bool lacks_room;
};

bool is_refused(std::span<const Hits> group) {
  CountingVerdict verdict;
  for (const Hits& hits : group) verdict.add(hits.task->counting_traits, hits.is_over());
  return verdict.is_refused();
}

// Judges each check as if the earlier ones had been charged.
void judge_all(HeldShards shards, std::span<const Task> tasks, std::span<Hits> group) {
  for (size_t at = 0; at < tasks.size(); ++at) {
    Hits& hits = group[at];
    hits.read(shard_for(shards, tasks[at]), tasks[at]);
    for (const Hits& earlier : group.first(at)) {
      if (earlier.key() == hits.key()) hits.before = earlier.count_with(earlier.before);
    }
    hits.judge();
  }
}

// Returns false, with every counter as it was, if the lack of room for one refuses the group. A counter has no clock
// to start, so undoing a charge leaves no trace.
bool charge_together(std::span<Hits> group) {
  for (Hits& hits : group) hits.charge();
  if (!is_refused(group)) return true;
  for (auto hits = group.rbegin(); hits != group.rend(); ++hits) {
    // Only negative hits can need their entry back, and miss it only if another new counter has taken its place.
    if (hits->is_charged) hits->is_charged = !hits->store(hits->found);
  }
  return false;
}

}  // namespace

void count_hits(Shard& shard, const Task& task, const Probe& probe, Answer& answer) {
  Hits hits;
  hits.read(shard, task, &probe);
  hits.judge();
  if (has(task, Counting::kAlwaysCharged) || !is_refused({&hits, 1})) hits.charge();
  hits.finish(is_refused({&hits, 1}), answer);
}

bool are_all_counting(std::span<const Task> tasks) {
  return std::ranges::all_of(tasks,
                             [](const Task& task) { return is_counting(task.operation) && task.fault == Fault::none; });
}

void count_hits_together(HeldShards shards, std::span<const Task> tasks, std::span<Answer> answers) {
  std::array<Hits, UINT8_MAX> storage;
  assert(tasks.size() <= storage.size());
  const std::span<Hits> group = std::span(storage).first(tasks.size());
  judge_all(shards, tasks, group);
  const bool is_admitted = !is_refused(group) && charge_together(group);
  for (size_t at = 0; at < group.size(); ++at) {
    Hits& hits = group[at];
    if (!is_admitted) {
      // The verdict stands, but the earlier checks were not charged after all.
      const bool lacked_room = hits.lacks_room;
      hits.read(*hits.shard, tasks[at]);
      hits.lacks_room = lacked_room;
      if (has(tasks[at], Counting::kAlwaysCharged)) hits.charge();
    }
    hits.finish(!is_admitted, answers[at]);
  }
}

}  // namespace sluice
