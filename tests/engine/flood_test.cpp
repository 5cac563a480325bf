// A flood of new names under one policy, and the room that it leaves to the others.
#include <gtest/gtest.h>

#include <string>

#include "tests/engine/rig.h"

namespace sluice::test {
namespace {

constexpr int kPromised = 20'000;
constexpr int kSpare = kPromised * (94 - 80) / 80;  // the room past the promised count

Policy daily(const char* name) { return {.name = name, .period_ms = kMaxPeriodMs, .subscription = Limit{1, 5}}; }

class Flood : public testing::Test {
 protected:
  // How many of that many new tenants get a bucket. The policy "" stands for CL.THROTTLE.
  int admitted_of_new(std::string_view policy, int count) {
    int admitted = 0;
    while (count-- > 0) {
      const std::string name = std::to_string(++name_count_);
      const Check throttle{.subscription = name, .operation = Operation::throttle, .rate = {5, 366 * kDay}};
      admitted += rig.decide(policy.empty() ? throttle : Check{policy, name}).admitted();
    }
    return admitted;
  }
  uint64_t live_count_of(const char* policy) { return rig.shard.shares().live_count(*rig.policies->find(policy)); }

  PolicySet policies{{daily("a"), daily("b"), daily("c")}};
  Rig rig{policies, kPromised};

 private:
  int name_count_ = 0;
};

TEST_F(Flood, EachOneTakesHalfOfWhatIsLeft) {
  EXPECT_NEAR(admitted_of_new("a", 5 * kPromised), kPromised + kSpare / 2.0, 20);
  EXPECT_NEAR(admitted_of_new("", 5 * kPromised), kSpare / 4.0, 20);
  EXPECT_EQ(admitted_of_new("b", kSpare / 8), kSpare / 8);
  EXPECT_EQ(admitted_of_new("a", 100), 0);
}

TEST_F(Flood, TheLargestPolicyStillHasRoom) {
  ASSERT_EQ(admitted_of_new("a", kPromised * 9 / 10), kPromised * 9 / 10);
  const int flooded = admitted_of_new("b", 5 * kPromised);
  EXPECT_EQ(admitted_of_new("a", kSpare / 5), kSpare / 5);
  EXPECT_EQ(live_count_of("a"), kPromised * 9 / 10 + kSpare / 5);
  EXPECT_EQ(live_count_of("b"), flooded);
}

TEST_F(Flood, NeitherAReloadNorARestartGivesItANewShare) {
  admitted_of_new("a", 5 * kPromised);
  for (const uint32_t capacity : {6, 7, 8}) {
    policies.policies[0].subscription->capacity = capacity;
    policies.policies.push_back(daily(("new" + std::to_string(capacity)).c_str()));
    rig.reload(policies);
    EXPECT_EQ(admitted_of_new("a", 1'000), 0);
    rig.shard = Shard(rig.shard.table(), *rig.policies);
    EXPECT_EQ(admitted_of_new("a", 1'000), 0);
  }
  EXPECT_EQ(live_count_of("a"), rig.live_count());
  EXPECT_EQ(admitted_of_new("b", kSpare / 5), kSpare / 5);
}

TEST_F(Flood, ItDoesNotTakeOverTheBucketsThatOthersLetGo) {
  policies.policies[1].period_ms = 1'000;
  rig.reload(policies);
  admitted_of_new("b", kPromised / 2);
  for (int round = 0; round < 30; ++round, rig.now_ns += 10 * kSecond) {
    admitted_of_new("a", kPromised / 2);
    if (round >= 15) admitted_of_new("", kPromised / 2);
    if (round % 6 == 5) rig.pass();
    const int count = round < 15 ? kSpare / 6 : kSpare / 12;
    ASSERT_EQ(admitted_of_new("b", count), count) << round;
  }
}

// No pass runs, so the table is crowded with forgotten entries, of a policy that has borrowed nothing.
TEST_F(Flood, ForgottenBucketsTakeNothingFromThePromisedCount) {
  policies.policies[1].period_ms = 1'000;
  rig.reload(policies);
  admitted_of_new("b", kPromised);
  rig.now_ns += kMinute;
  for (int round = 0; round < 4; ++round) {
    for (const char* policy : {"a", "c", ""}) {
      ASSERT_EQ(admitted_of_new(policy, kPromised / 12), kPromised / 12) << round << policy;
    }
  }
}

TEST_F(Flood, WhenItHasGoneThePolicyHasTheWholeTableAgain) {
  admitted_of_new("a", 5 * kPromised);
  rig.now_ns += 7 * kDay;
  rig.pass();
  EXPECT_EQ(live_count_of("a"), 0U);
  EXPECT_NEAR(admitted_of_new("a", 5 * kPromised), kPromised + kSpare / 2.0, 20);
}

}  // namespace
}  // namespace sluice::test
