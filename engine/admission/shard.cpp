// The shard's decision on one check. Batches are in shard_batch.cpp; the clock, pass and reloads in shard_upkeep.cpp.
#include "engine/admission/shard.h"

#include <algorithm>
#include <utility>

namespace sluice {
namespace {

void count_refusal(VerdictCounts& counts, Verdict verdict) {
  ++(verdict == Verdict::throttled    ? counts.throttled
     : verdict == Verdict::too_costly ? counts.too_costly
                                      : counts.overloaded);
}

LevelAnswer answer_for(const Terms& terms, const Balance& balance) {
  return {static_cast<int64_t>(terms.capacity - balance.owed), balance.owed > 0 ? ms_to_gain(terms, balance, 1) : 0};
}

}  // namespace

// One of a check's two buckets. Without a tariff the level does not apply; without a slot the bucket is new.
struct Shard::Level {
  uint64_t key = 0;
  const Tariff* tariff = nullptr;
  Slot slot = {};
  Balance balance = {};

  [[nodiscard]] bool is_missing() const { return tariff != nullptr && !slot; }

  // Adds this level's objection, if it does not hold `needed`, to the answer.
  void judge(uint64_t needed, uint8_t level_bit, Answer& answer) const {
    if (tariff == nullptr || needed <= tariff->capacity - balance.owed) return;
    if (needed > tariff->capacity) {
      if (answer.verdict != Verdict::too_costly) answer = {.verdict = Verdict::too_costly, .longest_wait = level_bit};
      answer.refused_by |= level_bit;
    } else if (answer.verdict != Verdict::too_costly) {
      answer.verdict = Verdict::throttled;
      answer.refused_by |= level_bit;
      const uint64_t wait_ms = ms_to_gain(*tariff, balance, needed - (tariff->capacity - balance.owed));
      if (wait_ms > answer.retry_after_ms) {
        answer.retry_after_ms = wait_ms;
        answer.longest_wait = level_bit;
      }
    }
  }
};

[[gnu::flatten]] void Shard::decide_one(const Task& task, Answer& answer) {
  if (task.policy != nullptr) return decide_buckets(task, task.policy->plan_for(task.subscription_hash), answer);
  if (task.fault == Fault::none) return throttle(task, answer);
  answer = {.verdict = Verdict::error, .fault = task.fault};
}

inline void Shard::decide_buckets(const Task& task, const Plan& plan, Answer& answer) {
  Level resource = read_level(task.resource_key, task.resource_key != 0 ? plan.resource : nullptr);
  Level subscription = read_level(task.subscription_key, plan.subscription);
  answer = {};
  if (task.cost > 0 && task.operation == Operation::charge) {
    charge(task, resource, subscription, answer);
  } else if (task.cost > 0) {
    ++counts_[task.policy->index].refunds;
    for (Level* level : {&resource, &subscription}) {
      const uint64_t returned = std::min(task.cost, level->balance.owed);
      level->balance.spent -= returned;
      level->balance.owed -= returned;
      if (returned > 0) write_level(*level);
    }
  }
  if (resource.tariff != nullptr) answer.resource = answer_for(*resource.tariff, resource.balance);
  if (subscription.tariff != nullptr) answer.subscription = answer_for(*subscription.tariff, subscription.balance);
}

inline Shard::Level Shard::read_level(uint64_t key, const Tariff* tariff) const {
  Level level{key, tariff, tariff != nullptr ? table_.find(key) : Slot{}};
  if (!level.slot) return level;
  const uint64_t code = code_of(level.slot.state());
  Bucket bucket{age_ms_of(level.slot.state(), now_ms_), code - tariff->first_code};
  if (bucket.spent >= tariff->codes) {
    const LimitBook& book = policies_->book();
    const Tariff* old = book.tariff_of(code);
    if (old == nullptr) return level;
    bucket = carry_over(book, *old, *tariff, {bucket.age_ms, code - old->first_code}, now_ms_);
  }
  level.balance = balance_of(*tariff, bucket);
  return level;
}

inline void Shard::write_level(const Level& level) const {
  level.slot.state() = pack_state(now_ms_ - level.balance.age_ms, level.tariff->first_code + level.balance.spent);
}

inline void Shard::charge(const Task& task, Level& resource, Level& subscription, Answer& answer) {
  uint64_t subscription_needs = task.cost;
  if (task.reserve_percent > 0 && subscription.tariff != nullptr && task.cost <= subscription.tariff->capacity) {
    const uint64_t capacity = subscription.tariff->capacity;
    subscription_needs = std::min(capacity, task.cost + divide_up(capacity * task.reserve_percent, 100));
  }
  resource.judge(task.cost, kResourceLevel, answer);
  subscription.judge(subscription_needs, kSubscriptionLevel, answer);

  VerdictCounts& counts = counts_[task.policy->index];
  if (answer.admitted() && !create_missing(resource, subscription)) {
    if (policies_->on_full() == OnFull::admit) {
      ++counts.admitted_when_full;
    } else {
      answer.verdict = Verdict::overloaded;
    }
  }
  if (answer.admitted()) {
    ++counts.admitted;
    for (Level* level : {&resource, &subscription}) {
      if (!level->slot) continue;
      spend(level->balance, task.cost);
      write_level(*level);
    }
  } else if (task.policy->shadow) {
    ++counts.admitted;
    ++counts.shadow_refused;
    answer = {.longest_wait = answer.longest_wait};
  } else {
    count_refusal(counts, answer.verdict);
  }
}

// Creates all of the missing buckets, full, or none of them. An insert can move the other bucket, but not drop it.
bool Shard::create_missing(Level& resource, Level& subscription) {
  const auto create = [&](Level& level, Level& other) {
    if (!level.is_missing()) return true;
    level.slot = insert(level.key, pack_state(now_ms_, level.tariff->first_code), other.key);
    if (other.slot) other.slot = table_.find(other.key);
    return static_cast<bool>(level.slot);
  };
  const bool subscription_is_new = subscription.is_missing();
  if (!create(subscription, resource)) return false;
  if (create(resource, subscription)) return true;
  if (subscription_is_new) table_.erase(std::exchange(subscription.slot, {}));
  return false;
}

// GCRA. The state is the instant at which the key is full again, so a call with another rate keeps the debt in time.
[[gnu::noinline]] void Shard::throttle(const Task& task, Answer& answer) {
  const uint64_t now_ns = table_.header().clock_ns;
  const uint64_t span_ns = task.burst * task.interval_ns;
  const Slot slot = table_.find(task.subscription_key);
  uint64_t debt_ns = slot && slot.state() > now_ns ? slot.state() - now_ns : 0;
  answer = {};
  if (task.cost > task.burst) {
    answer.verdict = Verdict::too_costly;
  } else if (task.cost > 0) {
    const uint64_t new_debt_ns = debt_ns + task.cost * task.interval_ns;
    if (new_debt_ns > span_ns) {
      answer.verdict = Verdict::throttled;
      answer.retry_after_ms = divide_up(new_debt_ns - span_ns, kNsPerMs);
    } else if (slot) {
      slot.state() = now_ns + (debt_ns = new_debt_ns);
    } else if (insert(task.subscription_key, now_ns + new_debt_ns, 0)) {
      debt_ns = new_debt_ns;
    } else if (policies_->on_full() == OnFull::admit) {
      ++throttle_counts_.admitted_when_full;
    } else {
      answer.verdict = Verdict::overloaded;
    }
  }
  if (!answer.admitted()) {
    count_refusal(throttle_counts_, answer.verdict);
    if (answer.verdict != Verdict::overloaded) answer.refused_by = answer.longest_wait = kSubscriptionLevel;
  } else if (task.cost > 0) {
    ++throttle_counts_.admitted;
  }
  answer.subscription = {static_cast<int64_t>((span_ns - std::min(span_ns, debt_ns)) / task.interval_ns),
                         divide_up(debt_ns, kNsPerMs)};
}

}  // namespace sluice
