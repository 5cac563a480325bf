// Room in the table, the refill pass, and reloads.
#include <gtest/gtest.h>

#include <string>

#include "sluice/limiter.h"
#include "tests/engine/rig.h"

namespace sluice::test {
namespace {

constexpr Check kCheck{"p", "s"};

Policy limited_to(Limit limit, std::vector<Override> overrides = {}) {
  return {.name = "p", .subscription = limit, .overrides = std::move(overrides)};
}

Override override_for(const char* subscription, Limit limit) {
  return {.subscriptions = {subscription}, .subscription = limit};
}

int admitted_of_new_names(Rig& rig, const std::string& prefix, int count) {
  int admitted = 0;
  for (int at = 0; at < count; ++at) admitted += rig.decide({"p", prefix + std::to_string(at)}).admitted();
  return admitted;
}

TEST(Room, ThePromisedCountFits) {
  for (const int count : {1, 2, 7, 33, 100, 257, 1'024, 50'000}) {
    for (uint64_t seed = 1; seed <= (count < 2'000 ? 30U : 1U); ++seed) {
      Rig rig(PolicySet{{limited_to({1, 1})}}, count, seed);
      ASSERT_EQ(admitted_of_new_names(rig, "s", count), count) << "seed " << seed;
      ASSERT_EQ(admitted_of_new_names(rig, "s", count), 0) << "seed " << seed;
    }
  }
}

TEST(Room, AFloodOfNamesForgivesNobody) {
  Rig rig(limited_to({1, 3}), 1'024);
  EXPECT_EQ(rig.admitted_of(3, kCheck), 3);
  const int fitted = admitted_of_new_names(rig, "flood", 100'000);
  EXPECT_GE(fitted, 1'023);
  EXPECT_EQ(rig.live_count(), fitted + 1U);
  EXPECT_EQ(rig.shard.total_counts().overloaded, 100'000U - fitted);
  EXPECT_EQ(rig.decide(kCheck).verdict, Verdict::throttled);

  rig.now_ns += kMinute;
  EXPECT_EQ(admitted_of_new_names(rig, "later", 1'000), 1'000);
  EXPECT_EQ(rig.admitted_of(3, kCheck), 1);
}

// Inserting one of a check's two buckets can move or drop other entries, and the check's other bucket may be among
// them.
TEST(Room, ACrowdedTableChargesBothLevelsOrNeither) {
  Rig rig(Policy{.name = "p", .resource = Limit{1'000, 1'000}, .subscription = Limit{1'000, 1'000}}, 64);
  for (int minute = 0; minute < 30; ++minute, rig.now_ns += kMinute) {
    std::array<int, 41> by_subscription{};
    std::array<int, 41 * 5> by_resource{};
    for (int at = 0; at < 500; ++at) {
      const int resource = (at * 7 + minute * 13) % (41 * 5);
      const Answer answer = rig.decide({"p", std::to_string(resource % 41), std::to_string(resource)});
      ASSERT_EQ(answer.subscription.remaining, 1'000 - (by_subscription[resource % 41] += answer.admitted()));
      ASSERT_EQ(answer.resource.remaining, 1'000 - (by_resource[resource] += answer.admitted()));
    }
  }
  EXPECT_GT(rig.shard.total_counts().overloaded, 1'000U);
  EXPECT_GT(rig.shard.total_counts().admitted, 1'000U);
}

TEST(Room, OnFullAdmitChargesTheBucketsThatExist) {
  Rig rig({{{.name = "p", .resource = Limit{1, 1}, .subscription = Limit{1, 500}}}, "r", OnFull::admit}, 16);
  int admitted = 0;
  for (int at = 0; at < 600; ++at) admitted += rig.decide({"p", "s", std::to_string(at)}).admitted();
  const VerdictCounts counts = rig.shard.total_counts();
  EXPECT_EQ(admitted, 500);
  EXPECT_EQ(counts.admitted_when_full, 500 - (rig.live_count() - 1));
  EXPECT_EQ(counts.throttled, 100U);
}

TEST(Room, ThrottleKeysAreKeptWhileOwedAndReclaimedAfter) {
  Rig rig(limited_to({1, 1}), 16);
  const auto verdict_of = [&](int key) {
    return rig.decide({.subscription = std::to_string(key), .operation = Operation::throttle, .rate = {1, kSecond}})
        .verdict;
  };
  for (int key = 0; key < 200; ++key) verdict_of(key);
  EXPECT_EQ(verdict_of(0), Verdict::throttled);
  EXPECT_EQ(verdict_of(200), Verdict::overloaded);
  rig.now_ns += kSecond;
  EXPECT_EQ(verdict_of(200), Verdict::admitted);
}

TEST(Pass, RetiresBucketsOnlyOnceTheyAreForgotten) {
  Limiter limiter({{limited_to({1, 3})}}, 100);
  ASSERT_TRUE(limiter.decide({.policy = "p", .subscription = "s", .cost = 2}, 0).admitted());
  limiter.sweep(7 * kMinute - kMs);
  EXPECT_EQ(limiter.buckets_live(), 1U);
  limiter.sweep(7 * kMinute);
  EXPECT_EQ(limiter.buckets_live(), 0U);
}

TEST(Pass, ChecksAreAnsweredBetweenItsSlicesWhileACrowdExpires) {
  Rig rig(limited_to({1, 1'000'000}), 20'000);
  admitted_of_new_names(rig, "crowd", 20'000);
  rig.now_ns += kHour;
  rig.shard.start_pass(rig.now_ns / kMs);
  int64_t charged = 0;
  for (uint64_t before = rig.live_count(); rig.shard.continue_pass(32, rig.now_ns); before = rig.live_count()) {
    ASSERT_LE(before - rig.live_count(), 32 * kSlotsPerLine);
    ASSERT_EQ(rig.decide(kCheck).subscription.remaining, 1'000'000 - ++charged);
  }
  EXPECT_GT(charged, 100);
  EXPECT_EQ(rig.live_count(), 1U);
}

TEST(Reload, KeepsCountsWhenTheFileIsTheSameReorderedOrInvalid) {
  PolicySet set{{limited_to({1, 10}), {.name = "q", .subscription = Limit{2, 20}}}};
  Limiter limiter(set, 100);
  ASSERT_TRUE(limiter.decide({.policy = "p", .subscription = "s", .cost = 3}, 0).admitted());
  for (uint64_t round = 0; round < 100; ++round) {
    if (round % 3 == 0) std::swap(set.policies[0], set.policies[1]);
    limiter.reload(set, round * kMs);
    EXPECT_THROW(limiter.reload({{limited_to({1, 0})}}, round * kMs), std::invalid_argument);
    ASSERT_EQ(limiter.decide({.policy = "p", .subscription = "s", .cost = 0}, round * kMs).subscription.remaining, 7);
  }
}

TEST(Reload, WhatWasSpentStaysSpent) {
  Rig rig(limited_to({1, 10}));
  EXPECT_EQ(rig.admitted_of(50, kCheck), 10);
  rig.reload(limited_to({1, 20}));
  EXPECT_EQ(rig.admitted_of(50, kCheck), 10);
  rig.reload(limited_to({1, 5}));
  EXPECT_EQ(rig.look(kCheck).subscription.remaining, 0);
  rig.now_ns += kMinute;
  EXPECT_EQ(rig.look(kCheck).subscription.remaining, 1);
}

TEST(Reload, CreditsUnderTheOldLimitUpToItsInstant) {
  Rig rig(limited_to({1, 100}));
  rig.admitted_of(100, kCheck);
  rig.now_ns = 3 * kMinute + 30 * kSecond;
  rig.reload(limited_to({20, 100}));
  rig.now_ns = 4 * kMinute;
  EXPECT_EQ(rig.look(kCheck).subscription.remaining, 23);
}

TEST(Reload, CountsFollowAPolicyByName) {
  Rig rig(PolicySet{{limited_to({1, 10}), {.name = "q", .subscription = Limit{1, 10}}}});
  rig.admitted_of(2, kCheck);
  rig.admitted_of(3, {"q", "s"});
  rig.reload(Policy{.name = "Q", .subscription = Limit{1, 20}});
  EXPECT_EQ(rig.shard.counts_of(*rig.policies->find("q")).admitted, 3U);
  EXPECT_EQ(rig.shard.total_counts().admitted, 5U);
}

TEST(Reload, ANewPolicyInheritsNothingFromOneLongGone) {
  Rig rig(Policy{.name = "gone", .subscription = Limit{1, 10}});
  const Policy other{.name = "other", .subscription = Limit{1, 1}};
  rig.reload(other);
  rig.now_ns += kDay;
  rig.pass();
  rig.reload(PolicySet{{other, limited_to({1, 10})}});
  EXPECT_EQ(rig.policies->history().assignments().size(), 2U);
}

TEST(Reload, TwoInARowForgiveNothingAfterAnOverride) {
  const Override an_override = override_for("t", {1, 10});
  Rig rig(limited_to({1, 20}));
  rig.reload(limited_to({1, 20}, {an_override}));
  rig.now_ns += kDay;
  rig.admitted_of(20, kCheck);
  rig.reload(limited_to({1, 30}, {an_override}));
  rig.now_ns += kSecond;
  rig.pass();
  for (int round = 0; round < 3; ++round) rig.reload(limited_to({1, 30}, {an_override}));
  EXPECT_EQ(rig.look(kCheck).subscription.remaining, 10);
}

TEST(Reload, OldLimitsAreDroppedOncePassesHaveRun) {
  Rig rig(limited_to({1, 10}));
  for (uint32_t round = 1; round <= 200; ++round) {
    rig.reload(limited_to({1, 10 + round}));
    rig.now_ns += kSecond;
    if (round % 20 == 19) rig.pass();
  }
  EXPECT_LE(rig.policies->history().versions().size(), 3U);
}

TEST(Reload, ASlowOverrideDoesNotHoldEveryoneElsesBuckets) {
  Rig rig(limited_to({1'000, 1'000}), 100);
  rig.reload(limited_to({1'000, 1'000}, {override_for("blocked", {1, 1})}));
  rig.now_ns += kSecond;
  for (int at = 0; at < 100; ++at) rig.decide({.policy = "p", .subscription = std::to_string(at), .cost = 1'000});
  rig.now_ns += 6 * kMinute;
  rig.pass();
  EXPECT_EQ(rig.live_count(), 0U);
}

// The pass cannot tell whether the override applies to these buckets. After five days it has to move their anchors
// anyway, and credits them at the slower rate.
TEST(Reload, ABucketLeftForWeeksAfterAnOverrideGainsAtLeastTheSlowerRate) {
  Policy policy = limited_to({10, 1'000});
  policy.period_ms = 3'600'000;
  Rig rig(policy);
  for (const char* name : {"fast", "slow"}) rig.decide({.policy = "p", .subscription = name, .cost = 1'000});
  policy.overrides = {override_for("slow", {1, 1'000})};
  rig.reload(policy);
  for (; rig.now_ns < 30 * kDay; rig.now_ns += kHour) rig.pass();
  EXPECT_EQ(rig.look({"p", "slow"}).subscription.remaining, 30 * 24);
  EXPECT_GE(rig.look({"p", "fast"}).subscription.remaining, 30 * 24);
}

}  // namespace
}  // namespace sluice::test
