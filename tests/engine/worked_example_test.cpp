// The worked example of docs/architecture.md, number for number. If one changes, change the other.
#include <gtest/gtest.h>

#include "tests/engine/rig.h"

namespace sluice::test {
namespace {

Policy limited_to(Limit limit) { return {.name = "p", .period_ms = 60'000, .subscription = limit}; }

Check costing(uint64_t cost) { return {.policy = "p", .subscription = "acme", .cost = cost}; }

class WorkedExample : public testing::Test {
 protected:
  // The state of the bucket's entry, as it lies in the table.
  [[nodiscard]] uint64_t state() const {
    Task task{};
    TaskMaker(*rig.policies).make(costing(1), task);
    const Slot slot = rig.shard.table().find(task.subscription_key);
    EXPECT_TRUE(slot);
    return slot ? slot.state() : 0;
  }
  [[nodiscard]] uint64_t anchor_ms() const { return state() >> kCodeBits; }
  [[nodiscard]] uint64_t code() const { return code_of(state()); }
  [[nodiscard]] const LimitHistory& history() const { return rig.policies->history(); }

  Rig rig{limited_to({.refill = 2, .capacity = 10})};
};

TEST_F(WorkedExample, ABucketIsCarriedThroughAReload) {
  // Version A owns the codes 0 to 10.
  ASSERT_EQ(history().versions().size(), 1U);
  EXPECT_EQ(history().versions()[0].first_code, 0U);
  EXPECT_EQ(history().versions()[0].code_count(), 11U);

  // At 10 s, a check of cost 9 creates the bucket.
  rig.now_ns = 10 * kSecond;
  const Answer first = rig.decide(costing(9));
  EXPECT_TRUE(first.admitted());
  EXPECT_EQ(first.subscription.remaining, 1);
  EXPECT_EQ(anchor_ms(), 10'000U);
  EXPECT_EQ(code(), 9U);

  // At 100 s, a reload adds version B, with the codes 11 to 31. The entry is not touched.
  rig.now_ns = 100 * kSecond;
  rig.reload(limited_to({.refill = 5, .capacity = 20}));
  ASSERT_EQ(history().versions().size(), 2U);
  const LimitVersion& version_a = history().versions()[0];
  const LimitVersion& version_b = history().versions()[1];
  EXPECT_EQ(version_b.first_code, 11U);
  EXPECT_EQ(version_b.code_count(), 21U);
  ASSERT_EQ(history().timelines().size(), 1U);
  const Timeline& timeline = history().timelines()[0];
  EXPECT_EQ(timeline.changes, (LimitChanges{{version_a, 0, 0}, {version_b, 100'000, 11}}));
  EXPECT_EQ(anchor_ms(), 10'000U);
  EXPECT_EQ(code(), 9U);
  EXPECT_EQ(history().version_of(code()), &version_a);

  // The two steps that the check at 150 s will take, one at a time. The period that ended at 70 s gives back A's 2
  // tokens, and the one that ended at 130 s gives back B's 5.
  constexpr uint64_t kNowMs = 150'000;
  const Bucket carried = carry_over(version_a, timeline, {age_ms_of(state(), kNowMs), code()}, kNowMs);
  EXPECT_EQ(kNowMs - carried.age_ms, 70'000U);
  EXPECT_EQ(carried.spent, 7U);
  const Balance balance = balance_of(version_b, carried);
  EXPECT_EQ(kNowMs - balance.age_ms, 130'000U);
  EXPECT_EQ(balance.spent, 2U);

  // At 150 s, a check of cost 1 is admitted, and the entry is rewritten under B.
  rig.now_ns = kNowMs * kMs;
  const Answer second = rig.decide(costing(1));
  EXPECT_TRUE(second.admitted());
  EXPECT_EQ(second.subscription.remaining, 17);
  EXPECT_EQ(second.subscription.refill_in_ms, 40'000U);
  EXPECT_EQ(anchor_ms(), 130'000U);
  EXPECT_EQ(code(), 14U);
  EXPECT_EQ(history().version_of(code()), &version_b);
}

}  // namespace
}  // namespace sluice::test
