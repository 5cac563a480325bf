// The shard's decisions on lone checks. block.h says how a batch is fetched, and group.h decides what is rare.
#include <algorithm>
#include <array>
#include <cassert>

#include "engine/admission/block.h"
#include "engine/admission/charge.h"
#include "engine/admission/group.h"
#include "engine/admission/hit_counter.h"
#include "engine/admission/holds.h"
#include "engine/admission/known_charge.h"
#include "engine/admission/shard.h"

namespace sluice {
namespace {

// Stands for the indexes 0, 1, 2 and so on, without the cost of reading them from memory.
struct FirstIndexes {
  size_t count;

  [[nodiscard]] size_t size() const { return count; }
  size_t operator[](size_t at) const { return at; }
};

}  // namespace

[[gnu::flatten]] void Shard::decide(std::span<const Check> checks, std::span<Answer> answers, uint64_t now_ns) {
  assert(checks.size() == answers.size());
  advance_clock(now_ns);
  TaskMaker maker(*policies_);
  std::array<Task, kBlockSize> tasks;
  for (size_t begin = 0; begin < checks.size(); begin += kBlockSize) {
    const size_t count = std::min(kBlockSize, checks.size() - begin);
    size_t at = 0;
    for (; at < count && checks[begin + at].group_size == 0; ++at) maker.make(checks, begin + at, tasks[at]);
    decide_block(tasks.data(), &answers[begin], FirstIndexes{at});
    if (at < count) [[unlikely]]
      return decide_checks_with_groups(checks.subspan(begin + at), answers.subspan(begin + at), now_ns);
  }
}

[[gnu::flatten, gnu::noinline]] void Shard::decide_checks_with_groups(std::span<const Check> checks,
                                                                      std::span<Answer> answers, uint64_t now_ns) {
  TaskMaker maker(*policies_);
  std::array<Task, kBlockSize + UINT8_MAX> tasks;
  Shard* const self = this;
  while (!checks.empty()) {
    const size_t count = first_block_size(checks);
    for (size_t at = 0; at < count; ++at) maker.make(checks, at, tasks[at]);
    decide_with_groups({&self, 1}, {tasks.data(), count}, answers.first(count), now_ns);
    checks = checks.subspan(count);
    answers = answers.subspan(count);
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
  Block block;
  block.fetch(
      *this, indexes.size(), [&](size_t at) -> const Task& { return tasks[indexes[at]]; },
      [&](std::span<Probe> probes) { table_.locate(probes); });
  for (size_t at = 0; at < indexes.size(); ++at) {
    const Task& task = tasks[indexes[at]];
    Answer& answer = answers[indexes[at]];
    if (KnownCharge charge; charge.work_out(*this, task, block.limits[at], &block.probes[2 * at], answer)) [[likely]] {
      charge.make(*this, task);
    } else {
      decide_one(task, block.limits[at], &block.probes[2 * at], answer);
    }
  }
}

[[gnu::flatten, gnu::noinline]] void Shard::decide_one(const Task& task, const SubscriptionLimits* limits,
                                                       const Probe* probes, Answer& answer) {
  if (task.fault != Fault::none) {
    answer = {.verdict = Verdict::error, .fault = task.fault};
  } else if (is_throttle(task.operation)) {
    throttle(task, answer);
  } else if (is_counting(task.operation)) {
    count_hits(*this, task, probes[1], answer);
  } else if (task.policy == nullptr) {
    answer = task.operation == Operation::release ? release_hold(*this, task.subscription_key)
                                                  : renew_hold(*this, task.subscription_key);
  } else if (task.operation > Operation::refund || task.policy->kind != PolicyKind::bucket || limits == nullptr) {
    Shard* const self = this;
    decide_group({&self, 1}, {&task, 1}, {&answer, 1});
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
      subscription.needed = needed_with_reserve(task.cost, subscription.limit->capacity, task.reserve_percent);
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
  if (kHasResource) result.resource = resource.what_is_left();
  if (kHasSubscription) result.subscription = subscription.what_is_left();
  answer = result;
}

// A probe misses only if its key is new, or an earlier check of the block has moved it. So this is kept out of line.
[[gnu::noinline]] uint64_t* Shard::find_entry(uint64_t key) const {
  const Slot slot = table_.find(key);
  return slot ? &slot.state() : nullptr;
}

[[gnu::noinline]] Bucket Shard::carried_over(uint64_t& state, const Timeline& limit) {
  const LimitHistory& history = policies_->history();
  VersionedBucket old = unpack_entry(history, state, now_ms_);
  if (old.version == nullptr) return kForgottenBucket;
  // If its own timeline has had to forget the version, the entry goes the way that a pass would take it.
  if (find_step(limit.changes, old.version->first_code) == limit.changes.end()) {
    old = follow_main_timeline(history, old, now_ms_);
  }
  if (old.version->level == limit.level) return carry_over(*old.version, limit, old.bucket, now_ms_);
  // The subscription has changed plans. No timeline has that change, so it is made now, and has to be stored.
  const Bucket moved = change_terms(*old.version, limit, old.bucket, 0);
  store_entry(state, pack_bucket(limit, moved, now_ms_));
  return moved;
}

}  // namespace sluice
