// Which machines a pool holds: in which zones, of which model, in which states, and which come back to it.
#include "engine/pools/mixed_states.h"
#include "engine/pools/rollouts.h"
#include "tests/pools/faulty_cloud.h"

namespace sluice::pools {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::SizeIs;
using testing::StartsWith;
using testing::UnorderedElementsAre;

constexpr uint64_t kMinuteMs = 60'000;
const ScaleSetSpec kOneZone{.hibernation = true, .model = "v1"};
const ScaleSetSpec kThreeZones{.zones = {"1", "2", "3"}, .hibernation = true, .model = "v1"};

PoolSpec keeping(uint64_t count, Power power = Power::running) {
  return {.max_ready = count, .min_ready = count, .power = power};
}

PoolSpec rolling(PoolSpec pool, uint64_t percent = 25) {
  pool.max_unavailable = percent;
  pool.max_unavailable_is_percent = true;
  return pool;
}

PoolSpec mixed(PoolSpec pool, uint64_t running, uint64_t deallocated, uint64_t hibernated = 0) {
  pool.state_percents = {running, deallocated, hibernated};
  return pool;
}

PoolSpec reusing(PoolSpec pool) {
  pool.reuse_on_scale_in = true;
  return pool;
}

void change_model(Rig& rig, const std::string& model) {
  ScaleSetSpec spec = rig.set().spec;
  spec.model = model;
  rig.fleet.put_scale_set(spec, std::nullopt);
}

// Returns how many probes there were.
size_t answer_probes(Rig& rig, const std::function<bool(const Machine&)>& passes) {
  const std::vector<Order> probes = rig.fleet.lease({.max = 0, .max_probes = 1000}, {});
  for (const Order& probe : probes) rig.fleet.report(probe.id(), {.ok = passes(*probe.machine)});
  return probes.size();
}

// Machines of the model "sick" fail their probes.
void run_with_probes(FaultyCloud& cloud, uint64_t duration_ms) {
  for (uint64_t passed_ms = 0; passed_ms < duration_ms; passed_ms += 1000) {
    cloud.rig.pass(1000);
    cloud.settle();
    answer_probes(cloud.rig, [&](const Machine& machine) { return cloud.model_of(machine) != "sick"; });
  }
}

std::map<std::string, uint64_t> pooled_by_model(const FaultyCloud& cloud) {
  std::map<std::string, uint64_t> counts;
  for (const Machine* machine : cloud.rig.set().pooled_machines()) ++counts[cloud.model_of(*machine)];
  return counts;
}

std::array<uint64_t, 3> pooled_by_power(const Rig& rig) {
  std::array<uint64_t, 3> counts = {};
  for (const Machine* machine : rig.set().pooled_machines()) ++counts.at(static_cast<size_t>(machine->power));
  return counts;
}

std::string name_of(const Rig& rig, const Machine& machine) {
  return rig.set().machine_name(machine.instance.name_serial);
}

bool release(Rig& rig, const Machine& machine) { return rig.fleet.release_instance(rig.set(), name_of(rig, machine)); }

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
