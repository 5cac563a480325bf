// Reshaping on tables in memory. tests/state/restart_test.cpp has it behind a restart.
#include "engine/admission/reshape.h"

#include <gtest/gtest.h>

#include <string>

#include "tests/engine/rig.h"

namespace sluice::test {
namespace {

class Reshape : public testing::Test {
 protected:
  // After a minute the 200 light users are full again, and the 100 heavy ones are still owed a token.
  Reshape() {
    for (int at = 0; at < 200; ++at) old_rig.decide({"p", "light" + std::to_string(at)});
    for (int at = 0; at < 100; ++at) old_rig.admitted_of(2, {"p", "heavy" + std::to_string(at)});
    old_rig.shard.advance_clock(kMinute);
  }

  ReshapeResult reshape_into(Rig& rig, uint64_t now_ns = kMinute) {
    rig.now_ns = now_ns;
    BucketTable table = rig.shard.table();
    return reshape({&old_rig.shard.table(), 1}, {&table, 1}, old_rig.policies->history(), now_ns);
  }

  Policy policy{.name = "p", .subscription = Limit{1, 5}};
  Rig old_rig{policy};
};

TEST_F(Reshape, KeepsEveryOwedBucketAndFullOnesUpToThePromisedCount) {
  Rig rig(policy, 150);
  EXPECT_TRUE(reshape_into(rig).fits);
  EXPECT_EQ(rig.live_count(), 150U);
  for (int at = 0; at < 100; ++at) EXPECT_EQ(rig.look({"p", "heavy" + std::to_string(at)}).subscription.remaining, 4);
}

TEST_F(Reshape, CountsAllTheOwedBucketsWhenTheyDoNotFit) {
  Rig rig(policy, 10);
  const ReshapeResult result = reshape_into(rig);
  EXPECT_FALSE(result.fits);
  EXPECT_EQ(result.most_owed_count, 100U);
}

using ReshapeDeathTest = Reshape;

TEST_F(ReshapeDeathTest, NeedsEmptyTablesAndATimeThatHasNotGoneBack) {
  Rig rig(policy);
  EXPECT_DEATH(reshape_into(rig, kMinute - 1), "clock_ns");
  rig.decide({"p", "s"});
  EXPECT_DEATH(reshape_into(rig), "live_count");
}

}  // namespace
}  // namespace sluice::test
