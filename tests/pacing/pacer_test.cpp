#include <gtest/gtest.h>

#include "tests/pacing/simulation.h"
#include "tests/support/seeds.h"

namespace sluice::test {
namespace {

using pacing::CallId;
using pacing::Decision;
using pacing::Reading;
using World = PacingSimulation;

const Policy kLists{.name = "p", .subscription = Limit{300, 900}};

std::vector<CallId> call_times(World& world, int count, const pacing::Caller& caller, const std::string& resource) {
  std::vector<CallId> ids(count);
  for (CallId& id : ids) id = world.call(caller, resource);
  return ids;
}

uint64_t seconds_waited(const World& world, CallId id) { return world.calls.at(id).waited_us() / kSecond; }

TEST(Pacer, ABurstGoesAtOnceAndTheRestAtEachRefill) {
  World world({});
  const std::vector<CallId> ids = call_times(world, 21, {}, "vm");
  world.run();
  for (size_t at = 0; at < ids.size(); ++at) EXPECT_EQ(seconds_waited(world, ids[at]), at < 12 ? 0 : (at - 8) / 4 * 60);
  EXPECT_EQ(world.throttled, 0U);
}

TEST(Pacer, ATrickleDoesNotPutOffTheRefill) {
  World world({});
  for (int at = 0; at < 12; ++at) world.after(at * 4 * kSecond, [&] { world.call({}, "vm"); });
  world.run(World::kStartUs + 50 * kSecond);
  const CallId last = world.call({}, "vm");
  world.run();
  EXPECT_EQ(seconds_waited(world, last), 10U);
}

TEST(Pacer, NoDelayOnTheWayMakesACallMeetARefusal) {
  const Seeds seeds(20);
  for (uint64_t seed = seeds.first; seed < seeds.end; ++seed) {
    for (const Refill refill : {Refill::stepped, Refill::smooth}) {
      World::Setup setup{
          .most_jitter_us = seed % 4 * seed % 4 * 9 * kSecond + 400'000, .sends_counts = seed % 3 > 0, .seed = seed};
      setup.policy.refill = refill;
      setup.policy.subscription = {10, 30};
      setup.limits.max_wait_us = 1000 * kMinute;
      World world(setup);
      for (uint32_t at = 0; at < 300; ++at) {
        world.after(world.random() % (30 * kMinute), [&, at] { world.call({at % 3}, std::to_string(at % 4)); });
      }
      world.run();
      EXPECT_EQ(world.admitted, 300U) << seed;
      EXPECT_EQ(world.throttled, 0U) << seed;
    }
  }
}

TEST(Pacer, AWaitForOneResourceHoldsUpNoOther) {
  World world({});
  call_times(world, 50, {}, "busy");
  world.run(World::kStartUs + kSecond);
  const CallId other = world.call({}, "other");
  world.run();
  EXPECT_EQ(world.calls.at(other).waited_us(), 0U);
}

TEST(Pacer, TheCountsShowWhatOthersSpent) {
  World world({});
  world.call_directly("vm", 8);
  const std::vector<CallId> ids = call_times(world, 6, {}, "vm");
  world.run();
  EXPECT_EQ(seconds_waited(world, ids[3]), 0U);
  EXPECT_EQ(seconds_waited(world, ids[4]), 60U);
  EXPECT_EQ(world.throttled, 0U);
}

TEST(Pacer, TheServiceIsBelievedOverTheLimits) {
  for (const auto& [limit, minutes] : {std::pair{Limit{20, 60}, 2U}, {Limit{2, 6}, 47U}}) {
    World::Setup setup{.limits = {.max_wait_us = 1000 * kMinute}};
    setup.true_policy = Policy{.name = "p", .resource = limit, .subscription = setup.policy.subscription};
    World world(setup);
    const CallId last = call_times(world, 100, {}, "vm").back();
    world.run();
    const uint64_t minutes_waited = seconds_waited(world, last) / 60;
    EXPECT_NEAR(minutes_waited, minutes, 1);
    EXPECT_EQ(world.throttled, 0U);
  }
}

TEST(Pacer, LimitsFarBelowThePublishedOnesCostFewRefusals) {
  for (const Limit limit : {Limit{2, 6}, Limit{10, 30}, Limit{100, 300}}) {
    World world({.policy = kLists,
                 .true_policy = Policy{.name = "p", .subscription = limit},
                 .limits = {.max_wait_us = 1000 * kMinute}});
    const CallId last = call_times(world, 1000, {}, "").back();
    world.run();
    EXPECT_LE(world.throttled, 8U) << limit.refill;
    const uint64_t minutes_waited = seconds_waited(world, last) / 60;
    const uint64_t refill_count = (1000 - limit.capacity) / limit.refill;
    EXPECT_NEAR(minutes_waited, refill_count, 3);
  }
}

TEST(Pacer, AFullQueueShedsTheCallerThatFilledIt) {
  World world({.limits = {.waiting_calls = 20}});
  call_times(world, 40, {.id = 0}, "vm");
  const std::vector<CallId> others = call_times(world, 12, {.id = 1}, "other");
  world.run();
  for (const CallId id : others) EXPECT_FALSE(world.calls.at(id).refusal);
}

TEST(Pacer, ARefusalClosesTheBucketAndTheCallKeepsItsPlace) {
  World world({});
  world.call_directly("vm", 12);
  world.run(World::kStartUs + 20 * kSecond);
  const std::vector<CallId> ids = call_times(world, 8, {}, "vm");
  world.run();
  EXPECT_EQ(world.throttled, 3U);  // a quarter of the guessed capacity was risked
  for (size_t at = 0; at < ids.size(); ++at) EXPECT_EQ(seconds_waited(world, ids[at]), at < 4 ? 40U : 100U);
}

TEST(Pacer, CallersTakeTurnsHoweverManyCallsEachHasWaiting) {
  World world({.limits = {.max_wait_us = 1000 * kMinute}});
  call_times(world, 100, {.id = 0}, "vm");
  world.run(World::kStartUs + kSecond);
  const std::vector<CallId> few = call_times(world, 4, {.id = 1}, "vm");
  world.run();
  for (size_t at = 0; at < few.size(); ++at) EXPECT_EQ(seconds_waited(world, few[at]), at < 2 ? 59U : 119U);
}

TEST(Pacer, ACallerThatSendsOneCallAtATimeGetsItsShare) {
  World world({.policy = kLists, .limits = {.max_wait_us = 1000 * kMinute}});
  call_times(world, 5000, {.id = 0}, "");
  uint64_t count = 0;
  std::function<void()> call_again = [&] {
    ++count;
    world.after(100'000, [&] { world.call({.id = 1}, "", call_again); });
  };
  world.after(kSecond, call_again);
  world.run(World::kStartUs + 11 * kMinute);
  EXPECT_NEAR(count, 10 * 150, 100);
}

TEST(Pacer, TokensAreKeptForAHigherPriority) {
  World world({.policy = kLists, .limits = {.max_wait_us = 1000 * kMinute}});
  std::vector<CallId> urgent{world.call({.id = 1, .priority = 1}, "")};
  call_times(world, 3000, {}, "");
  for (uint64_t at = 1; at < 300; ++at) {
    world.after(at * kSecond, [&] { urgent.push_back(world.call({.id = 1, .priority = 1}, "")); });
  }
  world.run(World::kStartUs + 5 * kMinute);
  for (const CallId id : urgent) EXPECT_EQ(seconds_waited(world, id), 0U) << id;
  EXPECT_GT(world.admitted, (900 + 4 * 300) * 99U / 100);
}

TEST(Pacer, AReserveIsLeftToOthers) {
  World world({.policy = kLists});
  call_times(world, 900, {.id = 0, .reserve_percent = 20}, "");
  world.run(World::kStartUs + 10 * kSecond);
  EXPECT_EQ(world.admitted, 720U);
  call_times(world, 180, {.id = 1}, "");
  world.run(World::kStartUs + 20 * kSecond);
  EXPECT_EQ(world.admitted, 900U);
}

TEST(Pacer, AFullBucketPaysWhateverTheReserve) {
  World world({.policy = kLists});
  const std::vector<CallId> ids = call_times(world, 2, {.reserve_percent = 100}, "");
  world.run();
  EXPECT_EQ(seconds_waited(world, ids[0]), 0U);
  EXPECT_EQ(seconds_waited(world, ids[1]), 60U);
}

TEST(Pacer, ACallThatWouldWaitTooLongIsRefusedAtOnce) {
  World world({.limits = {.max_wait_us = 150 * kSecond}});
  const std::vector<CallId> ids = call_times(world, 21, {}, "vm");
  const std::optional<Decision> refusal = world.calls.at(ids.back()).refusal;
  ASSERT_TRUE(refusal);
  EXPECT_EQ(refusal->kind, Decision::Kind::too_long);
  EXPECT_EQ(refusal->charge, 0U);
  EXPECT_EQ(refusal->retry_after_us, 3 * kMinute);
  world.run();
  EXPECT_EQ(world.admitted, 20U);
}

TEST(Pacer, ACallThatIsOvertakenIsRefusedAtItsDeadline) {
  World world({.limits = {.max_wait_us = 90 * kSecond}});
  const CallId overtaken = call_times(world, 13, {}, "vm").back();
  world.run(World::kStartUs + kSecond);
  call_times(world, 4, {.id = 1, .priority = 1}, "vm");
  world.run();
  EXPECT_TRUE(world.calls.at(overtaken).refusal);
  EXPECT_EQ(world.calls.at(overtaken).ended_us, World::kStartUs + 90 * kSecond);
}

TEST(Pacer, WithNoWaitAllowedAllThatCanBePaidIsSent) {
  World world({.limits = {.max_wait_us = 0}});
  call_times(world, 20, {}, "vm");
  world.run();
  EXPECT_EQ(world.admitted, 12U);
  EXPECT_EQ(world.throttled, 0U);
}

TEST(Pacer, AFullQueueRefusesOnlyCallsThatWouldWait) {
  World world({.limits = {.waiting_calls = 5}});
  call_times(world, 12, {}, "vm");
  world.run();
  const uint64_t admitted = world.admitted;
  world.call_directly("vm", 12 - admitted);
  EXPECT_EQ(world.calls.at(call_times(world, 12, {}, "vm").back()).refusal->kind, Decision::Kind::too_many);
  EXPECT_EQ(world.calls.at(world.call({}, "other")).sent_us, world.now_us);
}

// The service answers at random, and callers leave.
TEST(Pacer, EveryCallEndsOnceAndNothingIsLeft) {
  const Seeds seeds(30);
  for (uint64_t seed = seeds.first; seed < seeds.end; ++seed) {
    const SeedOnCrash crash(seed);
    std::mt19937_64 random(seed);
    const pacing::PacerLimits limits{seed % 5 * kMinute, kSecond, 40, 6, 3};
    pacing::Pacer pacer(limits);
    uint64_t now_us = kMinute;
    std::map<CallId, size_t> waiting;
    std::map<CallId, size_t> in_flight;
    const auto any_of = [&](std::map<CallId, size_t>& calls) {
      return calls.extract(std::next(calls.begin(), random() % calls.size()));
    };
    for (int step = 0; step < 2000 || !waiting.empty() || !in_flight.empty(); ++step) {
      ASSERT_LT(step, 100'000) << seed;
      const uint64_t choice = random() % 10;
      if (choice < 4 && step < 2000) {
        std::vector<pacing::Charge> charges;
        for (uint8_t breadth = 0; breadth < 3; ++breadth) {
          const uint32_t cost = 1 + random() % 8 / 6 * (random() % 14);
          if (random() % 4 > 0)
            charges.push_back({breadth * 8 + random() % (5 - 2 * breadth), {12, 4, 60'000}, cost, breadth, true});
        }
        const uint32_t caller = random() % 4;
        const CallId id = pacer.submit({caller, uint8_t(caller / 2), uint8_t(caller % 2 * 50)}, charges, now_us);
        waiting[id] = charges.size();
      } else if (choice < 7 && !in_flight.empty()) {
        auto call = any_of(in_flight);
        std::vector<Reading> readings(call.mapped());
        for (Reading& reading : readings) {
          reading.kind = random() % 4 > 0 ? Reading::Kind::charged : static_cast<Reading::Kind>(random() % 3);
          if (random() % 4 > 0) reading.tokens_left = random() % 50 > 0 ? random() % 14 : UINT64_MAX;
        }
        if (random() % 4 > 0) {
          pacer.finish(call.key(), readings, 1 + random() % kMinute, now_us);
        } else {
          pacer.retry(call.key(), readings, 1 + random() % kMinute, now_us);
          waiting.insert(std::move(call));
        }
      } else if (choice == 7 && !waiting.empty()) {
        pacer.cancel(waiting.insert(any_of(waiting)).position->first, now_us);
      } else {
        now_us = std::min(pacer.next_wake_us(), now_us + random() % (20 * kSecond));
      }
      for (const Decision& decision : pacer.advance(now_us)) {
        auto call = waiting.extract(decision.call);
        ASSERT_TRUE(call) << seed;
        if (decision.kind == Decision::Kind::send) in_flight.insert(std::move(call));
      }
      ASSERT_GT(pacer.next_wake_us(), now_us) << seed;
      ASSERT_EQ(pacer.waiting_count(), waiting.size()) << seed;
      ASSERT_LE(waiting.size(), limits.waiting_calls) << seed;
      ASSERT_LE(in_flight.size(), limits.calls_in_flight) << seed;
    }
    EXPECT_EQ(pacer.next_wake_us(), pacing::kNever) << seed;
    pacer.submit({}, {}, now_us);
    EXPECT_LE(pacer.bucket_count(), limits.idle_buckets) << seed;
  }
}

}  // namespace
}  // namespace sluice::test
