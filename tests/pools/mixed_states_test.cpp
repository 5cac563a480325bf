// A pool that keeps a share of its machines in each power state.
#include "engine/pools/mixed_states.h"

#include "tests/pools/replacement_rig.h"

namespace sluice::pools {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::SizeIs;
using testing::UnorderedElementsAre;

TEST(MixedStates, SharesAddUpAndNoneShrinksAsTheTargetGrows) {
  EXPECT_THAT(state_shares(mixed({}, 20, 50, 30), 10), ElementsAre(2, 5, 3));
  EXPECT_THAT(state_shares(mixed({}, 20, 80), 3), ElementsAre(1, 2, 0));
  for (uint64_t running = 0; running <= 100; running += 5) {
    for (uint64_t hibernated = 0; running + hibernated <= 100; hibernated += 7) {
      const PoolSpec pool = mixed({}, running, 100 - running - hibernated, hibernated);
      for (uint64_t target = 1; target < 120; ++target) {
        const auto before = state_shares(pool, target - 1);
        const auto after = state_shares(pool, target);
        ASSERT_EQ(after[0] + after[1] + after[2], target);
        for (size_t state = 0; state < 3; ++state) ASSERT_LE(after[state] - before[state], 1);
      }
    }
  }
}

TEST(MixedStates, TheQuickestGoesFirstAndAStoppedOneIsStartedInItsPlace) {
  for (const ScaleSetSpec& spec : {kOneZone, kThreeZones}) {
    Rig rig(mixed(keeping(10), 20, 50, 30), 0, spec);
    EXPECT_THAT(pooled_by_power(rig.settle()), ElementsAre(2, 5, 3));
    EXPECT_EQ(rig.set().state_of(rig.claim()), State::running);
    EXPECT_EQ(rig.set().ready_count(), 9) << "the machine that is being started can still be claimed";
    EXPECT_THAT(rig.step(), UnorderedElementsAre(Action::start, Action::create));
    EXPECT_THAT(rig.step(), ElementsAre(Action::hibernate));
    EXPECT_THAT(pooled_by_power(rig), ElementsAre(2, 5, 3));

    std::vector<Power> handed_out(10);
    for (Power& power : handed_out) power = rig.claim().power;
    EXPECT_EQ(std::count(handed_out.begin(), handed_out.begin() + 2, Power::running), 2);
    EXPECT_EQ(rig.set().activity.cold, 0);
    EXPECT_THAT(pooled_by_power(rig.settle()), ElementsAre(2, 5, 3));
  }
}

TEST(MixedStates, AChangeOfMixOrSizeMovesOnlyTheMachinesThatItMust) {
  Rig rig(keeping(10, Power::deallocated), 0, kOneZone);
  rig.settle().put_pool(mixed(keeping(10), 20, 80));
  EXPECT_THAT(rig.step(), ElementsAre(Action::start, Action::start));
  rig.put_pool(mixed(keeping(5), 20, 80));
  EXPECT_THAT(rig.step(), AllOf(SizeIs(5), testing::Each(Action::remove)));
  EXPECT_THAT(pooled_by_power(rig), ElementsAre(1, 4, 0));
  rig.put_pool(keeping(5, Power::deallocated));
  EXPECT_THAT(rig.step(), ElementsAre(Action::deallocate));
}

TEST(MixedStates, StartsThatFailDoNotUseUpTheStoppedMachines) {
  Rig rig(mixed(keeping(10), 10, 90), 0, kOneZone);
  FaultyCloud cloud(rig);
  cloud.settle();
  cloud.failing_action = Action::start;
  cloud.dry_zones = {""};
  rig.claim();
  cloud.start_watching();
  cloud.run_for(10 * kMinuteMs);
  EXPECT_EQ(cloud.fewest_ready, 8);
  EXPECT_THAT(pooled_by_power(rig), ElementsAre(1, 9, 0));
}

TEST(MixedStates, NeedWhatEachOfTheirStatesNeeds) {
  Rig rig({}, 0, {.ephemeral_disk = true});
  EXPECT_EQ(refusal_of([&] { rig.put_pool(mixed({}, 50, 50)); }), "EphemeralDiskNotSupported");
  EXPECT_EQ(refusal_of([&] { rig.put_pool(mixed({}, 50, 0, 50)); }), "HibernationNotEnabled");
  EXPECT_EQ(refusal_of([&] { rig.put_pool(mixed({}, 50, 0)); }), "InvalidStateDistribution");
}

}  // namespace
}  // namespace sluice::pools
