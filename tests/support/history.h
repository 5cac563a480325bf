// Random configurations, checks and steps of time, all from one seed. There are few names, so that checks often reach a
// bucket that has been used before.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <random>
#include <string>

#include "sluice/check.h"
#include "sluice/policy.h"
#include "tables/limits/policy_rules.h"
#include "tests/support/seeds.h"

namespace sluice::test {

class History {
 public:
  // The engine can differ from the model only for a bucket that both takes days to fill and has its limit split by a
  // change of overrides; see "Limits of exactness" in docs/throttling.md. So each history has only one of the two.
  enum class Kind : uint8_t {
    changing_overrides,  // overrides come and go, and buckets fill within hours
    slow_buckets,        // limits may be as slow as is allowed, and the one override is never added or removed
  };

  explicit History(uint64_t seed)
      : random_(seed), kind_(seed % 3 == 0 ? Kind::slow_buckets : Kind::changing_overrides) {
    for (const char* name : {"a", "B"}) set_.policies.push_back(new_policy(name));
  }

  uint64_t below(uint64_t bound) { return random_() % bound; }
  bool one_in(uint64_t count) { return below(count) == 0; }
  template <class Value>
  Value pick(std::initializer_list<Value> values) {
    return values.begin()[below(values.size())];
  }

  [[nodiscard]] const PolicySet& policies() const { return set_; }

  // Usually a small edit, as an operator would make.
  const PolicySet& edit_policies() {
    if (one_in(30)) set_.region = pick({"default", "west"});
    if (one_in(4)) std::swap(set_.policies.front(), set_.policies.back());
    Policy& policy = set_.policies.front();
    for (const Policy before = policy;; policy = before) {
      edit(policy);
      if (is_valid(policy)) return set_;
    }
  }

  Check check() {
    static const std::string kTooLong(kMaxNameBytes + 1, 'x');
    Check check{pick({"a", "A", "b"}), pick({"s", "s", "S", "t", "u", "st"}), pick({"", "r", "r", "R", "tr"})};
    if (one_in(10)) check.region = pick({"west", "WEST", "default"});
    if (one_in(2)) check.cost = any_cost();
    if (one_in(10)) check.operation = Operation::refund;
    if (one_in(10)) check.reserve_percent = pick({1, 20, 50, 100});
    if (one_in(60)) *pick({&check.policy, &check.subscription, &check.resource}) = one_in(2) ? kTooLong.c_str() : "";
    if (one_in(20)) {
      check = {.subscription = pick({"k", "K"}), .cost = below(4), .operation = Operation::throttle};
      check.rate = {below(6), pick<uint64_t>({1, 333'333'334, 60'000'000'000, kMaxThrottleSpanNs / 4})};
    }
    return check;
  }

  // Favours the instants at which something changes: whole periods, and a millisecond either side.
  uint64_t step_ns() {
    constexpr uint64_t kMs = 1'000'000;
    constexpr uint64_t kDay = 86'400'000 * kMs;
    const uint64_t period = set_.policies[below(2)].period_ms * kMs;
    if (one_in(kind_ == Kind::slow_buckets ? 10 : 150)) {
      return one_in(20) ? 400 * kDay : pick({below(7 * kDay), below(30 * kDay), (kMs << 30) + below(3) * kMs - kMs});
    }
    if (one_in(12)) return below(12) * period;
    return pick({uint64_t{0}, uint64_t{0}, below(2 * kMs), below(period / 8), below(period), period - kMs, period});
  }

 private:
  static bool is_valid(const Policy& policy) {
    return fault_in_policy(policy).empty() &&
           std::all_of(policy.overrides.begin(), policy.overrides.end(),
                       [&](const Override& an_override) { return fault_in_override(an_override, policy).empty(); });
  }

  uint64_t any_cost() {
    const Policy& policy = set_.policies[below(2)];
    const uint64_t capacity = (one_in(2) ? policy.resource : policy.subscription).value_or(Limit{1, 1}).capacity;
    if (one_in(20)) return pick({capacity + 1, (uint64_t{1} << 32) + 1, uint64_t{1} << 63, ~uint64_t{0}});
    return pick({uint64_t{0}, below(4), capacity, below(capacity + 1)});
  }

  uint32_t any_period_ms() {
    if (kind_ == Kind::slow_buckets) return pick<uint32_t>({1'000, 60'000, 3'600'001, 82'800'000, kMaxPeriodMs});
    return pick<uint32_t>({1'000, 1'001, 7'000, 60'000});
  }

  Limit any_limit() {
    const uint32_t most = kind_ == Kind::slow_buckets ? pick({5, 40, 100'000, 16'000'000}) : pick({3, 12, 40});
    return {static_cast<uint32_t>(1 + below(pick({2U, most / 3, most + 2}))), static_cast<uint32_t>(1 + below(most))};
  }

  Policy new_policy(const char* name) {
    for (;;) {
      Policy policy{name,        any_period_ms(), pick({Refill::stepped, Refill::smooth}),
                    any_limit(), any_limit(),     one_in(2)};
      if (kind_ == Kind::slow_buckets) policy.overrides = {{{"t"}, any_limit(), any_limit()}};
      if (is_valid(policy) && !shares_a_limit(policy)) return policy;
    }
  }

  // An override that starts out equal to the common limit shares its version, so a later edit would split that version.
  // A history of slow buckets must avoid that.
  static bool shares_a_limit(const Policy& policy) {
    return !policy.overrides.empty() &&
           (policy.overrides[0].resource == policy.resource || policy.overrides[0].subscription == policy.subscription);
  }

  void edit(Policy& policy) {
    std::optional<Limit>& limit = one_in(2) ? policy.resource : policy.subscription;
    switch (below(12)) {
      case 0:
        policy.period_ms = any_period_ms();
        break;
      case 1:
        policy.refill = pick({Refill::stepped, Refill::smooth});
        break;
      case 2:
        policy.shadow = one_in(3);
        break;
      case 3:
        if (kind_ == Kind::changing_overrides) rename_or_drop(policy, limit);
        break;
      case 4:
        if (limit) limit->capacity = any_limit().capacity;
        break;
      case 5:
      case 6:
        limit = any_limit();
        break;
      case 7:
        break;
      default:
        edit_overrides(policy);
    }
  }

  void rename_or_drop(Policy& policy, std::optional<Limit>& limit) {
    if (one_in(3)) {
      policy.ignore_case = !policy.ignore_case;
    } else if (one_in(2)) {
      policy.name = policy.name.size() == 1 ? policy.name + "-gone" : policy.name.substr(0, 1);
    } else {
      limit.reset();
      policy.overrides.clear();
    }
  }

  void edit_overrides(Policy& policy) {
    std::vector<Override>& overrides = policy.overrides;
    if (kind_ == Kind::slow_buckets || (!overrides.empty() && one_in(3))) {
      Override& an_override = overrides[below(overrides.size())];
      (one_in(2) ? an_override.resource : an_override.subscription) = any_limit();
      return;
    }
    const std::string name = pick({"s", "t", "u"});
    for (Override& an_override : overrides) std::erase(an_override.subscriptions, name);
    std::erase_if(overrides, [](const Override& an_override) { return an_override.subscriptions.empty(); });
    if (one_in(3)) return;
    if (overrides.empty() || one_in(2)) {
      overrides.emplace_back();
      if (!one_in(4)) overrides.back().resource = any_limit();
      if (!one_in(4)) overrides.back().subscription = any_limit();
    }
    overrides.back().subscriptions.push_back(name);
  }

  std::mt19937_64 random_;
  Kind kind_;
  PolicySet set_;
};

}  // namespace sluice::test
