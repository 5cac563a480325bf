// Worked examples of the rules, and faults that other limiters have shipped.
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "sluice/limiter.h"
#include "tests/engine/rig.h"

namespace sluice::test {
namespace {

constexpr Check kCheck{"p", "s"};

Policy one_level(Limit limit, uint32_t period_ms = 60'000, Refill refill = Refill::stepped) {
  return {.name = "p", .period_ms = period_ms, .refill = refill, .subscription = limit};
}

Check costing(uint64_t cost, Operation operation = Operation::charge) {
  return {.policy = "p", .subscription = "s", .cost = cost, .operation = operation};
}

TEST(Stepped, SixMinuteTable) {
  struct Minute {
    int at_start, requests, throttled, at_end;
  };
  Rig rig(one_level({4, 12}));
  for (const Minute minute :
       {Minute{12, 0, 0, 12}, {12, 8, 0, 4}, {8, 0, 0, 8}, {12, 13, 1, 0}, {4, 5, 1, 0}, {4, 0, 0, 4}}) {
    EXPECT_EQ(rig.look(kCheck).subscription.remaining, minute.at_start);
    EXPECT_EQ(rig.admitted_of(minute.requests, kCheck), minute.requests - minute.throttled);
    rig.now_ns += kMinute - 1;
    EXPECT_EQ(rig.look(kCheck).subscription.remaining, minute.at_end);
    rig.now_ns += 1;
  }
}

TEST(Stepped, KeepsItsRhythmForFivePeriodsAfterItFills) {
  for (const auto& [idle_ns, wait_ms] : {std::pair{6 * kMinute - kMs, 1U}, {6 * kMinute + kMs, 60'000U}}) {
    Rig rig(one_level({1, 1}));
    rig.decide(kCheck);
    rig.now_ns = idle_ns;
    rig.pass();
    rig.decide(kCheck);
    EXPECT_EQ(rig.decide(kCheck).retry_after_ms, wait_ms);
  }
}

TEST(Azure, TenMachinesEachGetTwelveUpdates) {
  Rig rig(PolicySet{azure_policies()});
  for (int vm = 0; vm < 10; ++vm) EXPECT_EQ(rig.admitted_of(20, {"UpdateVM", "s", std::to_string(vm)}), 12);
}

TEST(Azure, TwoHundredMachinesShare1500UpdatesAndRefusalsCostNothing) {
  Rig rig(PolicySet{azure_policies()});
  std::vector<int> admitted(200);
  for (int round = 0; round < 12; ++round) {
    for (int vm = 0; vm < 200; ++vm) admitted[vm] += rig.decide({"UpdateVM", "s", std::to_string(vm)}).admitted();
  }
  for (int vm = 0; vm < 200; ++vm) {
    EXPECT_EQ(rig.look({"UpdateVM", "s", std::to_string(vm)}).resource.remaining, 12 - admitted[vm]);
  }
  EXPECT_EQ(rig.shard.total_counts().admitted, 1500U);
  EXPECT_EQ(rig.shard.total_counts().throttled, 900U);
}

TEST(Names, RegionsSubscriptionsAndPoliciesShareNoBuckets) {
  Rig rig(PolicySet{azure_policies(), "westus"});
  for (const Check& check : {Check{"UpdateVM", "ab", "c"},
                             {"UpdateVM", "ab", "c", "eastus"},
                             {"UpdateVM", "a", "bc"},
                             {"UpdateVM", "c", "ab"},
                             {"UpdateVM", "westus", "c", "ab"},
                             {"DeleteVM", "ab", "c"}}) {
    EXPECT_EQ(rig.admitted_of(13, check), 12);
    EXPECT_EQ(rig.look(check).subscription.remaining, 1488);
  }
  EXPECT_EQ(rig.decide({"updatevm", "AB", "C", "WestUS"}).verdict, Verdict::throttled);
}

TEST(Names, AreBytesUpTo512AndKeepTheirCaseUnlessThePolicyFolds) {
  Rig rig(one_level({1, 1}));
  const std::string longest(512, 'x');
  for (const std::string& name : {std::string("s"), std::string("S"), std::string("s\0", 2), longest}) {
    EXPECT_EQ(rig.admitted_of(2, {"p", name}), 1);
  }
  EXPECT_EQ(rig.decide({"p", longest + "x"}).fault, Fault::name_too_long);
  EXPECT_EQ(rig.decide({"p", "t", "", longest + "x"}).fault, Fault::name_too_long);
}

TEST(Batch, AFaultLeavesTheOtherChecksAnswered) {
  Limiter limiter({{{.name = "p", .resource = Limit{1, 5}}}}, 100);
  const std::vector<Check> checks{{"p", "s", "r"}, {"q", "s", "r"}, {"p", "", "r"}, {"p", "s"}, {"p", "s", "r"}};
  std::vector<Answer> answers(checks.size());
  limiter.decide(checks, answers, 0);
  EXPECT_EQ(answers[1].fault, Fault::unknown_policy);
  EXPECT_EQ(answers[2].fault, Fault::no_subscription);
  EXPECT_EQ(answers[3].fault, Fault::no_resource);
  EXPECT_EQ(answers[4].resource.remaining, 3);
  EXPECT_EQ(answers[4].subscription.remaining, -1);
}

TEST(TwoLevels, ARefusalAtOneSpendsNothingAtTheOther) {
  Rig rig(Policy{.name = "p", .resource = Limit{1, 5}, .subscription = Limit{1, 10}});
  EXPECT_EQ(rig.admitted_of(8, {"p", "s", "A"}), 5);
  EXPECT_EQ(rig.admitted_of(5, {"p", "s", "B"}), 5);
  EXPECT_EQ(rig.admitted_of(100, {"p", "s", "C"}), 0);
  EXPECT_EQ(rig.look({"p", "s", "C"}).resource.remaining, 5);
  EXPECT_EQ(rig.live_count(), 3U);
}

TEST(Wait, RoundsUp) {
  for (const Refill refill : {Refill::stepped, Refill::smooth}) {
    Rig rig(one_level({1, 1}, 2'000, refill));
    rig.decide(kCheck);
    rig.now_ns = 500 * kMs;
    EXPECT_EQ(rig.decide(kCheck).retry_after_ms, 1'500U);
    rig.now_ns = 1'999'600'000;
    EXPECT_EQ(rig.decide(kCheck).retry_after_ms, 1U);
    rig.now_ns += kMs;
    EXPECT_TRUE(rig.decide(kCheck).admitted());
  }
}

TEST(Wait, IsThatOfTheSlowerLevel) {
  Rig rig(Policy{.name = "p", .period_ms = 1'000, .resource = Limit{7, 7}, .subscription = Limit{1, 7}});
  rig.decide({.policy = "p", .subscription = "s", .resource = "r", .cost = 7});
  const Answer answer = rig.decide({.policy = "p", .subscription = "s", .resource = "r", .cost = 7});
  EXPECT_EQ(answer.retry_after_ms, 7'000U);
  EXPECT_EQ(answer.refused_by, kResourceLevel | kSubscriptionLevel);
  EXPECT_EQ(answer.longest_wait, kSubscriptionLevel);
}

TEST(Cost, BeyondTheCapacityHasNoWaitAndNeverWraps) {
  Rig rig(one_level({1, 3}));
  for (const uint64_t cost : {uint64_t{4}, (uint64_t{1} << 32) + 1, uint64_t{1} << 63, ~uint64_t{0}}) {
    const Answer answer = rig.decide(costing(cost));
    EXPECT_EQ(answer.verdict, Verdict::too_costly);
    EXPECT_EQ(answer.retry_after_ms, 0U);
  }
  EXPECT_TRUE(rig.decide(costing(3)).admitted());
}

TEST(Cost, LooksAndRefundsCreateNoBucketAndLooksAreNotCounted) {
  Rig rig(one_level({1, 3}));
  EXPECT_EQ(rig.look(kCheck).subscription.remaining, 3);
  EXPECT_EQ(rig.decide(costing(2, Operation::refund)).subscription.remaining, 3);
  EXPECT_EQ(rig.live_count(), 0U);
  EXPECT_EQ(rig.shard.total_counts().admitted, 0U);
  rig.decide(costing(3));
  EXPECT_EQ(rig.decide(costing(1, Operation::refund)).subscription.remaining, 1);
  EXPECT_EQ(rig.decide(costing(~uint64_t{0}, Operation::refund)).subscription.remaining, 3);
  EXPECT_EQ(rig.shard.total_counts().refunds, 3U);
}

TEST(Shadow, ChargesAsUsualAndCountsWhatItWouldRefuse) {
  Policy policy = one_level({1, 3});
  policy.shadow = true;
  Rig rig(policy);
  EXPECT_EQ(rig.admitted_of(5, kCheck), 5);
  EXPECT_EQ(rig.shard.total_counts().shadow_refused, 2U);
  EXPECT_EQ(rig.shard.total_counts().throttled, 0U);
  rig.now_ns += kMinute;
  EXPECT_EQ(rig.look(kCheck).subscription.remaining, 1);
}

TEST(Time, ALongIdleFillsTheBucketAndNoMore) {
  for (const Refill refill : {Refill::stepped, Refill::smooth}) {
    Rig rig(one_level({1'000'000, 1'000'000}, 1'000, refill));
    for (const uint64_t idle_ns : {uint64_t{0}, 12 * kHour, 50 * kDay, kAnchorWrapMs * kMs, 3653 * kDay}) {
      rig.now_ns += idle_ns;
      EXPECT_TRUE(rig.decide(costing(1'000'000)).admitted());
      EXPECT_EQ(rig.decide(kCheck).verdict, Verdict::throttled);
    }
  }
}

TEST(Time, ASlowBucketStaysExactWhileItsAnchorWraps) {
  for (const uint64_t stride_days : {1, 5, 7, 13, 100}) {
    Rig rig(one_level({1, 1'000}, kMaxPeriodMs));
    rig.decide(costing(1'000));
    for (uint64_t day = stride_days; day < 1'000; day += stride_days) {
      rig.now_ns = day * kDay + kHour;
      const Answer answer = rig.look(kCheck);
      ASSERT_EQ(answer.subscription.remaining, static_cast<int64_t>(day));
      ASSERT_EQ(answer.subscription.refill_in_ms, 23 * kHour / kMs);
    }
  }
}

TEST(Time, TheLargestLimitIsExact) {
  Rig rig(one_level({kMaxTokens, kMaxTokens}, kMaxPeriodMs, Refill::smooth));
  rig.decide(costing(kMaxTokens));
  rig.now_ns = kDay - kMs;
  EXPECT_EQ(rig.decide(costing(kMaxTokens - 12)).subscription.remaining, 0);
  EXPECT_EQ(rig.decide(costing(kMaxTokens)).retry_after_ms, uint64_t{kMaxPeriodMs});
}

TEST(Time, AStepBackGivesNoCredit) {
  Rig rig(one_level({10, 10}, 1'000, Refill::smooth));
  rig.now_ns = 100 * kSecond;
  rig.decide(costing(10));
  for (const uint64_t now_ms : {99'900, 100'000}) {
    rig.now_ns = now_ms * kMs;
    EXPECT_EQ(rig.decide(kCheck).retry_after_ms, 100U);
  }
}

TEST(Smooth, FrequentCallsLoseNoRefill) {
  Rig rig(one_level({10, 10}, 30'000, Refill::smooth));
  std::vector<int> refused_at;
  for (int second = 0; second < 30; ++second, rig.now_ns += kSecond) {
    if (!rig.decide(kCheck).admitted()) refused_at.push_back(second);
  }
  ASSERT_EQ(30 - refused_at.size(), 19U);
  EXPECT_EQ(refused_at.front(), 14);
}

TEST(Smooth, APassResetsNothingInUse) {
  Rig rig(one_level({3, 3}, 1'000, Refill::smooth));
  int admitted = 0;
  for (; rig.now_ns < 10 * kSecond; rig.now_ns += 100 * kMs) {
    rig.pass();
    admitted += rig.admitted_of(1, kCheck);
  }
  EXPECT_EQ(admitted, 32);
}

}  // namespace
}  // namespace sluice::test
