// What a pool does while the orders of a zone, or the probes of its machines, keep failing.
#include "tests/pools/replacement_rig.h"

namespace sluice::pools {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

TEST(FailingZone, SixClaimsAllRunAndThePoolEvensOutWithoutADip) {
  for (const Power power : {Power::running, Power::deallocated}) {
    Rig rig(keeping(6, power), 0, kThreeZones);
    FaultyCloud cloud(rig);
    cloud.dry_zones = {"1"};
    cloud.settle();
    EXPECT_THAT(cloud.ready_by_zone(), ElementsAre(0, 3, 3));
    for (int count = 0; count < 6; ++count) EXPECT_TRUE(rig.claim().instance.warm);
    cloud.run_for(10 * kMinuteMs);
    EXPECT_EQ(rig.set().pending_count, 0);
    EXPECT_THAT(cloud.ready_by_zone(), ElementsAre(0, 3, 3));
    EXPECT_THAT(cloud.trouble(), AllOf(StartsWith("zone 1 is failing"), HasSubstr("no luck")));

    cloud.dry_zones.clear();
    cloud.start_watching();
    cloud.run_for(5 * kMinuteMs);
    EXPECT_THAT(cloud.ready_by_zone(), ElementsAre(2, 2, 2));
    EXPECT_EQ(cloud.fewest_ready, 6);
    EXPECT_EQ(cloud.order_counts[Action::create], 2);
    EXPECT_EQ(cloud.trouble(), "");
    EXPECT_FALSE(rig.set().may_be_uneven());
  }
}

TEST(FailingZone, IsTriedWithOneMachineAfterWaitsThatDoubleUpToFourMinutes) {
  Rig rig(keeping(30), 0, kThreeZones);
  FaultyCloud cloud(rig);
  cloud.dry_zones = {"1"};
  cloud.settle();
  for (const uint64_t wait_ms : {30'000, 60'000, 120'000, 240'000, 240'000}) {
    const uint64_t failure_count = cloud.failure_count;
    rig.pass(wait_ms - 1);
    EXPECT_EQ(cloud.step(), 0);
    rig.pass(1);
    cloud.settle();
    EXPECT_EQ(cloud.failure_count, failure_count + 1);
    EXPECT_EQ(rig.set().ready_count(), 30);
  }
}

TEST(FailingZone, AFailedColdCreateMovesOnUnderItsNameUnlessTheClaimNamedTheZone) {
  Rig rig({}, 0, kThreeZones);
  rig.fleet.delete_pool(rig.set());
  FaultyCloud cloud(rig);
  cloud.dry_zones = {"1", "2"};
  const Machine anywhere = rig.claim({.key = "job"});
  const Machine pinned = rig.claim({.zone = "1"});
  EXPECT_EQ(anywhere.zone, "1");
  cloud.settle();
  const Machine moved = rig.claim({.key = "job"});
  EXPECT_EQ(std::pair(moved.zone, rig.set().state_of(moved)), std::pair(std::string("3"), State::running));
  EXPECT_EQ(name_of(rig, moved), name_of(rig, anywhere));
  cloud.run_for(2 * kMinuteMs);
  EXPECT_EQ(Fleet::instance(rig.set(), name_of(rig, pinned)).serial, pinned.serial);
  EXPECT_EQ(rig.set().pending_count, 1);
  cloud.dry_zones.clear();
  cloud.run_for(kMinuteMs);
  EXPECT_EQ(rig.set().pending_count, 0);
  EXPECT_EQ(rig.set().activity.cold, 2);
}

TEST(FailingZone, AColdInstanceTakesAMachineThatIsReadyByTheTimeItsCreateFails) {
  Rig rig(keeping(3), 0, kThreeZones);
  FaultyCloud cloud(rig);
  cloud.dry_zones = {"1"};
  const std::string name = name_of(rig, rig.claim());
  const Leased create = rig.lease(1).at(0);
  cloud.settle();
  rig.fleet.report(create.id, {.ok = false});
  EXPECT_EQ(rig.set().state_of(Fleet::instance(rig.set(), name)), State::running);
}

TEST(FailingZone, AFailedStartTakesAnotherZonesMachineAndSparesItsOwnZones) {
  Rig rig(keeping(6, Power::deallocated), 0, kThreeZones);
  FaultyCloud cloud(rig);
  cloud.settle();
  cloud.failing_action = Action::start;
  cloud.dry_zones = {"1"};
  const std::string name = name_of(rig, rig.claim());
  cloud.settle();
  const Machine& instance = Fleet::instance(rig.set(), name);
  EXPECT_TRUE(instance.instance.warm);
  EXPECT_EQ(rig.set().state_of(instance), State::running);
  EXPECT_EQ(cloud.failure_count, 1);
}

TEST(FailingZone, StartsThatAlwaysFailSendAClaimColdAndChurnNoMachines) {
  for (const PoolSpec& pool : {keeping(12, Power::deallocated), mixed(keeping(12), 10, 90)}) {
    for (const int zone_count : {2, 3, 12}) {
      ScaleSetSpec spec = kOneZone;
      for (int zone = 1; zone <= zone_count; ++zone) spec.zones.push_back(std::to_string(zone));
      Rig rig(pool, 0, spec);
      FaultyCloud cloud(rig);
      cloud.settle();
      cloud.failing_action = Action::start;
      cloud.bad_models = {"v1"};
      rig.claim();
      cloud.settle();
      EXPECT_EQ(rig.set().pending_count, 0);
      EXPECT_LE(cloud.failure_count, pool.is_mixed() ? zone_count : 3);
      EXPECT_THAT(cloud.trouble(), HasSubstr("failing"));
      cloud.run_for(10 * kMinuteMs);
      EXPECT_LE(cloud.failure_count, 2 * zone_count);
      EXPECT_EQ(rig.set().ready_count(), 12);
      EXPECT_EQ(cloud.trouble(), "");
    }
  }
}

TEST(FailingZone, AnInstanceThatIsDoneWithThePoolWaitsBetweenItsFailedCreates) {
  Rig rig(keeping(12, Power::deallocated), 0, kThreeZones);
  rig.settle().claim();
  for (int round = 0; round < 20; ++round) {
    for (const Leased& order : rig.lease()) rig.fleet.report(order.id, {.ok = order.action == Action::remove});
  }
  EXPECT_THAT(rig.lease(), IsEmpty());
  EXPECT_EQ(rig.set().ready_count(), 9);
  rig.pass(kRetryMs);
  EXPECT_EQ(rig.settle().set().pending_count, 0);
}

TEST(FailingZone, WhenAllFailThePoolPausesAndOneThatRecoversServesEverything) {
  Rig rig(keeping(6), 2, kThreeZones);
  FaultyCloud cloud(rig);
  cloud.dry_zones = {"1", "2", "3"};
  cloud.run_for(10 * kMinuteMs);
  EXPECT_LE(cloud.failure_count, 21 * 8 + 12);
  EXPECT_THAT(cloud.trouble(), HasSubstr("every zone is failing"));
  cloud.dry_zones = {"1", "3"};
  cloud.run_for(2 * kMinuteMs);
  EXPECT_THAT(cloud.ready_by_zone(), ElementsAre(0, 6, 0));
  EXPECT_EQ(rig.set().pending_count, 0);
  EXPECT_THAT(cloud.trouble(), StartsWith("zone 1 and zone 3 are failing"));
}

TEST(FailingZone, IsForgottenWhenTheScaleSetDropsIt) {
  Rig rig(keeping(4), 0, kThreeZones);
  FaultyCloud cloud(rig);
  cloud.dry_zones = {"1"};
  cloud.settle();
  ScaleSetSpec spec = rig.set().spec;
  spec.zones = {"2", "3"};
  rig.fleet.put_scale_set(spec, std::nullopt);
  EXPECT_EQ(cloud.trouble(), "");
}

TEST(FailingProbes, DegradeThePoolAndSlowItsRefillsUntilOnePasses) {
  PoolSpec pool = keeping(4);
  pool.health.probe_every_ms = 1000;
  Rig rig(pool, 0, {.model = "sick"});
  FaultyCloud cloud(rig);
  run_with_probes(cloud, 2000);
  cloud.settle();
  EXPECT_EQ(rig.set().ready_count(), 4) << "the first to die are replaced at once";
  EXPECT_THAT(cloud.trouble(), StartsWith("4 machines in a row have failed their probes"));
  run_with_probes(cloud, 20 * kMinuteMs);
  EXPECT_LE(cloud.order_counts[Action::create], 44);
  EXPECT_THAT(cloud.trouble(), HasSubstr("in a row"));
  for (int second = 0; second < 250; ++second) {
    rig.settle().pass(1000);
    answer_probes(rig, [](const Machine&) { return true; });
  }
  EXPECT_EQ(rig.set().ready_count(), 4);
  EXPECT_EQ(cloud.trouble(), "");
}

TEST(FailingProbes, AreForgottenWithTheModelOrTheSetting) {
  for (const bool changes_model : {false, true}) {
    PoolSpec pool = keeping(4);
    pool.health.probe_every_ms = 1000;
    Rig rig(pool, 0, {.model = "sick"});
    FaultyCloud cloud(rig);
    run_with_probes(cloud, 20'000);
    ASSERT_EQ(rig.set().ready_count(), 0);
    changes_model ? change_model(rig, "v2") : rig.put_pool(keeping(4));
    EXPECT_EQ(rig.settle().set().ready_count(), 4);
    EXPECT_EQ(cloud.trouble(), "");
  }
}

TEST(FailingProbes, AreCountedAfreshOnceARolloutHasStopped) {
  PoolSpec pool = rolling(keeping(8));
  pool.health.probe_every_ms = 1000;
  Rig rig(pool, 0, kOneZone);
  FaultyCloud cloud(rig);
  cloud.settle();
  cloud.bad_models = {"v2"};
  change_model(rig, "v2");
  rig.pass(2000);
  answer_probes(rig, [](const Machine&) { return false; });
  ASSERT_GT(rig.set().activity.failed_probes_in_a_row, 0);
  cloud.settle();
  ASSERT_EQ(rig.set().activity.rollout.state, RolloutState::stuck);
  EXPECT_EQ(rig.set().activity.failed_probes_in_a_row, 0);
}

}  // namespace
}  // namespace sluice::pools
