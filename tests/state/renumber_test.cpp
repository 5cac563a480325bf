// A start whose limits fit in the codes, but not beside the saved ones.
#include "tests/state/restart_fixture.h"

namespace sluice::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr uint32_t kPolicyCount = 12;

class Renumber : public Restart {
 protected:
  Renumber() {
    set_capacities(kMaxTokens);
    start();
    for (uint32_t at = 0; at < kPolicyCount; ++at) node->decide({std::to_string(at), "s", "r", "", 1U + at});
    before = kill();
    set_capacities(kMaxTokens - 1);
  }

  void set_capacities(uint32_t capacity) {
    policies.policies.clear();
    for (uint32_t at = 0; at < kPolicyCount; ++at) {
      policies.policies.push_back({.name = std::to_string(at), .resource = Limit{1'000, capacity}});
    }
  }

  void expect_spent_is_kept() {
    start();
    for (uint32_t at = 0; at < kPolicyCount; ++at) {
      EXPECT_EQ(node->left({std::to_string(at), "s", "r"}), kMaxTokens - 1 - 1 - at);
    }
    EXPECT_EQ(files().size(), 2U);
  }

  Files before;
};

TEST_F(Renumber, KeepsWhatWasSpentAndSaysSoOnce) {
  expect_spent_is_kept();
  kill();
  expect_spent_is_kept();
  expect_spent_is_kept();
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("rewritten")));
}

TEST_F(Renumber, AKillAtAnyStepLosesNothing) {
  start();
  const Files after = kill();
  const std::string &old_table = before[kTableFileName], &old_history = before[kHistoryFileName];
  const std::string &table = after.at(kTableFileName), &history = after.at(kHistoryFileName);
  for (Files interrupted : std::vector<Files>{
           {{"buckets.table.next.new", "half"}},
           {{"buckets.table.next", table}, {"buckets.limits.next.new", "half"}},
           {{"buckets.table.next", table}, {"buckets.limits.next", history}},
           {{kTableFileName, table}, {"buckets.limits.next", history}},
       }) {
    interrupted.insert({{kTableFileName, old_table}, {kHistoryFileName, old_history}});
    put_back(interrupted);
    expect_spent_is_kept();
  }
  EXPECT_THAT(warnings, testing::Each(HasSubstr("rewritten")));
}

}  // namespace
}  // namespace sluice::test
