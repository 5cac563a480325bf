// One shard as the copy of another, and two that were decided on apart.
#include <gtest/gtest.h>

#include <map>
#include <random>

#include "engine/admission/merge.h"
#include "tests/engine/rig.h"

namespace sluice::test {
namespace {

PolicySet every_kind(uint32_t capacity = 10) {
  return {{{.name = "bucket", .period_ms = 60'000, .resource = Limit{1, capacity}, .subscription = Limit{50, 50}},
           {.name = "quota", .subscription = Limit{.quota = 10}, .window = Window::minute},
           {.name = "holds", .subscription = Limit{.concurrent = 3}, .hold_ms = 30'000}}};
}

std::map<uint64_t, uint64_t> entries_of(const Rig& rig) {
  std::map<uint64_t, uint64_t> entries;
  for (const Line& line : rig.shard.table().lines()) {
    for (unsigned index = 0; index < kSlotsPerLine; ++index) {
      if (line.keys[index] != 0) entries[line.keys[index]] = line.states[index];
    }
  }
  return entries;
}

void merge(const Rig& theirs, Rig& ours) {
  ours.shard.advance_clock(ours.now_ns);
  const Merger merger(theirs.policies->history(), theirs.now_ns, ours.policies->history());
  for (const auto& [key, state] : entries_of(theirs)) merger.merge(ours.shard, key, state);
}

// The table overflows, so entries are also dropped and moved to make room.
TEST(Copy, TheLogHasEveryChangeOfEveryKind) {
  Rig original(every_kind(), 60);
  Rig copy(every_kind(), 1000);
  ChangeLog log(100'000);
  original.shard.become_original(log);
  copy.shard.become_copy();
  std::mt19937_64 random(1);
  uint64_t hold_id = 0;
  for (int round = 0; round < 300; ++round) {
    for (int count = 0; count < 40; ++count) {
      const std::string name = std::to_string(random() % 150);
      const Rate rate{3, kMinute};
      const Check checks[] = {
          {"bucket", name, "r"},
          {.policy = "bucket", .subscription = name, .resource = "r", .operation = Operation::refund},
          {"quota", name},
          {.policy = "holds", .subscription = name, .operation = Operation::acquire},
          {.operation = random() % 2 == 0 ? Operation::release : Operation::renew, .hold_id = hold_id},
          {.subscription = name, .operation = Operation::throttle, .rate = rate},
          {.subscription = name, .operation = Operation::throttle_reset},
          {.operation = random() % 2 == 0 ? Operation::count : Operation::uncount,
           .rate = rate,
           .hold_id = random() % 9 << 20}};
      if (const Answer answer = original.decide(checks[random() % std::size(checks)]); answer.hold.id != 0) {
        hold_id = answer.hold.id;
      }
    }
    original.now_ns += random() % 20 * kSecond;
    if (round % 7 == 0) original.pass();
    if (round % 50 == 0) original.reload(every_kind(10 + round));
    const std::span<const EntryChange> changes = log.take().value();
    for (const EntryChange change : changes) ASSERT_TRUE(copy.shard.apply(change));
    ASSERT_EQ(entries_of(copy), entries_of(original)) << "round " << round;
  }
  EXPECT_GT(original.shard.total_counts().overloaded, 0U);
}

TEST(Copy, ABusyKeyTakesOnePlaceAndAFullLogSaysSo) {
  Rig rig(every_kind());
  ChangeLog log(8);
  rig.shard.become_original(log);
  EXPECT_EQ(rig.admitted_of(10, {"bucket", "a", "r"}), 10);
  EXPECT_EQ(log.take().value().size(), 2U);
  for (int name = 0; name < 9; ++name) rig.decide({"quota", std::to_string(name)});
  EXPECT_FALSE(log.take());
  EXPECT_TRUE(log.take().value().empty());
}

TEST(Merge, TheGreaterUsageStaysAndMergingAgainAddsNothing) {
  Rig ours(every_kind());
  Rig theirs(every_kind());
  const auto checks_for = [](std::string_view name) {
    return std::array{Check{"bucket", name, "r"}, Check{"quota", name},
                      Check{.policy = "holds", .subscription = name, .operation = Operation::acquire},
                      Check{.subscription = name, .operation = Operation::throttle, .rate = {10, kHour}}};
  };
  const struct {
    std::string_view name;
    int here;
    int there;
  } cases[] = {{"more here", 2, 1}, {"more there", 1, 2}, {"only there", 0, 2}, {"only here", 2, 0}};
  theirs.now_ns = kSecond;
  for (const auto& each : cases) {
    for (const Check& check : checks_for(each.name)) {
      ours.admitted_of(each.here, check);
      theirs.admitted_of(each.there, check);
    }
  }
  merge(theirs, ours);
  merge(theirs, ours);
  for (const auto& each : cases) {
    std::vector<int> admitted;
    for (const Check& check : checks_for(each.name)) admitted.push_back(ours.admitted_of(20, check));
    EXPECT_EQ(admitted, (std::vector{8, 8, 1, 8})) << each.name;
  }
}

TEST(Merge, UsageIsComparedAsOfNow) {
  Rig ours(every_kind());
  Rig theirs(every_kind());
  theirs.admitted_of(5, {"bucket", "a", "r"});
  theirs.admitted_of(9, {"quota", "a"});
  ours.now_ns = 4 * kMinute;
  ours.admitted_of(2, {"bucket", "a", "r"});
  ours.admitted_of(2, {"quota", "a"});
  merge(theirs, ours);
  EXPECT_EQ(ours.look({"bucket", "a", "r"}).resource.remaining, 8);
  EXPECT_EQ(ours.look({"quota", "a"}).subscription.remaining, 8);
}

TEST(Merge, WhatWasSpentUnderOtherLimitsStaysSpent) {
  Rig ours(every_kind());
  Rig theirs(every_kind());
  ours.reload(every_kind(20));
  theirs.reload(every_kind(100));
  theirs.admitted_of(15, {"bucket", "some", "r"});
  theirs.admitted_of(40, {"bucket", "more than we allow", "r"});
  merge(theirs, ours);
  EXPECT_EQ(ours.look({"bucket", "some", "r"}).resource.remaining, 5);
  EXPECT_EQ(ours.look({"bucket", "more than we allow", "r"}).resource.remaining, 0);
}

}  // namespace
}  // namespace sluice::test
