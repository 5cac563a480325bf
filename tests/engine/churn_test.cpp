// Limits that change without end. The history stays as small as what the buckets can use, and so does the work of a
// check, which is at most one step for each change in its timeline.
#include <gtest/gtest.h>

#include <random>

#include "tables/limits/pruning.h"
#include "tests/engine/rig.h"
#include "tests/support/model.h"
#include "tests/support/seeds.h"

namespace sluice::test {
namespace {

#ifdef __OPTIMIZE__
constexpr int kChangeCount = 100'000;
#else
constexpr int kChangeCount = 2'000;  // under the sanitizers
#endif
constexpr uint32_t kLarge = 100'000'000;  // the codes have room for 171 limits of this size

// Beside the remembered changes: the first step, the newest, and one whose entries only the next survey moves on.
constexpr size_t kMostSteps = kMaxRememberedChanges + 3;

struct HistorySize {
  size_t steps = 0;
  size_t longest_timeline = 0;
  size_t assignments = 0;

  void raise_to(const LimitHistory& history) {
    size_t count = 0;
    for (const Timeline& timeline : history.timelines()) {
      count += timeline.changes.size();
      longest_timeline = std::max(longest_timeline, timeline.changes.size());
    }
    steps = std::max(steps, count);
    assignments = std::max(assignments, history.assignments().size());
  }
};

// A policy whose overrides come and go, each for a tenant that has had none, as an operator's daily work does.
class Churn {
 public:
  Churn(uint64_t seed, Limit limit) : random_(seed), policy_{.name = "p", .subscription = limit}, usual_(limit) {}

  uint64_t below(uint64_t bound) { return random_() % bound; }
  [[nodiscard]] PolicySet policies() const { return {{policy_}}; }
  // One of the last few tenants to get an override, or one that never has any.
  std::string any_tenant() {
    return below(2) == 0 ? std::to_string(tenant_count_ - below(8)) : "plain" + std::to_string(below(8));
  }

  void change() {
    const Limit limit{static_cast<uint32_t>(usual_.refill + below(3)),
                      static_cast<uint32_t>(usual_.capacity + below(50))};
    std::vector<Override>& overrides = policy_.overrides;
    if (below(4) == 0) {
      policy_.subscription = limit;
    } else if (overrides.size() <= below(4)) {
      overrides.push_back({.subscriptions = {std::to_string(++tenant_count_)}, .subscription = limit});
    } else if (below(4) == 0) {
      overrides.back().subscription = limit;
    } else {
      overrides.erase(overrides.begin());
    }
  }

 private:
  std::mt19937_64 random_;
  Policy policy_;
  Limit usual_;
  uint64_t tenant_count_ = 8;
};

TEST(Churn, AHundredThousandChangesKeepTheHistorySmallAndEveryAnswerExact) {
  const Seeds seeds(1);
  for (uint64_t seed = seeds.first; seed < seeds.end; ++seed) {
    SCOPED_TRACE("SLUICE_FIRST_SEED=" + std::to_string(seed));
    Churn churn(seed, {kLarge / 10, kLarge});
    Rig rig(churn.policies(), 64, seed);
    Model model(churn.policies());
    HistorySize most;
    for (int change = 0; change < kChangeCount; ++change) {
      rig.now_ns += churn.below(2) == 0 ? churn.below(10 * kMinute) : churn.below(kSecond);
      churn.change();
      rig.reload(churn.policies());
      model.reload(churn.policies(), rig.now_ns);
      most.raise_to(rig.policies->history());
      for (uint64_t left = churn.below(3); left > 0; --left) {
        const std::string tenant = churn.any_tenant();
        const Check check{.policy = "p", .subscription = tenant, .cost = churn.below(kLarge)};
        ASSERT_EQ(text_of(rig.decide(check)), text_of(model.decide(check, rig.now_ns))) << "change " << change;
      }
      if (change % 50 == 0) model.drop_new_buckets();
    }
    EXPECT_EQ(rig.settle_count, 0U);
    EXPECT_LE(most.steps, 200U);
    EXPECT_LE(most.longest_timeline, 20U);
    EXPECT_LE(most.assignments, 30U);
  }
}

// The worst case: buckets that are owed tokens throughout and never checked again, while every change affects them.
TEST(Churn, BucketsThatOutliveEveryChangeBoundItStillAndAreForgivenNothing) {
  Churn churn(1, {1, 1'000'000});
  Rig rig(churn.policies(), 64);
  for (const char* tenant : {"plain0", "9"}) rig.decide({.policy = "p", .subscription = tenant, .cost = 1'000'000});
  HistorySize most;
  for (int change = 0; change < kChangeCount / 20; ++change) {
    rig.now_ns += kMinute;
    churn.change();
    rig.reload(churn.policies());
    most.raise_to(rig.policies->history());
  }
  EXPECT_LE(most.longest_timeline, kMostSteps);
  EXPECT_LE(most.assignments, kMaxRememberedChanges);
  for (const char* tenant : {"plain0", "9"}) {
    // Each minute gave from 1 to 3 tokens, and the capacity has grown by less than 50.
    const int64_t left = rig.look({"p", tenant}).subscription.remaining;
    EXPECT_GE(left, kChangeCount / 20) << tenant;
    EXPECT_LE(left, 3 * kChangeCount / 20 + 50) << tenant;
  }
}

// Their buckets are left alone for far more changes than the history remembers. Some overrides keep the limit that
// everyone had, and some reloads change nothing that those buckets could feel.
TEST(Churn, OtherTenantsOverridesCostTheRestNoExactness) {
  const Seeds seeds(kChangeCount / 20'000 + 1);
  for (uint64_t seed = seeds.first; seed < seeds.end; ++seed) {
    SCOPED_TRACE("SLUICE_FIRST_SEED=" + std::to_string(seed));
    std::mt19937 random(seed);
    const auto any_limit = [&] {
      return Limit{static_cast<uint32_t>(1 + random() % 2 * 20),
                   static_cast<uint32_t>(100'000 - random() % 4 * 20'000)};
    };
    Policy policy{.name = "p", .period_ms = 3'600'000, .subscription = Limit{1, 100'000}};
    Rig rig(PolicySet{{policy}}, 64, seed);
    Model model({{policy}});
    for (int change = 0; change < 700; ++change, rig.now_ns += random() % 10 * kMinute) {
      if (change % 40 == 0) {
        const std::string tenant = "plain" + std::to_string(change);
        const Check check{.policy = "p", .subscription = tenant, .cost = policy.subscription->capacity};
        rig.decide(check);
        model.decide(check, rig.now_ns);
      }
      if (policy.overrides.size() > random() % 3) policy.overrides.erase(policy.overrides.end() - 1);
      policy.overrides.push_back(
          {{std::to_string(change)}, {}, random() % 4 == 0 ? *policy.subscription : any_limit()});
      if (random() % (seed % 2 == 0 ? 3 : 50) == 0) policy.subscription = any_limit();
      rig.reload(policy);
      model.reload({{policy}}, rig.now_ns);
      const std::string tenant = "plain" + std::to_string(random() % (change / 40 + 1) * 40);
      const Check look{.policy = "p", .subscription = tenant, .cost = 0};
      ASSERT_EQ(text_of(rig.decide(look)), text_of(model.decide(look, rig.now_ns))) << "change " << change;
      HistorySize size;
      size.raise_to(rig.policies->history());
      ASSERT_LE(size.longest_timeline, kMostSteps);
    }
  }
}

TEST(Churn, AnIdleBucketTakesNoStepForAChangeOfCapacityThatCannotAffectIt) {
  Policy policy{.name = "p", .period_ms = kMaxPeriodMs, .subscription = Limit{1, 20'000}};
  Rig rig(policy);
  rig.decide({.policy = "p", .subscription = "idle", .cost = 10'000});
  policy.overrides = {{.subscriptions = {"gold"}, .subscription = Limit{5, 30'000}}};
  HistorySize most;
  for (int hour = 1; hour <= kChangeCount / 20; ++hour) {
    rig.now_ns += kHour;
    policy.subscription->capacity = 20'000 + hour;
    rig.reload(policy);
    most.raise_to(rig.policies->history());
  }
  EXPECT_LE(most.longest_timeline, 3U);
  EXPECT_EQ(rig.look({"p", "idle"}).subscription.remaining, 10'000 + kChangeCount / 20 + kChangeCount / 20 / 24);
}

// Each tenant is charged under an override of its own, and never again, so its entry holds on to those codes.
TEST(Churn, BucketsThatHoldAllTheCodesAreSettledAndKeepWhatTheySpent) {
  Policy policy{.name = "p", .period_ms = kMaxPeriodMs, .subscription = Limit{10'000, kLarge}};
  Rig rig(policy);
  for (uint32_t tenant = 0; tenant < 600; ++tenant) {
    const std::string name = std::to_string(tenant);
    policy.overrides = {{.subscriptions = {name}, .subscription = Limit{10'000, kLarge + 1}}};
    rig.reload(policy);
    rig.decide({.policy = "p", .subscription = name, .cost = 1 + tenant});
    rig.decide({.policy = "p", .subscription = "plain" + name, .cost = 1 + tenant});
    policy.overrides.clear();
    policy.subscription->capacity = kLarge - tenant;
    rig.reload(policy);
  }
  EXPECT_GT(rig.settle_count, 0U);
  for (uint32_t tenant = 0; tenant < 600; ++tenant) {
    for (const std::string& name : {std::to_string(tenant), "plain" + std::to_string(tenant)}) {
      ASSERT_EQ(rig.look({"p", name}).subscription.remaining, kLarge - 599 - 1 - tenant) << name;
    }
  }
}

}  // namespace
}  // namespace sluice::test
