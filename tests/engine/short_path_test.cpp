// Batches take short paths, with two blocks under way at once. They must answer as the long path does, check by check.
#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "engine/admission/group.h"
#include "tests/engine/rig.h"

namespace sluice::test {
namespace {

constexpr uint64_t kSubscriptionCount = 40;
constexpr uint64_t kResourceCount = 12;
// Every bucket that can be named, so the table is at its promised count and new entries have to move others.
constexpr uint64_t kBucketCount = kSubscriptionCount * (3 * kResourceCount + 3);

PolicySet policies(uint32_t extra) {
  return {{{"stepped", 10'000, Refill::stepped, Limit{2, 3 + extra}, Limit{9, 20}, /*ignore_case=*/true},
           {"smooth", 7'000, Refill::smooth, Limit{3, 4}, Limit{10 + extra, 25}},
           {.name = "resources", .resource = Limit{1, 5}},
           {.name = "subscriptions", .subscription = Limit{5, 30 + extra}}}};
}

auto fields_of(const Answer& answer) {
  return std::tuple(answer.verdict, answer.fault, answer.refused_by, answer.longest_wait, answer.retry_after_ms,
                    answer.resource.remaining, answer.resource.refill_in_ms, answer.subscription.remaining,
                    answer.subscription.refill_in_ms, answer.hold.id, answer.hold.ends_in_ms);
}

void decide_the_long_way(Rig& rig, std::span<const Check> checks, std::span<Answer> answers) {
  rig.shard.advance_clock(rig.now_ns);
  Shard* const shard = &rig.shard;
  for (size_t begin = 0, count = 0; begin < checks.size(); begin += count) {
    count = std::max<size_t>(1, checks[begin].group_size);
    std::vector<Task> tasks(count);
    for (size_t at = 0; at < count; ++at) TaskMaker(*rig.policies).make(checks[begin + at], tasks[at]);
    decide_group({&shard, 1}, tasks, answers.subspan(begin, count));
  }
}

class ShortPaths : public testing::TestWithParam<bool> {
 protected:
  ShortPaths() {
    // Of many lengths, since each length of name is hashed in a way of its own.
    while (names_.size() < kSubscriptionCount)
      names_.emplace_back(1 + 2 * names_.size(), names_.size() % 3 ? 'n' : 'N');
  }

  std::vector<Check> next_batch() {
    constexpr std::string_view kPolicies[] = {"stepped", "smooth", "resources", "subscriptions"};
    constexpr uint64_t kCosts[] = {1, 1, 1, 1, 1, 1, 2, 5, 0, 31, INT64_MAX, UINT64_MAX};
    std::vector<Check> checks;
    for (const size_t least = 1 + random_() % 300; checks.size() < least;) {
      const uint8_t group_size = GetParam() && random_() % 3 == 0 ? 1 + random_() % 5 : 0;
      for (uint8_t at = 0; at < std::max<uint8_t>(1, group_size); ++at) {
        checks.push_back({.policy = kPolicies[random_() % std::size(kPolicies)],
                          .subscription = names_[random_() % kSubscriptionCount],
                          .resource = random_() % 8 == 0 ? std::string_view() : names_[random_() % kResourceCount],
                          .cost = kCosts[random_() % std::size(kCosts)],
                          .group_size = at == 0 ? group_size : uint8_t{0}});
      }
    }
    return checks;
  }

  std::mt19937_64 random_{1};

 private:
  std::vector<std::string> names_;
};

TEST_P(ShortPaths, AnswerAsTheLongPathDoes) {
  Rig batched(policies(0), kBucketCount);
  Rig long_way(policies(0), kBucketCount);
  for (uint32_t round = 1; round <= 400; ++round) {
    batched.now_ns = long_way.now_ns += round % 100 == 0 ? kHour : random_() % kSecond;
    for (Rig* rig : {&batched, &long_way}) {
      if (round % 100 == 0) rig->pass();  // it empties the table, so all names are new again
      if (round % 37 == 0) rig->reload(policies(round % 3));
    }
    const std::vector<Check> checks = next_batch();
    std::vector<Answer> got(checks.size(), {Verdict::blocked, Fault::bad_rate, 9, 9, 9, {9, 9}, {9, 9}, {9, 9}});
    std::vector<Answer> expected(checks.size());
    batched.shard.decide(checks, got, batched.now_ns);
    decide_the_long_way(long_way, checks, expected);
    for (size_t at = 0; at < checks.size(); ++at)
      ASSERT_EQ(fields_of(got[at]), fields_of(expected[at])) << round << " " << at;
    ASSERT_EQ(batched.shard.total_counts(), long_way.shard.total_counts());
  }
  EXPECT_GT(batched.shard.total_counts().admitted, 10'000U);
  EXPECT_GT(batched.shard.total_counts().throttled, 100U);
}

INSTANTIATE_TEST_SUITE_P(WithoutAndWithGroups, ShortPaths, testing::Bool());

// The entries that the pass has yet to reach are all forgotten. One that escaped it by moving would stay.
TEST(ShortPath, MovesNoEntryBehindAPass) {
  constexpr uint64_t kCount = 4'000;
  Rig rig({.name = "p", .subscription = Limit{1, 1}}, kCount);
  const auto charge = [&](const std::string& name) { ASSERT_TRUE(rig.decide({"p", name}).admitted()); };
  for (uint64_t index = 0; index < kCount * 9 / 10; ++index) charge("old" + std::to_string(index));
  rig.now_ns = kHour;
  rig.shard.start_pass(rig.now_ns / kMs);
  rig.shard.continue_pass(rig.shard.table().lines().size() / 4, rig.now_ns);
  for (uint64_t index = 0; index < kCount / 4; ++index) charge("new" + std::to_string(index));
  rig.shard.continue_pass(SIZE_MAX, rig.now_ns);
  EXPECT_EQ(rig.live_count(), kCount / 4);
}

}  // namespace
}  // namespace sluice::test
