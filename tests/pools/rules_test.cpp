// Size, states, scaling, failure, orders and cost.
#include "sluice/limiter.h"
#include "tests/pools/rig.h"

namespace sluice::pools {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using testing::UnorderedElementsAre;

const ScaleSetSpec kThreeZones{.zones = {"1", "2", "3"}};
const OrderResult kFailure{.ok = false, .reason = "missing permission"};

auto does(Action action) { return Field(&Leased::action, action); }

std::vector<uint64_t> pooled_by_zone(const ScaleSet& set) {
  std::vector<uint64_t> counts(set.zones.size());
  for (size_t at = 0; at < counts.size(); ++at) counts[at] = set.zones[at].pooled.size();
  return counts;
}

TEST(PoolSize, IsTheMaximumLessTheInstancesAndAtLeastTheMinimum) {
  for (const auto [instances, min, target] : {std::array<uint64_t, 3>{10, 0, 10}, {5, 0, 15}, {25, 0, 0}, {25, 5, 5}}) {
    Rig rig({.max_ready = 20, .min_ready = min}, instances);
    EXPECT_EQ(rig.set().target(), target) << "instances that are still being created count";
    EXPECT_EQ(rig.settle().set().ready_count(), target);
  }
}

TEST(PoolSize, FollowsClaimsAndDeletes) {
  Rig rig({.max_ready = 3});
  const Machine claimed = rig.settle().claim();
  EXPECT_EQ(rig.set().target(), 2);
  EXPECT_THAT(rig.step(), IsEmpty());
  rig.fleet.delete_instance(rig.set(), rig.set().machine_name(claimed.serial));
  EXPECT_THAT(rig.step(), UnorderedElementsAre(Action::remove, Action::create))
      << "an instance never returns to the pool";
  EXPECT_EQ(rig.set().ready_count(), 3);
}

TEST(PoolSize, TrimsTheLeastReadyFirst) {
  Rig rig({.max_ready = 3});
  const std::vector<Leased> orders = rig.lease(2);
  rig.fleet.report(orders[1].id, {});
  rig.put_pool({.max_ready = 2});
  EXPECT_THAT(rig.lease(), IsEmpty()) << "the order that was not yet leased is withdrawn";
  rig.put_pool({.max_ready = 1});
  EXPECT_THAT(rig.set().pooled_machines(), ElementsAre(Field(&Machine::serial, orders[1].id.machine)));
}

TEST(PoolSize, ASilentProvisionerGetsNoMoreThanTheTarget) {
  Rig rig({.max_ready = 4});
  std::set<OrderId> offered;
  for (int round = 0; round < 10; ++round, rig.pass(kLeaseMs)) {
    for (const Leased& order : rig.lease()) offered.insert(order.id);
  }
  EXPECT_THAT(offered, SizeIs(4));
  EXPECT_EQ(rig.set().pooled_count(), 4);
}

TEST(PoolSize, DeletesThatHangHoldUpNoReplacement) {
  Rig rig({.max_ready = 2});
  for (const Machine* machine : rig.settle().set().pooled_machines()) {
    rig.fleet.report_dead(rig.set(), rig.set().machine_name(machine->serial));
  }
  EXPECT_THAT(rig.lease(), UnorderedElementsAre(does(Action::remove), does(Action::remove), does(Action::create),
                                                does(Action::create)));
}

TEST(PoolStates, AMachineIsReadyOnlyAfterItsDelayAndItsLastOrder) {
  for (const auto& [power, stop] :
       {std::pair(Power::deallocated, Action::deallocate), {Power::hibernated, Action::hibernate}}) {
    Rig rig({.max_ready = 1, .delay_ms = 30'000, .power = power});
    EXPECT_THAT(rig.step(), ElementsAre(Action::create));
    rig.pass(29'999);
    EXPECT_THAT(rig.step(), IsEmpty());
    rig.pass(1);
    EXPECT_EQ(rig.set().ready_count(), 0);
    EXPECT_THAT(rig.step(), ElementsAre(stop));
    const Machine claimed = rig.claim();
    EXPECT_TRUE(claimed.instance.warm);
    EXPECT_EQ(rig.set().state_of(claimed), State::starting);
    EXPECT_THAT(rig.step(), ElementsAre(Action::start));
  }
}

TEST(PoolStates, AMachineThatRunsButIsNotReadyIsNeitherHandedOutNorAnInstance) {
  for (const PoolSpec& pool :
       {PoolSpec{.max_ready = 1, .power = Power::deallocated}, {.max_ready = 1, .delay_ms = 1}}) {
    Rig rig(pool);
    EXPECT_THAT(rig.step(), ElementsAre(Action::create));
    EXPECT_THAT(rig.set().instances, IsEmpty());
    EXPECT_FALSE(rig.claim().instance.warm);
  }
}

TEST(PoolStates, MachinesFollowANewStateByWayOfRunning) {
  Rig rig({.max_ready = 1, .power = Power::deallocated});
  rig.settle().put_pool({.max_ready = 1, .power = Power::hibernated});
  EXPECT_EQ(rig.set().ready_count(), 0);
  EXPECT_THAT(rig.step(), ElementsAre(Action::start));
  EXPECT_THAT(rig.step(), ElementsAre(Action::hibernate));
  EXPECT_EQ(rig.set().ready_count(), 1);
}

TEST(PoolStates, AnOlderModelIsReplacedAndNotHandedOut) {
  Rig rig({.max_ready = 1, .min_ready = 1});
  rig.settle().fleet.put_scale_set({.id = kSetId, .model = "v2"}, std::nullopt);
  EXPECT_FALSE(rig.claim().instance.warm);
  EXPECT_THAT(rig.step(), UnorderedElementsAre(Action::create, Action::create, Action::remove));
}

TEST(ScaleOut, TwoReadyMachinesServeThreeClaimsOldestFirst) {
  Rig rig({.max_ready = 2});
  rig.settle();
  for (const uint64_t serial : {1, 2, 3}) {
    const Machine claimed = rig.claim();
    EXPECT_EQ(claimed.serial, serial);
    EXPECT_EQ(claimed.instance.warm, serial < 3);
  }
}

TEST(ScaleOut, ThirtyClaimsOverThreeZonesAreAllWarmAndTrimNothing) {
  Rig rig({.max_ready = 30}, 0, kThreeZones);
  EXPECT_THAT(pooled_by_zone(rig.settle().set()), ElementsAre(10, 10, 10));
  for (int count = 0; count < 30; ++count) {
    EXPECT_TRUE(rig.claim().instance.warm);
    EXPECT_THAT(rig.step(), IsEmpty());
  }
  EXPECT_THAT(rig.set().zones, Each(Field(&Zone::instance_count, 10)));
}

TEST(ScaleOut, TheRemainderWaitsInTheEmptiestZone) {
  Rig rig({.max_ready = 4, .min_ready = 4}, 0, kThreeZones);
  EXPECT_EQ(rig.claim({.zone = "1"}).zone, "1");
  EXPECT_EQ(rig.claim({.zone = "3"}).zone, "3");
  EXPECT_THAT(pooled_by_zone(rig.set()), ElementsAre(1, 2, 1));
  EXPECT_EQ(rig.claim().zone, "2");
  EXPECT_EQ(refusal_of([&] { rig.claim({.zone = "4"}); }), "InvalidZone");
}

TEST(ScaleOut, ATieGoesToAZoneWithAReadyMachine) {
  Rig rig({.max_ready = 3}, 0, kThreeZones);
  const uint64_t ready = rig.lease().back().id.machine;
  rig.fleet.report({ready, 1}, {});
  EXPECT_EQ(rig.claim().serial, ready);
}

TEST(ScaleOut, AFailedStartIsReplacedColdUnderTheSameName) {
  Rig rig({.max_ready = 1, .power = Power::deallocated});
  const Machine first = rig.settle().claim({.key = "job"});
  rig.fleet.report(rig.lease().at(0).id, kFailure);
  EXPECT_THAT(rig.step(), ElementsAre(Action::create, Action::remove));
  const Machine second = rig.claim({.key = "job"});
  EXPECT_NE(second.serial, first.serial);
  EXPECT_EQ(second.instance.name_serial, first.instance.name_serial);
  EXPECT_FALSE(second.instance.warm);
  EXPECT_EQ(std::pair(rig.set().activity.warm, rig.set().activity.cold), std::pair(0UL, 1UL));
}

TEST(ScaleOut, AClaimEndsWithItsLifetimeAndItsKeyThenClaimsNoOther) {
  Rig rig({.max_ready = 1});
  const Claim wish{.lifetime_ms = 5000, .key = "job"};
  const uint64_t serial = rig.settle().claim(wish).serial;
  rig.pass(4999);
  EXPECT_EQ(rig.claim(wish).serial, serial);
  rig.pass(1);
  EXPECT_THAT(rig.step(), UnorderedElementsAre(Action::remove, Action::create));
  EXPECT_EQ(refusal_of([&] { rig.claim(wish); }), "ClaimEnded");
}

std::vector<uint64_t> first_six_deleted(ScaleInRule rule) {
  Records records{.counters = {1, 1, 11}};
  records.definitions.push_back({.serial = 1, .spec = {.id = kSetId, .zones = kThreeZones.zones, .scale_in = rule}});
  const std::map<std::string, std::vector<uint64_t>> zones{
      {"1", {3, 4, 5, 10}}, {"2", {2, 6, 9, 11}}, {"3", {1, 7, 8}}};
  for (const auto& [zone, serials] : zones) {
    for (const uint64_t serial : serials) {
      records.machines.push_back({.serial = serial,
                                  .scale_set = 1,
                                  .zone = zone,
                                  .role = Role::instance,
                                  .power = Power::running,
                                  .instance = {.id = serial, .name_serial = serial},
                                  .order_count = 1});
    }
  }
  Fleet fleet({}, records);
  std::vector<uint64_t> deleted;
  for (uint64_t capacity = 10; capacity >= 5; --capacity) {
    fleet.scale(fleet.scale_set(kSetId), capacity);
    deleted.push_back(fleet.lease({}, {}).at(0).machine->serial);
  }
  return deleted;
}

TEST(ScaleIn, PicksAmongTheFullestZonesByThePolicy) {
  EXPECT_THAT(first_six_deleted(ScaleInRule::oldest), ElementsAre(2, 3, 1, 4, 6, 5));
  EXPECT_THAT(first_six_deleted(ScaleInRule::newest), ElementsAre(11, 10, 9, 8, 5, 7));
}

TEST(ScaleIn, TheHighestIdNeedNotBeTheNewestMachine) {
  for (const auto& [rule, kept_id] : {std::pair(ScaleInRule::highest_id, 1UL), {ScaleInRule::newest, 2UL}}) {
    Rig rig({.max_ready = 1, .min_ready = 1}, 0, {.scale_in = rule});
    rig.scale(1);  // cold, and newer than the pooled machine
    rig.settle().scale(2);
    rig.scale(1);
    EXPECT_EQ(rig.set().instances.begin()->second->instance.id, kept_id);
  }
}

TEST(ScaleIn, SparesClaimedInstances) {
  Rig rig({.max_ready = 5}, 2);
  const uint64_t claimed = rig.settle().claim().serial;
  rig.scale(1);
  EXPECT_EQ(rig.set().instances.begin()->first, claimed);
  EXPECT_EQ(rig.settle().set().ready_count(), 4);
  EXPECT_EQ(refusal_of([&] { rig.scale(0); }), "CapacityBelowClaims");
}

TEST(PoolFailure, DegradesThePoolAndPausesCreationForThirtySeconds) {
  Rig rig({.max_ready = 2, .min_ready = 2});
  const std::vector<Leased> orders = rig.lease();
  rig.fleet.report(orders[0].id, {});
  rig.fleet.report(orders[1].id, kFailure);
  EXPECT_TRUE(rig.claim().instance.warm);
  EXPECT_THAT(rig.step(), ElementsAre(Action::remove));
  rig.pass(29'999);
  EXPECT_THAT(rig.step(), IsEmpty());
  EXPECT_FALSE(rig.set().healthy());
  EXPECT_THAT(rig.set().activity.failure, HasSubstr("missing permission"));
  rig.pass(1);
  EXPECT_THAT(rig.step(), ElementsAre(Action::create, Action::create));
  EXPECT_TRUE(rig.set().healthy());
}

TEST(PoolFailure, AColdCreateAndADeleteAreRetriedAfterThirtySeconds) {
  Rig rig({}, 1);
  for (const Action action : {Action::create, Action::remove}) {
    const Leased order = rig.lease().at(0);
    rig.fleet.report(order.id, kFailure);
    rig.pass(29'999);
    EXPECT_THAT(rig.step(), IsEmpty());
    rig.pass(1);
    EXPECT_THAT(rig.step(), ElementsAre(action));
    EXPECT_EQ(rig.fleet.fleet_state().machine(order.id.machine)->order_count, order.id.number + 1);
    rig.scale(0);
  }
}

TEST(PoolDeletion, APoolLeavesTheInstancesAndAScaleSetLeavesNothing) {
  Rig rig({.max_ready = 3}, 1);
  rig.settle().fleet.delete_pool(rig.set());
  EXPECT_THAT(rig.step(), ElementsAre(Action::remove, Action::remove));
  EXPECT_THAT(rig.set().instances, SizeIs(1));
  rig.put_pool({.max_ready = 3});
  rig.settle().fleet.delete_scale_set(rig.set());
  EXPECT_THAT(rig.step(), ElementsAre(Action::remove, Action::remove, Action::remove));
  rig.pass(kRememberMs);
  EXPECT_THAT(rig.fleet.fleet_state().scale_sets(), IsEmpty());
}

TEST(PoolOrders, AreLeasedToOneProvisionerForSixtySeconds) {
  Rig rig({.max_ready = 2});
  const OrderId first = rig.lease(1).at(0).id;
  const OrderId second = rig.lease().at(0).id;
  EXPECT_NE(first.machine, second.machine);
  rig.pass(59'999);
  EXPECT_THAT(rig.lease(), IsEmpty());
  rig.fleet.renew(second);
  rig.pass(1);
  EXPECT_THAT(rig.lease(), ElementsAre(Field(&Leased::id, first)));
  rig.pass(59'999);
  EXPECT_THAT(rig.lease(), ElementsAre(Field(&Leased::id, second)));
}

TEST(PoolOrders, TheFirstResultWins) {
  Rig rig({.max_ready = 1});
  const OrderId id = rig.lease().at(0).id;
  EXPECT_TRUE(rig.fleet.report(id, {.details = "1"}));
  EXPECT_FALSE(rig.fleet.report(id, kFailure));
  EXPECT_FALSE(rig.fleet.report(id, {.details = "2"}));
  EXPECT_EQ(refusal_of([&] { rig.fleet.renew(id); }), "OrderClosed");
  EXPECT_EQ(rig.claim().details, "1");
}

TEST(PoolOrders, ACreateThatIsNoLongerWantedOrdersADelete) {
  Rig rig({.max_ready = 1});
  const OrderId id = rig.lease().at(0).id;
  rig.fleet.delete_pool(rig.set());
  rig.fleet.report(id, {});
  EXPECT_THAT(rig.step(), ElementsAre(Action::remove));
  rig.fleet.report(id, {});  // from a second provisioner, which made it again
  const Leased deleting = rig.lease().at(0);
  rig.fleet.report(id, {});  // and from a third, while that delete runs
  rig.fleet.report(deleting.id, {});
  EXPECT_THAT(rig.step(), ElementsAre(Action::remove));
  EXPECT_THAT(rig.step(), IsEmpty());
}

// Leaves a machine that is ready and deallocated, and returns the order to deallocate it, which was leased twice.
OrderId deallocate_twice(Rig& rig) {
  rig.step();
  const OrderId stalled = rig.lease().at(0).id;
  rig.pass(kLeaseMs);
  EXPECT_THAT(rig.step(), ElementsAre(Action::deallocate));
  return stalled;
}

TEST(PoolOrders, AStopThatComesAfterTheStartOrdersAnotherStart) {
  for (const OrderResult& late : {OrderResult{}, OrderResult{.ok = false, .interrupted = true}}) {
    Rig rig({.max_ready = 1, .power = Power::deallocated});
    const OrderId stalled = deallocate_twice(rig);
    const Machine& machine = rig.fleet.claim(rig.set(), {});
    EXPECT_THAT(rig.step(), ElementsAre(Action::start));
    EXPECT_FALSE(rig.fleet.report(stalled, late));
    EXPECT_EQ(rig.set().state_of(machine), State::starting);
    EXPECT_THAT(rig.step(), ElementsAre(Action::start));
    EXPECT_EQ(rig.set().state_of(machine), State::running);
  }
}

TEST(PoolOrders, ALateResultThatCanHaveUndoneNothingOrdersNothing) {
  Rig rig({.max_ready = 1, .power = Power::deallocated});
  const OrderId stalled = deallocate_twice(rig);
  rig.fleet.report(stalled, {});
  EXPECT_THAT(rig.step(), IsEmpty()) << "no later order was given";
  rig.claim();
  const OrderId start = rig.lease().at(0).id;
  rig.fleet.report(start, {});
  rig.fleet.report(start, {});
  rig.fleet.report(stalled, kFailure);
  EXPECT_THAT(rig.step(), IsEmpty());
}

TEST(PoolOrders, AnInterruptedOrderStaysOpen) {
  Rig rig({.max_ready = 1});
  const OrderId id = rig.lease().at(0).id;
  EXPECT_FALSE(rig.fleet.report(id, {.ok = false, .interrupted = true}));
  EXPECT_EQ(rig.fleet.trouble_of(rig.set()), "");
  rig.pass(kLeaseMs);
  EXPECT_THAT(rig.lease(), ElementsAre(Field(&Leased::id, id)));
}

TEST(PoolOrders, ACheckThatNoRefillWillAdmitDegradesThePoolUntilOneIsAnswered) {
  Rig rig({.max_ready = 1});
  const auto trouble_after = [&](Verdict verdict) {
    rig.throttle = [verdict](std::span<const Check>, std::span<Answer> answers) {
      for (Answer& answer : answers) answer = {.verdict = verdict};
    };
    rig.pass(kRememberMs);
    EXPECT_THAT(rig.lease(), IsEmpty());
    return rig.fleet.trouble_of(rig.set());
  };
  EXPECT_THAT(trouble_after(Verdict::overloaded), HasSubstr("policy PutVM are answered overloaded"));
  EXPECT_THAT(trouble_after(Verdict::too_costly), HasSubstr("capacity is too small"));
  EXPECT_EQ(trouble_after(Verdict::throttled), "");
}

TEST(PoolOrders, PayOnceInTheScaleSetsLocationWithScaleOutsFirst) {
  Rig rig({.max_ready = 1, .min_ready = 1, .power = Power::deallocated}, 0, {.location = "westus"});
  std::vector<std::string> paid;
  rig.throttle = [&](std::span<const Check> checks, std::span<Answer>) {
    for (const Check& check : checks) {
      EXPECT_EQ(check.region, "westus");
      EXPECT_EQ(check.subscription, "sub");
      paid.push_back(std::string(check.policy) + " leaving " + std::to_string(check.reserve_percent));
    }
  };
  rig.settle().claim();
  rig.claim();
  EXPECT_THAT(rig.lease(), SizeIs(3));
  rig.pass(kLeaseMs);
  EXPECT_THAT(rig.lease(), SizeIs(3));
  EXPECT_THAT(paid, ElementsAre("PutVM leaving 20", "DeleteVM leaving 20", "UpdateVM leaving 0", "PutVM leaving 0",
                                "PutVM leaving 20"));
}

Throttle paying(Limiter& limiter, const Rig& rig) {
  return [&](std::span<const Check> checks, std::span<Answer> answers) {
    limiter.decide(checks, answers, rig.fleet.fleet_state().now_ms() * 1'000'000);
  };
}

TEST(PoolOrders, APoolOfTwoThousandLeavesAFifthOfTheBucketToCallers) {
  Rig rig({.max_ready = 2000}, 0, {.location = "westus"});
  Limiter limiter({azure_policies()}, 10'000);
  rig.throttle = paying(limiter, rig);
  EXPECT_THAT(rig.step(), SizeIs(1200));
  EXPECT_THAT(rig.step(), IsEmpty());
  const Answer callers = limiter.decide({"PutVM", "sub", "group/mine", "westus"}, 1'000'000);
  EXPECT_TRUE(callers.admitted());
  EXPECT_EQ(callers.subscription.remaining, 299);
  rig.pass(60'000);
  EXPECT_THAT(rig.step(), SizeIs(499));
  rig.pass(60'000);
  EXPECT_THAT(rig.step(), SizeIs(301));
  EXPECT_EQ(rig.set().ready_count(), 2000);
}

TEST(PoolOrders, AScaleOutMaySpendTheLastFifth) {
  Rig rig({}, 2000);
  Limiter limiter({azure_policies()}, 10'000);
  rig.throttle = paying(limiter, rig);
  EXPECT_THAT(rig.step(), SizeIs(1500));
}

TEST(PoolOrders, GoUnpacedWithoutThePolicyOrOnRequest) {
  for (const bool pace_orders : {true, false}) {
    Rig rig({.max_ready = 2000}, 0, {.pace_orders = pace_orders});
    Limiter limiter(pace_orders ? PolicySet{} : PolicySet{azure_policies()}, 10'000);
    rig.throttle = paying(limiter, rig);
    EXPECT_THAT(rig.step(), SizeIs(2000));
  }
}

TEST(PoolCost, OnlyARunningMachinePaysForCompute) {
  const Prices prices{.compute = 100, .storage = 10, .network = 1};
  Rig rig({.max_ready = 2});
  rig.fleet.set_prices(prices);
  double total = 0;
  for (const auto& [power, hourly] :
       {std::pair(Power::running, 222), {Power::deallocated, 22}, {Power::hibernated, 22}}) {
    rig.put_pool({.max_ready = 2, .power = power});
    rig.settle().pass(1'800'000);
    EXPECT_DOUBLE_EQ(rig.set().cost_per_hour(prices), hourly);
    EXPECT_DOUBLE_EQ(rig.set().usage_at(rig.fleet.fleet_state().now_ms(), prices).cost, total += hourly / 2.0);
  }
  rig.claim();
  EXPECT_DOUBLE_EQ(rig.set().cost_per_hour(prices), 11) << "an instance is not the pool's cost";
}

}  // namespace
}  // namespace sluice::pools
