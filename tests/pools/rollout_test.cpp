// A new model replaces a pool's machines a few at a time, and can be taken back.
#include "engine/pools/rollouts.h"
#include "tests/pools/replacement_rig.h"

namespace sluice::pools {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;
using testing::StartsWith;

std::map<std::string, uint64_t> pooled_by_model(const FaultyCloud& cloud) {
  std::map<std::string, uint64_t> counts;
  for (const Machine* machine : cloud.rig.set().pooled_machines()) ++counts[cloud.model_of(*machine)];
  return counts;
}

TEST(Rollout, ReplacesAFewAtATimeAndHandsOutOldMachinesUntilNewOnesAreReady) {
  for (const ScaleSetSpec& spec : {kOneZone, kThreeZones}) {
    Rig rig(rolling(keeping(8, Power::deallocated)), 0, spec);
    FaultyCloud cloud(rig);
    cloud.settle();
    change_model(rig, "v2");
    cloud.start_watching();
    cloud.settle();
    EXPECT_EQ(cloud.fewest_ready, 6);
    EXPECT_EQ(cloud.order_counts[Action::create], 8);
    EXPECT_THAT(pooled_by_model(cloud), ElementsAre(Pair("v2", 8)));
    EXPECT_EQ(rig.set().activity.rollout.state, RolloutState::complete);
    EXPECT_FALSE(rig.set().may_be_uneven());

    change_model(rig, "v3");
    const Machine early = rig.claim();
    EXPECT_TRUE(early.instance.warm);
    EXPECT_EQ(cloud.model_of(early), "v2");
    cloud.step();
    cloud.step();
    EXPECT_EQ(cloud.model_of(rig.claim()), "v3");
  }
}

TEST(Rollout, ThatFailsStopsSaysSoAndIsTakenBackWithTheOldMachines) {
  for (const ScaleSetSpec& spec : {kOneZone, kThreeZones}) {
    Rig rig(rolling(keeping(8)), 0, spec);
    FaultyCloud cloud(rig);
    cloud.bad_models = {"v2"};
    cloud.settle();
    cloud.start_watching();
    change_model(rig, "v2");
    cloud.run_for(60 * kMinuteMs);
    EXPECT_EQ(cloud.fewest_ready, 6);
    EXPECT_LE(cloud.failure_count, 25);
    EXPECT_THAT(cloud.trouble(), AllOf(StartsWith("the rollout is stuck"), HasSubstr("no luck")));
    EXPECT_THAT(pooled_by_model(cloud), ElementsAre(Pair("v1", 8)));

    const std::vector<const Machine*> kept = rig.set().pooled_machines();
    change_model(rig, previous_model(rig.set()).model);
    EXPECT_EQ(cloud.step(), 0);
    EXPECT_EQ(rig.set().pooled_machines(), kept);
    EXPECT_EQ(cloud.trouble(), "");
    EXPECT_EQ(refusal_of([&] { std::ignore = previous_model(rig.set()); }), "NothingToRollBack");
  }
}

TEST(Rollout, WhileItIsStuckRefillsAndColdInstancesAreOfTheOldModel) {
  Rig rig(rolling(keeping(4)), 0, kOneZone);
  FaultyCloud cloud(rig);
  cloud.bad_models = {"v2"};
  cloud.settle();
  change_model(rig, "v2");
  rig.scale(10);
  cloud.settle();
  EXPECT_EQ(rig.set().pending_count, 0);
  for (const auto& entry : rig.set().instances) EXPECT_EQ(cloud.model_of(*entry.second), "v1");
  EXPECT_EQ(rig.set().ready_count(), 4);
}

TEST(Rollout, GoesOnOnceACanaryIsReady) {
  for (const Action action : {Action::create, Action::hibernate}) {
    Rig rig(rolling(keeping(8, Power::hibernated)), 0, kThreeZones);
    FaultyCloud cloud(rig);
    cloud.settle();
    cloud.start_watching();
    cloud.failing_action = action;
    cloud.bad_models = {"v2"};
    change_model(rig, "v2");
    cloud.run_for(5 * kMinuteMs);
    EXPECT_EQ(rig.set().activity.rollout.state, RolloutState::stuck);
    cloud.bad_models.clear();
    cloud.run_for(5 * kMinuteMs);
    EXPECT_THAT(pooled_by_model(cloud), ElementsAre(Pair("v2", 8)));
    EXPECT_EQ(cloud.fewest_ready, 6);
    EXPECT_EQ(cloud.trouble(), "");
  }
}

TEST(Rollout, OneDryZoneDoesNotStopIt) {
  Rig rig(rolling(keeping(12)), 0, kThreeZones);
  FaultyCloud cloud(rig);
  cloud.settle();
  cloud.start_watching();
  cloud.dry_zones = {"1"};
  change_model(rig, "v2");
  cloud.settle();
  EXPECT_THAT(pooled_by_model(cloud), ElementsAre(Pair("v2", 12)));
  EXPECT_EQ(cloud.fewest_ready, 9);
  EXPECT_THAT(cloud.trouble(), StartsWith("zone 1 is failing"));
}

TEST(Rollout, AFurtherModelTakesOverAndARollbackGoesToTheLastCompleteOne) {
  Rig rig(rolling(keeping(8)), 0, kOneZone);
  FaultyCloud cloud(rig);
  cloud.settle();
  cloud.start_watching();
  change_model(rig, "v2");
  cloud.step();
  change_model(rig, "v3");
  cloud.step();
  EXPECT_THAT(pooled_by_model(cloud), ElementsAre(Pair("v1", 2), Pair("v2", 2), Pair("v3", 4)));
  EXPECT_EQ(refusal_of([&] { change_model(rig, "v4"); }), "TooManyModels");
  EXPECT_EQ(previous_model(rig.set()).model, "v1");
  change_model(rig, "v1");
  cloud.settle();
  EXPECT_THAT(pooled_by_model(cloud), ElementsAre(Pair("v1", 8)));
  EXPECT_EQ(cloud.fewest_ready, 6);
}

TEST(Rollout, EndsInAPoolThatClaimsKeepShort) {
  Rig rig(rolling(keeping(40), 1), 0, kOneZone);
  rig.settle();
  change_model(rig, "v2");
  std::vector<Leased> slow;
  for (int round = 0; round < 40; ++round) {
    for (int count = 0; count < 3; ++count) EXPECT_TRUE(rig.claim().instance.warm);
    for (const Leased& order : std::exchange(slow, rig.lease())) rig.fleet.report(order.id, {});
  }
  EXPECT_EQ(rig.set().activity.rollout.state, RolloutState::complete);
}

TEST(Rollout, KeepsToItsLimitInAMixedPoolWithADelay) {
  PoolSpec pool = mixed(rolling(keeping(20), 10), 20, 50, 30);
  pool.delay_ms = 20'000;
  Rig rig(pool, 0, kThreeZones);
  FaultyCloud cloud(rig);
  cloud.run_for(kMinuteMs);
  cloud.start_watching();
  change_model(rig, "v2");
  cloud.run_for(10 * kMinuteMs);
  EXPECT_EQ(cloud.fewest_ready, 18);
  EXPECT_THAT(pooled_by_model(cloud), ElementsAre(Pair("v2", 20)));
  EXPECT_THAT(pooled_by_power(rig), ElementsAre(4, 10, 6));
}

TEST(Rollout, StopsWhenANewMachineFailsItsProbe) {
  PoolSpec pool = rolling(keeping(8));
  pool.health.probe_on_claim = true;
  Rig rig(pool, 0, kOneZone);
  change_model(rig.settle(), "v2");
  rig.step();
  answer_probes(rig, [](const Machine&) { return true; });
  const std::string name = name_of(rig, rig.claim());
  const Order probe = rig.fleet.lease({.max = 0, .max_probes = 1}, {}).at(0);
  rig.fleet.report(probe.id(), {.ok = false});
  EXPECT_THAT(rig.fleet.trouble_of(rig.set()), AllOf(StartsWith("the rollout is stuck"), HasSubstr("probe")));
  EXPECT_TRUE(rig.set().has_old_model(Fleet::instance(rig.set(), name)));
}

TEST(Rollout, InAPoolWithProbesCountsOnlyTheNewMachinesThatHavePassedOne) {
  for (const HealthSpec& health : {HealthSpec{.probe_every_ms = kMinuteMs}, HealthSpec{.probe_on_claim = true}}) {
    for (PoolSpec pool : {keeping(4), keeping(4, Power::deallocated), mixed(keeping(4), 50, 50)}) {
      for (const ScaleSetSpec& spec : {kOneZone, kThreeZones}) {
        pool.health = health;
        pool.delay_ms = spec.zones.empty() ? 0 : 5000;
        Rig rig(rolling(pool), 0, spec);
        FaultyCloud cloud(rig);
        run_with_probes(cloud, kMinuteMs);
        cloud.start_watching();
        change_model(rig, "sick");
        run_with_probes(cloud, 10 * kMinuteMs);
        EXPECT_THAT(cloud.trouble(), AllOf(StartsWith("the rollout is stuck"), HasSubstr("probe")));
        EXPECT_THAT(pooled_by_model(cloud), ElementsAre(Pair("v1", 4)));
        EXPECT_LE(cloud.order_counts[Action::create], 8);
        change_model(rig, "v2");
        run_with_probes(cloud, kMinuteMs);
        EXPECT_EQ(rig.set().activity.rollout.state, RolloutState::complete);
        EXPECT_THAT(pooled_by_model(cloud), ElementsAre(Pair("v2", 4)));
        EXPECT_EQ(cloud.fewest_ready, 3);
      }
    }
  }
}

TEST(Rollout, IsNotProvedByAColdInstanceAndWaitsForNoProbeThatNobodyOffers) {
  PoolSpec pool = rolling(keeping(1));
  pool.health.probe_on_claim = true;
  Rig rig(pool, 0, kOneZone);
  change_model(rig.settle(), "v2");
  rig.claim();
  EXPECT_EQ(rig.settle().set().activity.rollout.state, RolloutState::rolling);
  rig.pass(kProbePatienceMs);
  EXPECT_EQ(rig.set().activity.rollout.state, RolloutState::complete);
}

TEST(Rollout, WaitsForRoomUnderTheLimitOnMachines) {
  Rig rig(rolling(keeping(4)), 0, kOneZone, {.machines = 6});
  FaultyCloud cloud(rig);
  change_model(rig.settle(), "v2");
  cloud.run_for(kMinuteMs);
  EXPECT_THAT(pooled_by_model(cloud), ElementsAre(Pair("v1", 2), Pair("v2", 2)));
  cloud.run_for(kRememberMs + kMinuteMs);
  EXPECT_THAT(pooled_by_model(cloud), ElementsAre(Pair("v2", 4)));
}

TEST(Rollout, OfTenThousandMachinesPassesADryZoneWhichThenCatchesUp) {
  Rig rig(mixed(rolling(keeping(kMaxPoolSize), 1), 20, 80), 0, kThreeZones);
  FaultyCloud cloud(rig);
  cloud.settle();
  cloud.start_watching();
  cloud.dry_zones = {"1"};
  change_model(rig, "v2");
  cloud.settle();
  EXPECT_EQ(cloud.fewest_ready, 9900);
  EXPECT_THAT(cloud.ready_by_zone(), ElementsAre(0, testing::Ge(4999), testing::Ge(4999)));
  EXPECT_EQ(rig.set().activity.rollout.state, RolloutState::complete);
  cloud.dry_zones.clear();
  cloud.start_watching();
  cloud.run_for(kMinuteMs);
  EXPECT_EQ(cloud.fewest_ready, kMaxPoolSize);
  EXPECT_THAT(cloud.ready_by_zone(), testing::Each(testing::Ge(3333)));
}

TEST(Rollout, TurnedOffReplacesTheRestAtOnce) {
  Rig rig(rolling(keeping(8)), 0, kOneZone);
  change_model(rig.settle(), "v2");
  rig.put_pool(keeping(8));
  EXPECT_EQ(rig.set().ready_count(), 0);
  EXPECT_EQ(rig.set().models.bytes(), 0);
}

TEST(Rollout, ThousandsOfThemLeaveNothingBehind) {
  Rig rig(rolling(keeping(2)), 0, kThreeZones);
  for (int count = 0; count < 2000; ++count) {
    change_model(rig.settle(), std::to_string(count % 10));
    rig.settle().pass(kRememberMs);
  }
  EXPECT_EQ(rig.fleet.fleet_state().machine_count(), 2);
  EXPECT_EQ(rig.fleet.fleet_state().document_bytes(), 2);
}

}  // namespace
}  // namespace sluice::pools
