// Which released instances come back to the pool.
#include "tests/pools/replacement_rig.h"

namespace sluice::pools {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

PoolSpec reusing(PoolSpec pool) {
  pool.reuse_on_scale_in = true;
  return pool;
}

bool release(Rig& rig, const Machine& machine) { return rig.fleet.release_instance(rig.set(), name_of(rig, machine)); }

TEST(Reuse, AReleasedMachineReturnsAndItsNameAndKeyDoNot) {
  Rig rig(reusing({.max_ready = 1, .power = Power::deallocated}));
  const Machine first = rig.settle().claim({.lifetime_ms = 5000, .key = "job"});
  EXPECT_TRUE(release(rig.settle(), first));
  EXPECT_DOUBLE_EQ(rig.set().cost_per_hour({.compute = 100, .storage = 10, .network = 1}), 111);
  EXPECT_THAT(rig.step(), ElementsAre(Action::deallocate));
  rig.pass(5000);
  EXPECT_EQ(refusal_of([&] { rig.claim({.key = "job"}); }), "ClaimEnded");
  const Machine second = rig.claim();
  EXPECT_EQ(second.serial, first.serial);
  EXPECT_NE(second.instance.id, first.instance.id);
  EXPECT_EQ(refusal_of([&] { release(rig, first); }), "InstanceNotFound");
}

TEST(Reuse, ScaleInReturnsAsManyAsThePoolHasRoomFor) {
  Rig rig(reusing({.max_ready = 6}), 9, kThreeZones);
  rig.settle().scale(0);
  EXPECT_THAT(rig.step(), ElementsAre(Action::remove, Action::remove, Action::remove));
  EXPECT_EQ(rig.set().ready_count(), 6);
}

TEST(Reuse, AFullPoolTakesAMachineOnlyInPlaceOfOneThatItHasYetToGet) {
  Rig rig(reusing(keeping(1)));
  EXPECT_TRUE(release(rig, rig.settle().claim()));
  EXPECT_THAT(rig.step(), IsEmpty());
  const Machine claimed = rig.claim();
  EXPECT_FALSE(release(rig.settle(), claimed));
}

TEST(Reuse, NeverTakesAnOldModelAnEndedLifetimeADeleteOrAMachineThatIsNotMadeYet) {
  const std::function<void(Rig&, const Machine&)> endings[] = {
      [](Rig& rig, const Machine& machine) {
        change_model(rig, "v2");
        release(rig, machine);
      },
      [](Rig& rig, const Machine&) { rig.pass(5000); },
      [](Rig& rig, const Machine& machine) { rig.fleet.delete_instance(rig.set(), name_of(rig, machine)); }};
  for (const auto& end : endings) {
    Rig rig(reusing({.max_ready = 1}), 0, kOneZone);
    end(rig, rig.settle().claim({.lifetime_ms = 5000}));
    EXPECT_THAT(rig.step(), UnorderedElementsAre(Action::remove, Action::create));
  }
  Rig rig(reusing({.max_ready = 1}));
  EXPECT_FALSE(release(rig, rig.claim()));
}

TEST(Reuse, ThousandsOfClaimsUseOneMachineAndLeaveNothingBehind) {
  Rig rig(reusing({.max_ready = 1}));
  rig.settle();
  for (int count = 0; count < 5000; ++count) {
    const Machine claimed = rig.claim({.key = std::to_string(count)});
    ASSERT_EQ(claimed.serial, 1);
    ASSERT_TRUE(release(rig, claimed));
  }
  rig.pass(kRememberMs);
  EXPECT_EQ(rig.fleet.fleet_state().machine_count(), 1);
  EXPECT_THAT(rig.set().claims, IsEmpty());
}

}  // namespace
}  // namespace sluice::pools
