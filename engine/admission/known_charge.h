// The short paths for the commonest check: a plain charge that can be paid. Whatever they decline is decided in full by
// charge_all(), with the same result.
#pragma once

#include <cstdint>

#include "engine/admission/shard.h"
#include "engine/admission/window_counter.h"

namespace sluice {

// A charge of buckets or counters that exist. It works out the writes without making them, so that a group can make
// those of all its checks or of none.
class KnownCharge {
 public:
  // Such a cost cannot overflow when it is added to a count.
  static bool is_plain(const Task& task, const Fetched& fetched) {
    return task.operation == Operation::charge && task.reserve_percent == 0 && static_cast<int64_t>(task.cost) > 0 &&
           fetched.limits != nullptr;
  }

  // Returns false if this is not the commonest case, and then `answer` is not to be used.
  bool work_out(Shard& shard, const Task& task, const Fetched& fetched, Answer& answer) {
    if (!is_plain(task, fetched)) [[unlikely]]
      return false;
    start_admission(answer);
    if (fetched.resource.key == 0) {
      resource_.skip(answer.resource);
    } else if (!resource_.work_out<kResourceLevel>(shard, task, fetched, answer.resource)) [[unlikely]] {
      return false;
    }
    return work_out_subscription(shard, task, fetched, answer);
  }

  void make(Shard& shard, const Task& task) const {
    if (resource_.state != nullptr) shard.store_entry(*resource_.state, resource_.new_state);
    if (subscription_.state != nullptr) shard.store_entry(*subscription_.state, subscription_.new_state);
    ++shard.counts_of(*task.policy).admitted;
  }

  // Makes the first charge of a lone check's resource, or of its subscription if it names no resource. Returns false,
  // having changed nothing but `answer`, unless any other bucket is known and the new one easily finds room.
  static bool make_first(Shard& shard, const Task& task, const Fetched& fetched, Answer& answer) {
    const bool is_resource = fetched.resource.key != 0;
    const Probe& probe = is_resource ? fetched.resource : fetched.subscription;
    if (probe.is_hit() || !is_plain(task, fetched)) return false;
    const Timeline* const limit = is_resource ? fetched.limits->resource : fetched.limits->subscription;
    if (limit == nullptr || task.cost > limit->capacity) return false;
    KnownCharge known;
    known.resource_.skip(answer.resource);
    known.subscription_.skip(answer.subscription);
    if (is_resource) {
      // A new tenant often comes with many new resources, and an earlier check of the block has then added it.
      Fetched found = fetched;
      if (uint64_t* const state = shard.find_entry(fetched.subscription)) found.subscription.state = state;
      if (!known.work_out_subscription(shard, task, found, answer)) return false;
    }
    Balance balance;
    spend(balance, task.cost);
    const uint64_t state = pack_bucket(*limit, balance, shard.now_ms());
    if (!shard.insert_entry_if_easy(probe.key, state, TableShares::account_of(*limit), task.subscription_key))
      return false;
    known.make(shard, task);
    start_admission(answer);
    (is_resource ? answer.resource : answer.subscription) = what_is_left(*limit, balance);
    return true;
  }

 private:
  // One level's part.
  struct Write {
    uint64_t* state;  // null if the level does not apply
    uint64_t new_state;

    void skip(LevelAnswer& left) {
      *this = {};
      left = {};
    }

    template <uint8_t kLevel>
    bool work_out(Shard& shard, const Task& task, const Fetched& fetched, LevelAnswer& left) {
      const Probe& probe = kLevel == kResourceLevel ? fetched.resource : fetched.subscription;
      if (!probe.is_hit()) [[unlikely]]
        return false;
      state = probe.state;
      // Within its period, a stepped bucket gains nothing, so the cost is simply added to its code. An entry of
      // another version seems to owe more than the limit allows, whether its code is above the range or below.
      const SubscriptionLimits& limits = *fetched.limits;
      const SteppedLimit& stepped = kLevel == kResourceLevel ? limits.stepped_resource : limits.stepped_subscription;
      const uint64_t owed = code_of(*state - stepped.first_code) + task.cost;
      const uint64_t age_ms = age_ms_of(*state, shard.now_ms());
      if (age_ms < stepped.period_ms && owed <= limits.most_at(kLevel)) [[likely]] {
        new_state = *state + task.cost;
        left = {static_cast<int64_t>(limits.most_at(kLevel) - owed), stepped.period_ms - age_ms};
        return true;
      }
      new_state = work_out_any(shard, task, limits.timeline_at(kLevel), limits.most_at(kLevel), *state, left);
      return left.remaining >= 0;
    }
  };

  // Writes all but the levels.
  static void start_admission(Answer& answer) {
    answer.verdict = Verdict::admitted;
    answer.fault = Fault::none;
    answer.refused_by = answer.longest_wait = 0;
    answer.retry_after_ms = 0;
    answer.hold = {};
  }

  bool work_out_subscription(Shard& shard, const Task& task, const Fetched& fetched, Answer& answer) {
    if (task.policy->has_subscription_level) [[likely]]
      return subscription_.work_out<kSubscriptionLevel>(shard, task, fetched, answer.subscription);
    subscription_.skip(answer.subscription);
    return true;
  }

  static LevelAnswer what_is_left(const Timeline& limit, const Balance& balance) {
    return {static_cast<int64_t>(limit.capacity - balance.owed), ms_to_gain(limit, balance, 1)};
  }

  // Returns the new state, or makes `left.remaining` negative if the level cannot simply pay. It is out of line, which
  // leaves the registers to the stepped bucket.
  [[gnu::noinline]] static uint64_t work_out_any(Shard& shard, const Task& task, const Timeline* limit, uint64_t most,
                                                 uint64_t& state, LevelAnswer& left) {
    left.remaining = -1;
    if (limit == nullptr) return work_out_counter(shard, task, most, state, left);
    if (!Shard::is_written_under(*limit, state)) return 0;
    Balance balance = shard.balance_of_entry(state, *limit);
    spend(balance, task.cost);
    if (balance.owed > most) return 0;
    left = what_is_left(*limit, balance);
    return pack_bucket(*limit, balance, shard.now_ms());
  }

  static uint64_t work_out_counter(Shard& shard, const Task& task, uint64_t quota, const uint64_t& state,
                                   LevelAnswer& left) {
    const PolicyEntry& policy = *task.policy;
    if (policy.kind != PolicyKind::quota || tag_of(state) != policy.tag) return 0;
    const uint64_t key = key_beside(state);
    const uint64_t unix_ms = shard.calendar().unix_ms(shard.now_ms());
    WindowCounter counter = unpack_counter(key, state, policy.window, unix_ms / 1000);
    if (counter.count == 0 || counter.count + task.cost > quota) return 0;
    counter.count += task.cost;
    left = {static_cast<int64_t>(quota - counter.count), counter.end_s * 1000 - unix_ms};
    return pack_counter(key, policy.tag, counter);
  }

  Write resource_;
  Write subscription_;
};

}  // namespace sluice
