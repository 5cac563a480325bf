// A slow, obvious limiter that follows docs/throttling.md. It keeps every name, never runs out of room, and applies a
// reload to every bucket at once. It shares no code with the engine, which is judged against it.
#pragma once

#include <algorithm>
#include <cctype>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "sluice/check.h"
#include "sluice/policy.h"

namespace sluice::test {

inline std::string lowered(std::string_view name) {
  std::string result(name);
  for (char& byte : result) byte = static_cast<char>(std::tolower(static_cast<unsigned char>(byte)));
  return result;
}

inline uint64_t rounded_up(uint64_t dividend, uint64_t divisor) { return (dividend + divisor - 1) / divisor; }

// One bucket, as of the last call to advance().
class ModelBucket {
 public:
  ModelBucket(Limit limit, const Policy& policy) : limit_(limit), period_ms_(policy.period_ms), mode_(policy.refill) {}

  [[nodiscard]] uint64_t capacity() const { return limit_.capacity; }
  [[nodiscard]] uint64_t tokens() const { return capacity() - owed(); }

  void advance(uint64_t now_ms) {
    if (mode_ == Refill::smooth) {
      debt_ -= std::min<__uint128_t>(debt_, __uint128_t{now_ms - now_ms_} * limit_.refill);
    } else if (period_start_ms_) {
      const uint64_t periods = (now_ms - *period_start_ms_) / period_ms_;
      const uint64_t periods_to_fill = rounded_up(owed(), limit_.refill);
      if (debt_ > 0 && periods >= periods_to_fill) full_since_ms_ = *period_start_ms_ + periods_to_fill * period_ms_;
      debt_ = periods >= periods_to_fill ? 0 : debt_ - periods * limit_.refill * period_ms_;
      *period_start_ms_ += periods * period_ms_;
      if (debt_ == 0 && now_ms >= full_since_ms_ + 5 * period_ms_) period_start_ms_.reset();
    }
    now_ms_ = now_ms;
  }

  [[nodiscard]] bool counts_as_new() const { return debt_ == 0 && !period_start_ms_; }

  void charge(uint64_t cost) {
    if (!period_start_ms_) period_start_ms_ = now_ms_;
    debt_ += cost * period_ms_;
  }

  void refund(uint64_t cost) {
    if (debt_ == 0) return;
    debt_ = cost >= owed() ? 0 : debt_ - cost * period_ms_;
    full_since_ms_ = *period_start_ms_;
  }

  // How long until the bucket holds `wanted` tokens, found by a binary search over copies that are advanced in time.
  [[nodiscard]] uint64_t wait_ms(uint64_t wanted) const {
    const auto is_enough = [&](uint64_t ms) {
      ModelBucket later = *this;
      later.advance(now_ms_ + ms);
      return later.tokens() >= wanted;
    };
    uint64_t enough = period_ms_;
    while (!is_enough(enough)) enough *= 2;
    for (uint64_t too_short = 0; too_short + 1 < enough;) {
      const uint64_t middle = (too_short + enough) / 2;
      (is_enough(middle) ? enough : too_short) = middle;
    }
    return enough;
  }

  void change_limit(Limit limit, const Policy& policy) {
    const bool restarts = policy.period_ms != period_ms_ || policy.refill != mode_;
    const uint64_t kept = std::min<uint64_t>(owed(), limit.capacity);
    if (restarts || limit.refill != limit_.refill) {
      debt_ = kept * policy.period_ms;
    } else {
      debt_ -= (owed() - kept) * period_ms_;
    }
    if (restarts) period_start_ms_ = kept > 0 ? std::optional(now_ms_) : std::nullopt;
    limit_ = limit;
    period_ms_ = policy.period_ms;
    mode_ = policy.refill;
  }

 private:
  [[nodiscard]] uint64_t owed() const { return rounded_up(debt_, period_ms_); }

  Limit limit_;
  uint64_t period_ms_;
  Refill mode_;
  uint64_t now_ms_ = 0;
  uint64_t debt_ = 0;  // the tokens lacking times the period, so that a part of a token is a whole number
  std::optional<uint64_t> period_start_ms_;  // of the current period; empty while the bucket counts as new
  uint64_t full_since_ms_ = 0;
};

class Model {
 public:
  explicit Model(PolicySet set) : set_(std::move(set)) {}

  void advance(uint64_t now_ns) { now_ns_ = std::max(now_ns_, now_ns); }

  // A bucket whose policy or level has left the configuration goes on under its last limit, in case that comes back.
  void reload(PolicySet set, uint64_t now_ns) {
    advance(now_ns);
    set_ = std::move(set);
    for (auto& [name, bucket] : buckets_) {
      const Policy* policy = find_policy(name.policy);
      if (policy == nullptr || policy->ignore_case != name.ignore_case) continue;
      bucket.advance(now_ms());
      if (const auto limit = limit_of(*policy, name)) bucket.change_limit(*limit, *policy);
    }
  }

  // Changes no answer. It keeps reloads quick in a test that uses many names.
  void drop_new_buckets() {
    std::erase_if(buckets_, [](const auto& named) { return named.second.counts_as_new(); });
  }

  Answer decide(const Check& check, uint64_t now_ns) {
    advance(now_ns);
    if (const Fault fault = fault_in(check); fault != Fault::none) return {.verdict = Verdict::error, .fault = fault};
    if (check.operation == Operation::throttle) return throttle(check);

    const Policy& policy = *find_policy(check.policy);
    const std::vector<Level> levels = levels_of(check, policy);
    Answer answer;
    if (check.cost > 0 && check.operation == Operation::refund) {
      for (const Level& level : levels) level.bucket->refund(check.cost);
    } else if (check.cost > 0) {
      answer = judge(check, levels);
      if (answer.admitted()) {
        for (const Level& level : levels) level.bucket->charge(check.cost);
      } else if (policy.shadow) {
        answer = {.longest_wait = answer.longest_wait};
      }
    }
    for (const auto& [bit, bucket] : levels) {
      (bit == kResourceLevel ? answer.resource : answer.subscription) = {
          static_cast<int64_t>(bucket->tokens()),
          bucket->tokens() < bucket->capacity() ? bucket->wait_ms(bucket->tokens() + 1) : 0};
    }
    return answer;
  }

 private:
  struct Name {
    std::string region;
    std::string policy;
    bool ignore_case;
    std::string subscription;
    std::string resource;  // empty: the subscription's own bucket

    bool operator<(const Name& other) const { return fields() < other.fields(); }
    using Fields = std::tuple<const std::string&, const std::string&, bool, const std::string&, const std::string&>;
    [[nodiscard]] Fields fields() const { return {region, policy, ignore_case, subscription, resource}; }
  };

  struct Level {
    uint8_t bit;
    ModelBucket* bucket;
  };

  [[nodiscard]] uint64_t now_ms() const { return now_ns_ / 1'000'000; }

  [[nodiscard]] const Policy* find_policy(std::string_view name) const {
    for (const Policy& policy : set_.policies) {
      if (lowered(policy.name) == lowered(name)) return &policy;
    }
    return nullptr;
  }

  static std::string spelled(const Policy& policy, std::string_view name) {
    return policy.ignore_case ? lowered(name) : std::string(name);
  }

  static std::optional<Limit> limit_of(const Policy& policy, const Name& name) {
    for (const Override& an_override : policy.overrides) {
      const auto& limit = name.resource.empty() ? an_override.subscription : an_override.resource;
      for (const std::string& subscription : an_override.subscriptions) {
        if (limit && spelled(policy, subscription) == name.subscription) return limit;
      }
    }
    return name.resource.empty() ? policy.subscription : policy.resource;
  }

  [[nodiscard]] Fault fault_in(const Check& check) const {
    const bool too_long = std::max({check.region.size(), check.subscription.size(), check.resource.size()}) > 512;
    if (check.operation == Operation::throttle) {
      if (too_long) return Fault::name_too_long;
      const __uint128_t span_ns = __uint128_t{check.rate.burst} * check.rate.interval_ns;
      return span_ns == 0 || span_ns > kMaxThrottleSpanNs ? Fault::bad_rate : Fault::none;
    }
    const Policy* policy = find_policy(check.policy);
    if (policy == nullptr) return Fault::unknown_policy;
    if (too_long) return Fault::name_too_long;
    if (check.subscription.empty()) return Fault::no_subscription;
    return check.resource.empty() && !policy->subscription ? Fault::no_resource : Fault::none;
  }

  std::vector<Level> levels_of(const Check& check, const Policy& policy) {
    std::vector<Level> levels;
    const auto add = [&](uint8_t bit, std::string_view resource) {
      const Name name{lowered(check.region.empty() ? set_.region : check.region), lowered(policy.name),
                      policy.ignore_case, spelled(policy, check.subscription), spelled(policy, resource)};
      const std::optional<Limit> limit = limit_of(policy, name);
      if (!limit) return;
      ModelBucket& bucket = buckets_.try_emplace(name, *limit, policy).first->second;
      bucket.advance(now_ms());
      levels.push_back({bit, &bucket});
    };
    if (!check.resource.empty()) add(kResourceLevel, check.resource);
    add(kSubscriptionLevel, "");
    return levels;
  }

  static Answer judge(const Check& check, const std::vector<Level>& levels) {
    Answer answer;
    for (const auto& [bit, bucket] : levels) {
      if (check.cost <= bucket->capacity()) continue;
      answer.verdict = Verdict::too_costly;
      answer.refused_by |= bit;
      if (answer.longest_wait == 0) answer.longest_wait = bit;
    }
    if (!answer.admitted()) return answer;
    for (const auto& [bit, bucket] : levels) {
      const uint64_t percent = bit == kSubscriptionLevel ? check.reserve_percent : 0;
      const uint64_t needed = std::min(bucket->capacity(), check.cost + rounded_up(bucket->capacity() * percent, 100));
      if (bucket->tokens() >= needed) continue;
      answer.verdict = Verdict::throttled;
      answer.refused_by |= bit;
      if (const uint64_t wait_ms = bucket->wait_ms(needed); wait_ms > answer.retry_after_ms) {
        answer.retry_after_ms = wait_ms;
        answer.longest_wait = bit;
      }
    }
    return answer;
  }

  Answer throttle(const Check& check) {
    uint64_t& full_at_ns = full_at_ns_[std::string(check.subscription)];
    full_at_ns = std::max(full_at_ns, now_ns_);
    const uint64_t horizon_ns = now_ns_ + check.rate.burst * check.rate.interval_ns;
    const uint64_t charged_ns = full_at_ns + check.cost * check.rate.interval_ns;
    Answer answer;
    if (check.cost > check.rate.burst) {
      answer.verdict = Verdict::too_costly;
    } else if (check.cost > 0 && charged_ns > horizon_ns) {
      answer.verdict = Verdict::throttled;
      answer.retry_after_ms = rounded_up(charged_ns - horizon_ns, 1'000'000);
    } else {
      full_at_ns = charged_ns;
    }
    if (!answer.admitted()) answer.refused_by = answer.longest_wait = kSubscriptionLevel;
    const uint64_t left = full_at_ns < horizon_ns ? (horizon_ns - full_at_ns) / check.rate.interval_ns : 0;
    answer.subscription = {static_cast<int64_t>(left), rounded_up(full_at_ns - now_ns_, 1'000'000)};
    return answer;
  }

  PolicySet set_;
  uint64_t now_ns_ = 0;
  std::map<Name, ModelBucket> buckets_;
  std::map<std::string, uint64_t> full_at_ns_;
};

// Every field, for comparing answers and for showing how they differ.
inline std::string text_of(const Answer& answer) {
  const auto level = [](const LevelAnswer& left) {
    return std::to_string(left.remaining) + " (more in " + std::to_string(left.refill_in_ms) + " ms)";
  };
  return std::string(name_of(answer.verdict)) + " " + std::string(describe(answer.fault)) + " by " +
         std::to_string(answer.refused_by) + ", longest " + std::to_string(answer.longest_wait) + ", wait " +
         std::to_string(answer.retry_after_ms) + " ms, left " + level(answer.resource) + " and " +
         level(answer.subscription);
}

}  // namespace sluice::test
