// The shard's decisions. A batch is decided a block at a time, in several short loops: hash the names, locate the
// buckets, find the limits, decide. That lets the fetches from memory overlap, where one long loop would wait for each.
#include <algorithm>
#include <array>
#include <cassert>

#include "engine/admission/charge.h"
#include "engine/admission/shard.h"

namespace sluice {
namespace {

constexpr size_t kBlockSize = BucketTable::kMaxProbes / 2;  // a task has two probes: its resource, its subscription

// Stands for the indexes 0, 1, 2 and so on, without the cost of reading them from memory.
struct FirstIndexes {
  size_t count;

  [[nodiscard]] size_t size() const { return count; }
  size_t operator[](size_t at) const { return at; }
};

// A reserve never makes a cost impossible: a full bucket can pay whatever fits its capacity.
void keep_reserve(BucketCharge& bucket, uint8_t reserve_percent) {
  const uint64_t capacity = bucket.limit->capacity;
  if (bucket.can_ever_pay())
    bucket.needed = std::min(capacity, bucket.cost + divide_up(capacity * reserve_percent, 100));
}

// Adds a bucket's objection, if it has one, to the answer. A cost that can never be paid outranks any wait.
void explain_refusal(const BucketCharge& bucket, uint8_t level, Answer& answer) {
  if (bucket.can_pay()) return;
  if (!bucket.can_ever_pay()) {
    if (answer.verdict != Verdict::too_costly) answer = {.verdict = Verdict::too_costly, .longest_wait = level};
    answer.refused_by |= level;
  } else if (answer.verdict != Verdict::too_costly) {
    answer.verdict = Verdict::throttled;
    answer.refused_by |= level;
    if (const uint64_t wait_ms = bucket.ms_until_it_can_pay(); wait_ms > answer.retry_after_ms) {
      answer.retry_after_ms = wait_ms;
      answer.longest_wait = level;
    }
  }
}

LevelAnswer what_is_left(const BucketCharge& bucket) {
  return {static_cast<int64_t>(bucket.tokens()),
          bucket.balance.owed > 0 ? ms_to_gain(*bucket.limit, bucket.balance, 1) : 0};
}

}  // namespace

[[gnu::flatten]] void Shard::decide(std::span<const Check> checks, std::span<Answer> answers, uint64_t now_ns) {
  assert(checks.size() == answers.size());
  advance_clock(now_ns);
  TaskMaker maker(*policies_);
  std::array<Task, kBlockSize> tasks;
  for (size_t begin = 0; begin < checks.size(); begin += kBlockSize) {
    const size_t count = std::min(kBlockSize, checks.size() - begin);
    for (size_t at = 0; at < count; ++at) maker.make(checks, begin + at, tasks[at]);
    decide_block(tasks.data(), &answers[begin], FirstIndexes{count});
  }
}

void Shard::decide(std::span<const Task> tasks, std::span<Answer> answers, uint64_t now_ns) {
  assert(tasks.size() == answers.size());
  advance_clock(now_ns);
  for (size_t begin = 0; begin < tasks.size(); begin += kBlockSize) {
    decide_block(&tasks[begin], &answers[begin], FirstIndexes{std::min(kBlockSize, tasks.size() - begin)});
  }
}

void Shard::decide(std::span<const Task> tasks, std::span<Answer> answers, std::span<const uint16_t> indexes,
                   uint64_t now_ns) {
  assert(tasks.size() == answers.size());
  advance_clock(now_ns);
  for (size_t begin = 0; begin < indexes.size(); begin += kBlockSize) {
    decide_block(tasks.data(), answers.data(), indexes.subspan(begin, std::min(kBlockSize, indexes.size() - begin)));
  }
}

template <class Indexes>
void Shard::decide_block(const Task* tasks, Answer* answers, Indexes indexes) {
  std::array<Probe, 2 * kBlockSize> probes;
  for (size_t at = 0; at < indexes.size(); ++at) {
    const Task& task = tasks[indexes[at]];
    probes[2 * at].key = task.resource_key;
    probes[2 * at + 1].key = task.subscription_key;
    if (task.policy != nullptr && !task.policy->limits_by_subscription.empty()) {
      task.policy->limits_by_subscription.prefetch(task.subscription_hash);
    }
  }
  table_.locate({probes.data(), 2 * indexes.size()});
  std::array<const SubscriptionLimits*, kBlockSize> limits;
  for (size_t at = 0; at < indexes.size(); ++at) {
    const Task& task = tasks[indexes[at]];
    limits[at] = task.policy != nullptr ? &task.policy->limits_for(task.subscription_hash) : nullptr;
  }
  for (size_t at = 0; at < indexes.size(); ++at) {
    const Task& task = tasks[indexes[at]];
    Answer& answer = answers[indexes[at]];
    if (!admit_known(task, limits[at], &probes[2 * at], answer)) [[unlikely]]
      decide_one(task, limits[at], &probes[2 * at], answer);
  }
}

// The commonest case: a plain charge that two existing buckets can pay. In any other it changes nothing, and returns
// false. It charges as decide_buckets() does. Ruling the rare cases out first lets the compiler drop their code from
// it.
inline bool Shard::admit_known(const Task& task, const SubscriptionLimits* limits, const Probe* probes,
                               Answer& answer) {
  const bool is_plain = task.operation == Operation::charge && task.cost > 0 && task.reserve_percent == 0;
  if (!is_plain || task.resource_key == 0 || limits->subscription == nullptr) [[unlikely]]
    return false;
  uint64_t* const resource = BucketTable::state_of(probes[0]);
  uint64_t* const subscription = BucketTable::state_of(probes[1]);
  if (resource == nullptr || !is_written_under(*limits->resource, *resource)) [[unlikely]]
    return false;
  if (subscription == nullptr || !is_written_under(*limits->subscription, *subscription)) [[unlikely]]
    return false;
  std::array buckets{BucketCharge(*this, probes[0].key, resource, *limits->resource, task.cost),
                     BucketCharge(*this, probes[1].key, subscription, *limits->subscription, task.cost)};
  if (charge_all(buckets, OnFull::deny) != ChargeResult::charged) [[unlikely]]
    return false;
  answer = {.resource = what_is_left(buckets[0]), .subscription = what_is_left(buckets[1])};
  ++counts_[task.policy->index].admitted;
  return true;
}

[[gnu::flatten, gnu::noinline]] void Shard::decide_one(const Task& task, const SubscriptionLimits* limits,
                                                       const Probe* probes, Answer& answer) {
  if (task.fault != Fault::none) {
    answer = {.verdict = Verdict::error, .fault = task.fault};
  } else if (is_throttle(task.operation)) {
    throttle(task, answer);
  } else if (task.resource_key != 0 && limits->subscription != nullptr) {
    decide_buckets<kResourceLevel | kSubscriptionLevel>(task, *limits, probes, answer);
  } else if (task.resource_key != 0) {
    decide_buckets<kResourceLevel>(task, *limits, probes, answer);
  } else {
    decide_buckets<kSubscriptionLevel>(task, *limits, probes, answer);
  }
}

// `kLevels` has a bit for each level that applies. The resource's bucket is the first, and the subscription's the last.
template <uint8_t kLevels>
void Shard::decide_buckets(const Task& task, const SubscriptionLimits& limits, const Probe* probes, Answer& answer) {
  constexpr bool kHasResource = (kLevels & kResourceLevel) != 0;
  constexpr bool kHasSubscription = (kLevels & kSubscriptionLevel) != 0;
  std::array<BucketCharge, kHasResource + kHasSubscription> buckets;
  BucketCharge& resource = buckets.front();
  BucketCharge& subscription = buckets.back();
  if (kHasResource) resource = {*this, probes[0].key, find_entry(probes[0]), *limits.resource, task.cost};
  if (kHasSubscription) subscription = {*this, probes[1].key, find_entry(probes[1]), *limits.subscription, task.cost};

  Answer result;
  VerdictCounts& counts = counts_[task.policy->index];
  if (task.cost > 0 && task.operation == Operation::charge) [[likely]] {
    if (kHasSubscription && task.reserve_percent > 0) [[unlikely]]
      keep_reserve(subscription, task.reserve_percent);
    switch (charge_all(buckets, policies_->on_full())) {
      [[likely]] case ChargeResult::charged : break;
      case ChargeResult::refused:
        if (kHasResource) explain_refusal(resource, kResourceLevel, result);
        if (kHasSubscription) explain_refusal(subscription, kSubscriptionLevel, result);
        break;
      case ChargeResult::no_room:
        result.verdict = Verdict::overloaded;
        break;
      case ChargeResult::charged_existing_only:
        ++counts.admitted_when_full;
    }
    if (!result.admitted() && task.policy->shadow) {
      ++counts.shadow_refused;
      result = {.longest_wait = result.longest_wait};
    }
    if (result.admitted()) {
      ++counts.admitted;
    } else {
      counts.count_refusal(result.verdict);
    }
  } else if (task.cost > 0) {
    ++counts.refunds;
    if (kHasResource) refund(resource);
    if (kHasSubscription) refund(subscription);
  }
  if (kHasResource) result.resource = what_is_left(resource);
  if (kHasSubscription) result.subscription = what_is_left(subscription);
  answer = result;
}

// The key is new, or an earlier check of the block has inserted or moved it since the block was located.
[[gnu::noinline]] uint64_t* Shard::find_moved_entry(uint64_t key) const {
  const Slot slot = table_.find(key);
  return slot ? &slot.state() : nullptr;
}

[[gnu::noinline]] Bucket Shard::carried_over(uint64_t state, const Timeline& limit) const {
  const LimitHistory& history = policies_->history();
  VersionedBucket old = unpack_entry(history, state, now_ms_);
  if (old.version == nullptr) return kForgottenBucket;
  // If its own timeline has had to forget the version, the entry goes the way that a pass would take it.
  if (find_step(limit.changes, old.version->first_code) == limit.changes.end()) {
    old = follow_main_timeline(history, old, now_ms_);
  }
  return carry_over(*old.version, limit, old.bucket, now_ms_);
}

}  // namespace sluice
