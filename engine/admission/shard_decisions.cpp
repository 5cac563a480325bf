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

// A part of a batch, for Block: the tasks at some indexes. With a copy of the table, its size can stay in a register.
template <class Indexes>
struct LonePart {
  const Shard* its_shard;
  BucketTable its_table;
  const Task* tasks;
  Answer* answers;
  Indexes indexes;

  [[nodiscard]] size_t size() const { return indexes.size(); }
  [[nodiscard]] const Task& task(size_t at) const { return tasks[indexes[at]]; }
  [[nodiscard]] Answer& answer(size_t at) const { return answers[indexes[at]]; }
  [[nodiscard]] const Shard& shard(size_t) const { return *its_shard; }
  [[nodiscard]] const BucketTable& table(size_t) const { return its_table; }
};

}  // namespace

void Shard::decide(std::span<const Check> checks, std::span<Answer> answers, uint64_t now_ns) {
  assert(checks.size() == answers.size());
  advance_clock(now_ns);
  TaskMaker maker(*policies_);
  std::array<std::array<Task, kMaxBlockSize>, 2> tasks;
  decide_parts([&](size_t turn) {
    const size_t count = maker.make_lone(checks, lone_block_size(checks.size()), tasks[turn].data());
    checks = checks.subspan(count);
    return LonePart<FirstIndexes>{this, table_, tasks[turn].data(), take_first(answers, count).data(), {count}};
  });
  if (!checks.empty()) decide_with_groups(*this, maker, checks, answers, now_ns);
}

void Shard::decide(std::span<const Task> tasks, std::span<Answer> answers, uint64_t now_ns) {
  assert(tasks.size() == answers.size());
  advance_clock(now_ns);
  decide_parts([&](size_t) {
    const size_t count = lone_block_size(tasks.size());
    return LonePart<FirstIndexes>{
        this, table_, take_first(tasks, count).data(), take_first(answers, count).data(), {count}};
  });
}

void Shard::decide(std::span<const Task> tasks, std::span<Answer> answers, std::span<const uint16_t> indexes,
                   uint64_t now_ns) {
  assert(tasks.size() == answers.size());
  advance_clock(now_ns);
  decide_parts([&](size_t) {
    return LonePart<std::span<const uint16_t>>{this, table_, tasks.data(), answers.data(),
                                               take_first(indexes, lone_block_size(indexes.size()))};
  });
}

template <class NextPart>
[[gnu::flatten]] void Shard::decide_parts(NextPart next_part) {
  for_each_block(next_part, [&](const Block& block, const auto& part) { decide_block(block, part); });
}

template <class Part>
void Shard::decide_block(const Block& block, const Part part) {
  for (size_t at = 0; at < part.size(); ++at) {
    const Task& task = part.task(at);
    if (KnownCharge charge; charge.work_out(*this, task, block[at], part.answer(at))) [[likely]] {
      charge.make(*this, task);
    } else {
      decide_unknown(task, block[at], part.answer(at));
    }
  }
}

[[gnu::flatten, gnu::noinline]] void Shard::decide_unknown(const Task& task, const Fetched& fetched, Answer& answer) {
  if (!KnownCharge::make_first(*this, task, fetched, answer)) decide_one(task, fetched, answer);
}

[[gnu::flatten, gnu::noinline]] void Shard::decide_one(const Task& task, const Fetched& fetched, Answer& answer) {
  const SubscriptionLimits* const limits = fetched.limits;
  if (task.fault != Fault::none) {
    answer = {.verdict = Verdict::error, .fault = task.fault};
  } else if (is_throttle(task.operation)) {
    throttle(task, answer);
  } else if (is_counting(task.operation)) {
    count_hits(*this, task, fetched.subscription, answer);
  } else if (task.policy == nullptr) {
    answer = task.operation == Operation::release ? release_hold(*this, task.subscription_key)
                                                  : renew_hold(*this, task.subscription_key);
  } else if (task.operation > Operation::refund || task.policy->kind != PolicyKind::bucket || limits == nullptr) {
    Shard* const self = this;
    decide_group({&self, 1}, {&task, 1}, {&answer, 1});
  } else if (task.resource_key != 0 && limits->subscription != nullptr) {
    decide_buckets<kResourceLevel | kSubscriptionLevel>(task, fetched, answer);
  } else if (task.resource_key != 0) {
    decide_buckets<kResourceLevel>(task, fetched, answer);
  } else {
    decide_buckets<kSubscriptionLevel>(task, fetched, answer);
  }
}

// `kLevels` has a bit for each level that applies. The resource's bucket is the first, and the subscription's the last.
template <uint8_t kLevels>
void Shard::decide_buckets(const Task& task, const Fetched& fetched, Answer& answer) {
  const SubscriptionLimits& limits = *fetched.limits;
  constexpr bool kHasResource = (kLevels & kResourceLevel) != 0;
  constexpr bool kHasSubscription = (kLevels & kSubscriptionLevel) != 0;
  std::array<BucketCharge, kHasResource + kHasSubscription> buckets;
  BucketCharge& resource = buckets.front();
  BucketCharge& subscription = buckets.back();
  if (kHasResource) resource = {*this, fetched.resource.key, find_entry(fetched.resource), *limits.resource, task.cost};
  if (kHasSubscription)
    subscription = {*this, fetched.subscription.key, find_entry(fetched.subscription), *limits.subscription, task.cost};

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
