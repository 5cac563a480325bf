// Probes, ages, the reasons for being degraded, events and waits, in the state machine.
#include "engine/pools/unanswered_probes.h"
#include "io/pools/journal_rows.h"
#include "io/pools/ledger.h"
#include "tests/pools/rig.h"

namespace sluice::pools {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

constexpr uint64_t kMinuteMs = 60'000;
const OrderResult kDead{.ok = false, .reason = "no answer"};

PoolSpec keeping(uint64_t count, const HealthSpec& health = {}, Power power = Power::running) {
  PoolSpec pool{.max_ready = count, .min_ready = count, .power = power};
  pool.health = health;
  return pool;
}

std::vector<Leased> probes(Rig& rig, uint64_t most = 1000) {
  std::vector<Leased> leased;
  for (const Order& order : rig.fleet.lease({.max = 0, .max_probes = most}, {}))
    leased.push_back({order.id(), order.action()});
  return leased;
}

std::string trouble(const Rig& rig) { return rig.fleet.trouble_of(rig.set()); }
const Machine& only_instance(const Rig& rig) { return *rig.set().instances.begin()->second; }

std::vector<std::string> kinds(const Fleet& fleet) {
  std::vector<std::string> names;
  for (const Event* event : fleet.fleet_state().events().of(fleet.scale_set(kSetId).serial))
    names.push_back(event->kind);
  return names;
}

TEST(PoolProbes, ReplaceADeadMachineInEveryStateAndLeaveTheRestReady) {
  for (const Power power : {Power::running, Power::deallocated, Power::hibernated}) {
    Rig rig(keeping(3, {.probe_every_ms = kMinuteMs}, power));
    rig.settle().pass(kMinuteMs - 1);
    EXPECT_THAT(probes(rig), IsEmpty());
    rig.pass(1);
    EXPECT_THAT(rig.lease(), IsEmpty()) << "a provisioner that does not know probes gets none";
    const std::vector<Leased> leased = probes(rig);
    ASSERT_THAT(leased, SizeIs(3));
    EXPECT_EQ(rig.set().ready_count(), 3);
    for (const Leased& order : leased) rig.fleet.report(order.id, order.id.machine == 2 ? kDead : OrderResult{});
    EXPECT_THAT(rig.step(), testing::UnorderedElementsAre(Action::remove, Action::create));
    rig.settle();
    EXPECT_EQ(rig.set().ready_count(), 3);
    EXPECT_THAT(rig.set().pooled_machines(), Each(testing::Pointee(Field(&Machine::power, power))));
    EXPECT_EQ(trouble(rig), "");
    EXPECT_THAT(kinds(rig.fleet), ElementsAre("dead"));
  }
}

TEST(PoolProbes, WaitForTheDelayAfterACreate) {
  PoolSpec pool = keeping(1, {.probe_every_ms = 1000});
  pool.delay_ms = 5000;
  Rig rig(pool);
  rig.settle().pass(4999);
  EXPECT_THAT(probes(rig), IsEmpty());
  rig.pass(1);
  EXPECT_THAT(probes(rig), SizeIs(1));
}

TEST(PoolProbes, AClaimMovesToTheNextReadyMachineAndThenToAColdOne) {
  Rig rig(keeping(2, {.probe_on_claim = true}), 0, {.zones = {"1", "2"}});
  const uint64_t name = rig.settle().claim({.key = "job"}).instance.name_serial;
  std::set<uint64_t> tried;
  for (int dead = 0; dead < 2; ++dead) {
    EXPECT_EQ(rig.set().state_of(only_instance(rig)), State::starting);
    EXPECT_TRUE(only_instance(rig).instance.warm);
    EXPECT_TRUE(tried.insert(only_instance(rig).serial).second);
    rig.fleet.report(probes(rig).at(0).id, kDead);
  }
  rig.settle();
  const Machine got = rig.claim({.key = "job"});
  EXPECT_EQ(rig.set().state_of(got), State::running);
  EXPECT_EQ(got.instance.name_serial, name);
  EXPECT_FALSE(tried.contains(got.serial));
  EXPECT_EQ(std::pair(rig.set().activity.warm, rig.set().activity.cold), std::pair(0UL, 1UL));
}

TEST(PoolProbes, AClaimThatNamesAZoneStaysInIt) {
  Rig rig(keeping(2, {.probe_on_claim = true}), 0, {.zones = {"1", "2"}});
  rig.settle().claim({.zone = "2"});
  rig.fleet.report(probes(rig).at(0).id, kDead);
  EXPECT_EQ(only_instance(rig).zone, "2");
  EXPECT_FALSE(only_instance(rig).instance.warm);
}

TEST(PoolProbes, AProbeThatAlwaysFailsDoesNotHoldAClaimForEver) {
  Rig rig(keeping(3, {.probe_on_claim = true}));
  rig.settle().claim();
  for (uint64_t tried = 0; tried < kMaxFailedProbes; ++tried) rig.fleet.report(probes(rig.settle()).at(0).id, kDead);
  EXPECT_EQ(rig.settle().set().state_of(only_instance(rig)), State::running);
}

TEST(PoolProbes, AStoppedMachineIsProbedAndThenStarted) {
  Rig rig(keeping(1, {.probe_on_claim = true}, Power::hibernated));
  rig.settle().claim();
  EXPECT_THAT(rig.step(), ElementsAre(Action::create));
  rig.fleet.report(probes(rig).at(0).id, {});
  EXPECT_THAT(rig.step(), Contains(Action::start));
  EXPECT_EQ(rig.set().state_of(only_instance(rig)), State::running);
}

TEST(PoolProbes, AClaimWaitsForAProbeThatIsUnderWay) {
  Rig rig(keeping(1, {.probe_every_ms = 1000}));
  rig.settle().pass(1000);
  const OrderId probe = probes(rig).at(0).id;
  EXPECT_EQ(rig.set().state_of(rig.claim()), State::starting);
  rig.fleet.report(probe, kDead);
  EXPECT_NE(only_instance(rig).serial, probe.machine);
}

TEST(PoolProbes, ThatNobodyOffersDegradeThePoolAndHoldNoClaimForLong) {
  Rig rig(keeping(2, {.probe_on_claim = true}));
  rig.settle().claim();
  rig.settle().pass(kProbePatienceMs);
  EXPECT_EQ(rig.set().state_of(only_instance(rig)), State::running);
  EXPECT_EQ(kind_of_trouble(trouble(rig)), "no_provisioner");
  EXPECT_THAT(trouble(rig), testing::Not(HasSubstr("--probes")));
  EXPECT_EQ(kind_of_trouble(trouble(rig.settle())), "no_probes");
  EXPECT_EQ(rig.set().state_of(rig.claim()), State::running);
  EXPECT_THAT(kinds(rig.fleet), Contains("unprobed"));
  EXPECT_THAT(probes(rig.settle()), IsEmpty());
  EXPECT_EQ(trouble(rig), "");
}

TEST(PoolProbes, AClaimWhoseProbeGetsNoResultGoesColdAndThePoolIsOverdue) {
  enum class Neglect : uint8_t { lets_it_lapse, renews_it, never_takes_it };
  for (const Neglect neglect : {Neglect::lets_it_lapse, Neglect::renews_it, Neglect::never_takes_it}) {
    for (const uint64_t overdue_ms : {uint64_t{0}, 2 * kMinuteMs, kDefaultOverdueMs}) {
      Rig rig(keeping(3, {.probe_on_claim = true, .overdue_ms = overdue_ms}));
      const uint64_t name = rig.settle().claim().instance.name_serial;
      const uint64_t limit_ms = overdue_ms == 2 * kMinuteMs ? overdue_ms : kLongestProbeWaitMs;
      OrderId held;
      for (uint64_t passed_ms = 0; passed_ms < limit_ms; passed_ms += 10'000) {
        for (const Leased& order : probes(rig, neglect == Neglect::never_takes_it ? 0 : 1)) held = order.id;
        if (neglect == Neglect::renews_it) rig.fleet.renew(held);
        ASSERT_EQ(rig.settle().set().state_of(only_instance(rig)), State::starting);
        ASSERT_EQ(trouble(rig), "");
        rig.pass(10'000);
      }
      EXPECT_EQ(rig.settle().set().state_of(only_instance(rig)), State::running);
      EXPECT_EQ(only_instance(rig).instance.name_serial, name);
      EXPECT_FALSE(only_instance(rig).instance.warm);
      EXPECT_EQ(rig.set().ready_count(), 3);
      EXPECT_EQ(trouble(rig).starts_with("orders are overdue: the probe of web-1"), overdue_ms != 0);
      rig.pass(kProbePatienceMs);
      EXPECT_EQ(kind_of_trouble(trouble(rig)), "no_provisioner");
      EXPECT_THAT(probes(rig), IsEmpty());
      rig.claim();
      rig.fleet.report(probes(rig).at(0).id, {});
      EXPECT_EQ(trouble(rig), "");
    }
  }
}

TEST(PoolProbes, PeriodicOnesThatKeepLapsingBecomeOverdue) {
  Rig rig(keeping(1, {.probe_every_ms = 1000, .overdue_ms = 5 * kMinuteMs}));
  rig.settle().pass(1000 + kMinuteMs);
  for (int minute = 1; minute < 5; ++minute) {
    ASSERT_THAT(probes(rig), SizeIs(1));
    EXPECT_EQ(trouble(rig), "");
    rig.pass(kLeaseMs);
  }
  const OrderId probe = probes(rig).at(0).id;
  EXPECT_THAT(trouble(rig), HasSubstr("overdue: the probe of web-1 has had no result for 300 s"));
  rig.fleet.report(probe, {});
  EXPECT_EQ(trouble(rig), "");
}

TEST(PoolProbes, AClaimCountsOnceAsWarmHoweverManyDeadMachinesItTries) {
  Rig rig(keeping(4, {.probe_on_claim = true}));
  rig.settle().claim();
  for (const OrderResult& result : {kDead, kDead, OrderResult{}}) rig.fleet.report(probes(rig).at(0).id, result);
  const Event& first = *rig.fleet.fleet_state().events().of(rig.set().serial).front();
  EXPECT_EQ(first.kind, "warm");
  EXPECT_EQ(first.count, 1);
}

TEST(PoolProbes, AColdClaimThatLaterMeetsADeadMachineCountsOnceAsCold) {
  Rig rig(keeping(0, {.probe_on_claim = true}), 0, {.zones = {"1", "2"}});
  rig.claim();
  const Leased create = rig.lease().at(0);
  rig.put_pool(keeping(1, {.probe_on_claim = true}));
  rig.settle().fleet.report(create.id, {.ok = false, .reason = "the zone has no capacity"});
  ASSERT_EQ(only_instance(rig).power, Power::running) << "it has moved to the pool's machine";
  rig.fleet.report(probes(rig).at(0).id, kDead);
  ASSERT_EQ(only_instance(rig).power, Power::absent);
  EXPECT_EQ(std::pair(rig.set().activity.warm, rig.set().activity.cold), std::pair(0UL, 1UL));
}

TEST(PoolHealth, ANewModelClearsTheFailuresOfTheOldOne) {
  Rig rig(keeping(2));
  const std::vector<Leased> creates = rig.lease();
  rig.fleet.report(creates.at(0).id, kDead);
  rig.put_pool(keeping(0));
  EXPECT_THAT(trouble(rig), HasSubstr("create of web-1 failed"));
  ScaleSetSpec mended = rig.set().spec;
  mended.model = R"({"image":"good"})";
  rig.fleet.put_scale_set(mended, std::nullopt);
  EXPECT_EQ(trouble(rig), "");
  rig.fleet.report(creates.at(1).id, kDead);
  EXPECT_EQ(trouble(rig.settle()), "");
}

TEST(PoolProbes, OneThatIsAbandonedHoldsUpNoOtherOrder) {
  Rig rig(keeping(2, {.probe_every_ms = 1000}));
  rig.settle().pass(1000);
  const std::vector<Leased> lost = probes(rig);
  rig.fleet.report_dead(rig.set(), "web-1");
  EXPECT_THAT(rig.step(), Contains(Action::remove));
  rig.put_pool(keeping(2, {.probe_every_ms = 1000}, Power::deallocated));
  rig.pass(kLeaseMs);
  EXPECT_THAT(rig.step(), ElementsAre(Action::deallocate, Action::deallocate));
  for (const Leased& order : lost) EXPECT_FALSE(rig.fleet.report(order.id, kDead));
  EXPECT_EQ(rig.set().ready_count(), 2);
}

TEST(PoolProbes, NeitherStarveOtherOrdersNorEachOther) {
  Rig rig(keeping(20, {.probe_every_ms = 1000}));
  rig.settle().put_pool(keeping(1000, {.probe_every_ms = 1000}));
  std::set<uint64_t> probed;
  for (int round = 0; round < 20; ++round) {
    rig.pass(1000);
    const std::vector<Order> orders = rig.fleet.lease({.max = 1, .max_probes = 1}, {});
    ASSERT_THAT(orders, SizeIs(2));
    EXPECT_EQ(orders[0].action(), Action::create);
    probed.insert(orders[1].id().machine);
    rig.fleet.report(orders[1].id(), {});
  }
  EXPECT_THAT(probed, SizeIs(20));
}

TEST(PoolProbes, CanBeTurnedOnAndOff) {
  Rig rig(keeping(3));
  rig.settle().pass(kMinuteMs);
  rig.put_pool(keeping(3, {.probe_every_ms = 1000}));
  rig.fleet.report(probes(rig, 1).at(0).id, {});
  rig.put_pool(keeping(3));
  EXPECT_THAT(probes(rig), IsEmpty());
  EXPECT_EQ(rig.fleet.next_due_ms(), UINT64_MAX);
}

TEST(PoolAges, MachinesOfOneAgeAreReplacedAtDifferentTimesAndThePoolStaysNearlyFull) {
  for (const uint64_t size : {1, 2, 50}) {
    Rig rig(keeping(size, {.max_age_ms = 100 * kMinuteMs}));
    rig.settle();
    std::set<uint64_t> minutes;
    for (uint64_t minute = 1; minute <= 1000; ++minute) {
      rig.pass(kMinuteMs);
      ASSERT_GE(rig.set().ready_count(), size == 50 ? 45 : 1);
      if (!rig.step().empty() && minute <= 100) minutes.insert(minute);
      ASSERT_EQ(rig.settle().set().pooled_count(), size);
      for (const Machine* machine : rig.set().pooled_machines()) {
        ASSERT_LT(rig.fleet.fleet_state().now_ms() - machine->health.created_ms, 100 * kMinuteMs);
      }
    }
    ASSERT_GE(minutes.size(), std::min<uint64_t>(size, 18));
    EXPECT_GE(*minutes.begin(), 80);
  }
}

TEST(PoolAges, OldMachinesStayWhileNewOnesCannotBeMadeAndInstancesNeverAge) {
  Rig rig(keeping(20, {.max_age_ms = kMinuteMs}));
  const uint64_t claimed = rig.settle().claim().serial;
  rig.settle();
  for (int round = 0; round < 20; ++round) {
    rig.pass(kMinuteMs);
    for (const Leased& order : rig.lease()) rig.fleet.report(order.id, {.ok = order.action != Action::create});
    EXPECT_EQ(rig.set().ready_count(), 18);
  }
  EXPECT_EQ(only_instance(rig).serial, claimed);
}

TEST(PoolHealth, OrdersThatWaitWithNobodyPollingDegradeThePool) {
  Rig rig(keeping(1));
  rig.settle().pass(kRememberMs);
  EXPECT_EQ(trouble(rig), "") << "no order waits";
  rig.claim();
  rig.pass(kPatienceMs - 1);
  EXPECT_EQ(trouble(rig), "");
  rig.pass(1);
  EXPECT_EQ(kind_of_trouble(trouble(rig)), "no_provisioner");
  rig.fleet.review_health();
  rig.settle();
  EXPECT_THAT(kinds(rig.fleet), ElementsAre("warm", "exhausted", "degraded", "recovered"));
}

TEST(PoolHealth, ABusyProvisionerIsAliveButItsOrderBecomesOverdue) {
  Rig rig(keeping(2));
  const OrderId id = rig.fleet.lease({.holder_name = "builder"}, {}).at(0).id();
  for (uint64_t passed_ms = 0; passed_ms < kDefaultOverdueMs; passed_ms += 30'000) {
    EXPECT_EQ(trouble(rig), "");
    rig.pass(30'000);
    rig.fleet.renew(id);
  }
  EXPECT_THAT(trouble(rig),
              HasSubstr("overdue: the create of web-1 has had no result for 900 s or more, and was last with builder"));
  rig.fleet.report(id, {});
  EXPECT_THAT(trouble(rig), HasSubstr("no provisioner has taken the create of web-2"));
  EXPECT_EQ(trouble(rig.settle()), "");
}

TEST(PoolHealth, OrdersThatThePollingProvisionerNeverTakesBecomeOverdue) {
  Rig rig(keeping(1));
  rig.settle().put_pool(keeping(0));
  rig.pass(kDefaultOverdueMs);
  EXPECT_THAT(rig.fleet.lease({.max_deletes = 0}, {}), IsEmpty());
  EXPECT_THAT(trouble(rig), HasSubstr("no provisioner has taken the delete of web-1"));
}

TEST(PoolHealth, AThrottleThatHoldsOrdersForLongDegradesThePool) {
  Rig rig(keeping(2));
  rig.throttle = [](std::span<const Check>, std::span<Answer> answers) {
    for (Answer& answer : answers) answer = {.verdict = Verdict::throttled};
  };
  for (uint64_t passed_ms = 0; passed_ms <= kPatienceMs; passed_ms += 10'000) {
    EXPECT_EQ(trouble(rig), "");
    EXPECT_THAT(rig.lease(), IsEmpty());
    rig.pass(10'000);
  }
  EXPECT_EQ(kind_of_trouble(trouble(rig)), "throttled");
  EXPECT_THAT(trouble(rig), HasSubstr("policy PutVM"));
  rig.throttle = {};
  EXPECT_EQ(trouble(rig.settle()), "");
}

TEST(PoolHealth, ARestartRaisesNoAlarmAndRecordsNoRecovery) {
  Rig rig(keeping(1));
  rig.pass(kPatienceMs);
  rig.fleet.review_health();
  Fleet restarted({}, rig.fleet.take_changes());
  for (uint64_t passed_ms = 0; passed_ms < 3 * kPatienceMs; passed_ms += 1000) {
    restarted.advance(kRememberMs + passed_ms);
    restarted.review_health();
    EXPECT_EQ(restarted.trouble_of(restarted.scale_set(kSetId)).empty(), passed_ms < kPatienceMs);
  }
  EXPECT_THAT(kinds(restarted), ElementsAre("degraded"));
}

TEST(PoolEvents, ThousandsOfClaimsPushOutNothingElseAndTheHistoryIsSaved) {
  Rig rig(keeping(1));
  rig.settle().fleet.report_dead(rig.set(), "web-1");
  const TemporaryFolder folder;
  Ledger ledger(folder.ledger());
  journal::Rows rows;
  for (int claim = 1; claim <= 3000; ++claim) {
    rig.fleet.delete_instance(rig.set(), std::to_string(rig.settle().claim().instance.id));
    rig.settle().pass(20'000);
    if (claim % 500 != 0) continue;
    const Records changes = rig.fleet.take_changes();
    ledger.write(changes);
    for (const journal::Change& row : rows_of(changes))
      row.after.empty() ? void(rows.erase(row.key)) : void(rows[row.key] = row.after);
  }
  const std::vector<std::string> kept = kinds(rig.fleet);
  EXPECT_THAT(kept, SizeIs(1 + 2 * EventLog::kMaxOfOneKind));
  EXPECT_EQ(kept.front(), "dead");
  EXPECT_EQ(ledger.read().events.back().count, 3);
  EXPECT_EQ(ledger.read().events, records_in(rows).events);
  EXPECT_EQ(kinds(Fleet({}, ledger.read())), kept);

  rig.fleet.delete_scale_set(rig.set());
  rig.settle().pass(kRememberMs);
  ledger.write(rig.fleet.take_changes());
  EXPECT_THAT(ledger.read().events, IsEmpty());
}

TEST(PoolEvents, AreBoundedOverAllPools) {
  EventLog log({}, false);
  for (uint64_t scale_set = 1; scale_set <= EventLog::kMaxEvents + 1; ++scale_set)
    log.add({.scale_set = scale_set}, false);
  EXPECT_THAT(log.of(1), IsEmpty());
  EXPECT_THAT(log.of(2), SizeIs(1));
}

TEST(PoolWaits, CountEachInstanceOnceFromItsClaimUntilItRuns) {
  Rig rig(keeping(1));
  rig.settle().claim();
  rig.claim();
  rig.pass(45'000);
  rig.settle().fleet.protect(rig.set(), only_instance(rig), false);
  EXPECT_THAT(rig.set().activity.waits.counts, ElementsAre(1, 0, 0, 0, 0, 0, 0, 1));
  EXPECT_EQ(rig.set().activity.waits.total_ms, 45'000);
}

}  // namespace
}  // namespace sluice::pools
