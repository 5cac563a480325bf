// A batch is decided a block at a time, in short loops: hash the names, locate the buckets, find the plans, decide. One
// long loop would wait for memory once for each check.
#include <algorithm>
#include <array>
#include <cassert>

#include "engine/admission/shard.h"

namespace sluice {
namespace {

constexpr size_t kBlockSize = BucketTable::kMaxProbes / 2;
constexpr size_t kNamesAhead = 16;  // checks between a name's prefetch and its hash

// False if the bucket cannot pay, or was written under another tariff.
bool try_to_pay(uint64_t& state, const Tariff& tariff, uint64_t cost, uint64_t now_ms, LevelAnswer& left) {
  const uint64_t spent = code_of(state) - tariff.first_code;
  if (spent >= tariff.codes) [[unlikely]]
    return false;
  Balance balance = balance_of(tariff, {age_ms_of(state, now_ms), spent});
  if (cost > tariff.capacity - balance.owed) [[unlikely]]
    return false;
  spend(balance, cost);
  state = pack_state(now_ms - balance.age_ms, tariff.first_code + balance.spent);
  left = {static_cast<int64_t>(tariff.capacity - balance.owed), ms_to_gain(tariff, balance, 1)};
  return true;
}

// The common case: a plain charge that two existing buckets can pay. In any other it changes nothing and returns false.
bool admit_known(const Task& task, const Plan* plan, const Probe* probes, uint64_t now_ms, Answer& answer) {
  const uint64_t cost = task.cost;
  if (task.resource_key == 0 || task.operation != Operation::charge || task.reserve_percent != 0 || cost == 0)
    return false;
  uint64_t* const resource = BucketTable::state_of(probes[0]);
  uint64_t* const subscription = BucketTable::state_of(probes[1]);
  if (plan->subscription == nullptr || resource == nullptr || subscription == nullptr) [[unlikely]]
    return false;
  uint64_t resource_state = *resource;
  uint64_t subscription_state = *subscription;
  LevelAnswer resource_left;
  LevelAnswer subscription_left;
  if (!try_to_pay(resource_state, *plan->resource, cost, now_ms, resource_left)) return false;
  if (!try_to_pay(subscription_state, *plan->subscription, cost, now_ms, subscription_left)) return false;
  *resource = resource_state;
  *subscription = subscription_state;
  answer = {.resource = resource_left, .subscription = subscription_left};
  return true;
}

}  // namespace

[[gnu::flatten]] void Shard::decide(std::span<const Check> checks, std::span<Answer> answers, uint64_t now_ns) {
  assert(checks.size() == answers.size());
  advance_clock(now_ns);
  TaskMaker maker(*policies_);
  std::array<Task, kBlockSize> tasks;
  for (size_t begin = 0; begin < checks.size(); begin += kBlockSize) {
    const size_t count = std::min(kBlockSize, checks.size() - begin);
    for (size_t at = 0; at < count; ++at) {
      if (begin + at + kNamesAhead < checks.size())
        __builtin_prefetch(checks[begin + at + kNamesAhead].resource.data());
      maker.make(checks[begin + at], tasks[at]);
    }
    decide_block({tasks.data(), count}, &answers[begin]);
  }
}

void Shard::decide(std::span<const Task> tasks, std::span<Answer> answers, uint64_t now_ns) {
  assert(tasks.size() == answers.size());
  advance_clock(now_ns);
  for (size_t begin = 0; begin < tasks.size(); begin += kBlockSize) {
    decide_block(tasks.subspan(begin, std::min(kBlockSize, tasks.size() - begin)), &answers[begin]);
  }
}

[[gnu::flatten, gnu::noinline]] void Shard::decide_block(std::span<const Task> tasks, Answer* answers) {
  std::array<Probe, 2 * kBlockSize> probes;
  for (size_t at = 0; at < tasks.size(); ++at) {
    const Task& task = tasks[at];
    probes[2 * at].key = task.resource_key;
    probes[2 * at + 1].key = task.subscription_key;
    if (task.policy != nullptr && !task.policy->plans_by_subscription.empty()) {
      task.policy->plans_by_subscription.prefetch(task.subscription_hash);
    }
  }
  table_.locate({probes.data(), 2 * tasks.size()});
  std::array<const Plan*, kBlockSize> plans;
  for (size_t at = 0; at < tasks.size(); ++at) {
    const Task& task = tasks[at];
    plans[at] = task.policy != nullptr ? &task.policy->plan_for(task.subscription_hash) : nullptr;
  }
  for (size_t at = 0; at < tasks.size(); ++at) {
    if (admit_known(tasks[at], plans[at], &probes[2 * at], now_ms_, answers[at])) [[likely]] {
      ++counts_[tasks[at].policy->index].admitted;
    } else {
      decide_one(tasks[at], answers[at]);
    }
  }
}

}  // namespace sluice
