// The counters of Envoy's rate-limit service.
#include "engine/admission/hit_counter.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "engine/admission/window_counter.h"
#include "tests/engine/shards_rig.h"
#include "tests/support/seeds.h"

namespace sluice::test {
namespace {

constexpr uint64_t kFebruary2025 = 1'738'368'000 * kSecond;
constexpr uint8_t kCharged = Counting::kRefusesAlone | Counting::kAlwaysCharged;

Check hits_on(uint64_t name, uint64_t hits, uint64_t limit, uint8_t traits = kCharged, uint64_t window_ns = kDay) {
  return {.cost = hits,
          .operation = Operation::count,
          .rate = {limit, window_ns},
          .hold_id = hash_bytes(std::to_string(name), window_ns),
          .counting = {7, traits}};
}

TEST(HitCounter, WindowsStartAtMultiplesOfTheirLength) {
  for (const uint64_t window_ns : {kSecond, kMinute, kHour, kDay, 7 * kDay, 30 * kDay, 365 * kDay}) {
    Rig rig(PolicySet{});
    const Check check = hits_on(1, 1, 2, kCharged, window_ns);
    const uint64_t end_ns = (kFebruary2025 / window_ns + 1) * window_ns;
    rig.now_ns = end_ns - window_ns;
    EXPECT_EQ(rig.decide(check).subscription.refill_in_ms, window_ns / kMs);
    rig.now_ns = end_ns - kMs;
    rig.pass();
    EXPECT_EQ(rig.admitted_of(5, check), 1);
    rig.now_ns = end_ns;
    rig.pass();
    EXPECT_EQ(rig.live_count(), 0U);
    EXPECT_EQ(rig.admitted_of(5, check), 2);
  }
}

TEST(HitCounter, HugeHitsSaturateAndStayOver) {
  Rig rig(PolicySet{});
  for (int round = 0; round < 3; ++round) EXPECT_FALSE(rig.decide(hits_on(1, UINT64_MAX, UINT32_MAX)).admitted());
  EXPECT_FALSE(rig.decide(hits_on(1, 0, UINT32_MAX)).admitted());
  Check back = hits_on(1, UINT64_MAX, UINT32_MAX);
  back.operation = Operation::uncount;
  EXPECT_EQ(rig.decide(back).subscription.remaining, UINT32_MAX);
  EXPECT_EQ(rig.live_count(), 0U);
}

TEST(HitCounter, ImpossibleTermsAndMixedGroupsAreErrors) {
  ShardsRig rig(PolicySet{{{.name = "p", .subscription = Limit{1, 1}}}}, 1);
  for (const uint64_t window_ns : {uint64_t{0}, 2 * kHour, 367 * kDay}) {
    EXPECT_EQ(rig.decide_one(hits_on(1, 1, 1, kCharged, window_ns)).fault, Fault::bad_rate);
  }
  EXPECT_EQ(group_answer(rig.decide_all({hits_on(1, 1, 1), {"p", "a"}})).verdict, Verdict::error);
  EXPECT_EQ(group_answer(rig.decide_all({{"p", "a"}, hits_on(1, 1, 1)})).verdict, Verdict::error);
  EXPECT_EQ(rig.live_count(), 0U);
}

// Returns the first name that found no room.
uint64_t fill(ShardsRig& rig) {
  uint64_t name = 1000;
  while (rig.live_count() == name - 1000) rig.decide_one(hits_on(name++, 1, 5));
  for (const uint64_t end = name + 5000; name < end;) rig.decide_one(hits_on(name++, 1, 5));
  return name;
}

TEST(HitCounter, AGroupThatFindsNoRoomChargesNothing) {
  ShardsRig rig(PolicySet{}, 1, 64);
  const uint64_t unseen = fill(rig);
  const uint8_t traits = Counting::kRefusesAlone;
  const auto answers =
      rig.decide_all({hits_on(1000, 1, 5, traits), hits_on(1000, 1, 5, traits), hits_on(unseen, 1, 5, traits)});
  EXPECT_EQ(answers[2].verdict, Verdict::overloaded);
  EXPECT_EQ(answers[1].subscription.remaining, 4);
  EXPECT_EQ(rig.decide_one(hits_on(1000, 0, 5)).subscription.remaining, 4);

  // A counter in shadow refuses nothing, with room or without.
  rig.decide_all({hits_on(1000, 1, 5, traits), hits_on(unseen, 1, 5, Counting::kInShadow)});
  EXPECT_EQ(rig.decide_one(hits_on(1000, 0, 5)).subscription.remaining, 3);
}

TEST(HitCounter, ALookIsRefusedIfItsChargeWouldFindNoRoom) {
  ShardsRig rig(PolicySet{}, 1, 4096);
  Check look = hits_on(fill(rig), 0, 5);
  const uint64_t live_count = rig.shards[0]->table().header().live_count;
  EXPECT_EQ(rig.decide_one(look).verdict, Verdict::overloaded);
  EXPECT_TRUE(rig.decide_one(hits_on(1000, 0, 5)).admitted());
  look.counting.tag = 8;
  for (int round = 0; round < 5'000; ++round, ++look.hold_id) ASSERT_EQ(rig.decide_one(look).subscription.remaining, 5);
  EXPECT_EQ(rig.shards[0]->table().header().live_count, live_count);
}

TEST(HitCounter, OnFullAdmitJudgesANewCounterAsUnused) {
  ShardsRig rig(PolicySet{.on_full = OnFull::admit}, 1, 64);
  const uint64_t unseen = fill(rig);
  for (int round = 0; round < 3; ++round) EXPECT_EQ(rig.decide_one(hits_on(unseen, 2, 5)).subscription.remaining, 3);
  EXPECT_EQ(rig.decide_one(hits_on(unseen, 6, 5)).verdict, Verdict::throttled);
  EXPECT_GT(rig.shards[0]->counts_of_tag(7).admitted_when_full, 3U);
}

TEST(HitCounter, AFloodInOneDomainLeavesRoomForAnother) {
  ShardsRig rig(PolicySet{}, 1, 4096);
  Check other = hits_on(fill(rig), 1, 5);
  EXPECT_EQ(rig.decide_one(other).verdict, Verdict::overloaded);
  other.counting.tag = 8;
  EXPECT_TRUE(rig.decide_one(other).admitted());
}

// The counts by name and window, and each group decided on a copy of them.
struct PlainCounters {
  using Counts = std::map<std::pair<uint64_t, uint64_t>, uint64_t>;

  static uint64_t charge(Counts& counts, const Check& check, uint64_t now_ns) {
    uint64_t& count = counts[{check.hold_id, now_ns / check.rate.interval_ns}];
    return count = check.operation == Operation::count ? count + check.cost : count - std::min(count, check.cost);
  }

  // For each check, whether it is over and what it has left.
  std::vector<std::pair<bool, int64_t>> decide(const std::vector<Check>& group, uint64_t now_ns) {
    Counts trial = counts;
    std::vector<std::pair<bool, int64_t>> answers;
    int alone_over = 0, together = 0, together_over = 0;
    for (const Check& check : group) {
      const bool is_over = charge(trial, check, now_ns) > check.rate.burst && check.operation == Operation::count;
      answers.emplace_back(is_over, 0);
      alone_over += is_over && (check.counting.traits & Counting::kRefusesAlone) != 0;
      together += (check.counting.traits & Counting::kRefusesTogether) != 0;
      together_over += is_over && (check.counting.traits & Counting::kRefusesTogether) != 0;
    }
    const bool is_refused = alone_over > 0 || (together > 0 && together_over == together);
    for (size_t at = 0; at < group.size(); ++at) {
      Check check = group[at];
      if (is_refused && (check.counting.traits & Counting::kAlwaysCharged) == 0) check.cost = 0;
      answers[at].second = check.rate.burst - std::min(check.rate.burst, charge(counts, check, now_ns));
    }
    return answers;
  }

  Counts counts;
};

TEST(HitCounter, RandomGroupsAgreeWithPlainCounters) {
  const Seeds seeds(12);
  for (uint64_t seed = seeds.first; seed < seeds.end; ++seed) {
    std::mt19937_64 random(seed);
    ShardsRig rig(PolicySet{}, seed % 2 == 0 ? 1 : 4);
    rig.now_ns = kFebruary2025;
    PlainCounters plain;
    for (int step = 0; step < 600; ++step) {
      rig.now_ns += random() % 4 == 0 ? random() % (random() % 50 == 0 ? 40 * kDay : kSecond) : 0;
      if (random() % 100 == 0) rig.pass();
      std::vector<Check> batch;
      std::vector<std::pair<bool, int64_t>> expected;
      for (uint64_t left = 1 + random() % 3; left > 0; --left) {
        std::vector<Check> group(random() % 40 == 0 ? 128 : 1 + random() % 4);
        for (Check& check : group) {
          constexpr uint8_t kRoles[] = {Counting::kRefusesAlone, Counting::kRefusesTogether, Counting::kInShadow};
          constexpr uint64_t kWindows[] = {kSecond, kMinute, 7 * kDay};
          const uint8_t traits = kRoles[random() % 3] | (random() % 5 == 0 ? Counting::kAlwaysCharged : 0);
          check = hits_on(random() % 5, random() % 4, random() % 30, traits, kWindows[random() % 3]);
          if (random() % 5 == 0) check.operation = Operation::uncount;
        }
        group.front().group_size = group.size() > 1 ? group.size() : random() % 2;
        batch.insert(batch.end(), group.begin(), group.end());
        for (const auto& answer : plain.decide(group, rig.now_ns)) expected.push_back(answer);
      }
      std::vector<std::pair<bool, int64_t>> got;
      for (const Answer& answer : rig.decide(batch))
        got.emplace_back(!answer.admitted(), answer.subscription.remaining);
      ASSERT_EQ(got, expected) << "seed " << seed << ", step " << step;
    }
  }
}

}  // namespace
}  // namespace sluice::test
