#include "tables/limits/policy_table.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <functional>
#include <random>
#include <set>

#include "tables/buckets/entry.h"
#include "tables/limits/policy_rules.h"

namespace sluice {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

const LimitHistory kEmptyHistory(12345);

TEST(Hash, FoldsExactlyTheAsciiCapitalsAtEveryLengthAndPlace) {
  for (const size_t length : {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 48, 49, 64, 65, 100, 512}) {
    for (size_t at = 0; at < length; ++at) {
      for (const char byte : {'@', 'A', 'Z', '[', '`', '\xC1', '\0'}) {
        std::string name(length, 'x');
        name[at] = byte;
        std::string lowered = name;
        lowered[at] = byte == 'A' ? 'a' : byte == 'Z' ? 'z' : byte;
        ASSERT_EQ(hash_folded(name, 9), hash_bytes(lowered, 9)) << length << " " << at << " " << byte;
      }
    }
  }
}

TEST(Hash, AFixedSeedGivesWhatItsNumberGives) {
  std::mt19937_64 random(1);
  for (std::string name; name.size() <= kMaxNameBytes; name += static_cast<char>(random())) {
    const uint64_t seed = random();
    ASSERT_EQ(hash_bytes(name, FixedSeed(seed)), hash_bytes(name, seed)) << name.size();
  }
}

TEST(Hash, InAnyCaseTellsApartAllButCase) {
  std::set<uint64_t> seen;
  for (size_t length = 1; length <= 40; ++length) {
    std::string name(length, 'x');
    ASSERT_TRUE(seen.insert(hash_in_any_case(name, 9)).second) << length;
    for (char& byte : name) {
      for (const char other : {'a', 'z', '@', '`', '[', '{', '\xC1', '\xE1'}) {
        byte = other;
        const uint64_t hash = hash_in_any_case(name, 9);
        ASSERT_TRUE(seen.insert(hash).second) << name;
        byte = raise_case(other);
        ASSERT_EQ(hash_in_any_case(name, 9), hash) << name;
      }
      byte = 'x';
    }
  }
}

TEST(PolicyTable, NamesWhatIsOutOfRange) {
  const auto expect_refusal = [](const char* cause, const std::function<void(Policy&)>& spoil) {
    Policy policy{.name = "p", .subscription = Limit{1, 10}};
    spoil(policy);
    EXPECT_THAT([&] { PolicyTable({{policy}}, kEmptyHistory, 0); },
                ThrowsMessage<std::invalid_argument>(HasSubstr(cause)));
  };
  expect_refusal("name must", [](Policy& policy) { policy.name = "a\r\nb"; });
  expect_refusal("period", [](Policy& policy) { policy.period_ms = kMinPeriodMs - 1; });
  expect_refusal("period", [](Policy& policy) { policy.period_ms = kMaxPeriodMs + 1; });
  expect_refusal("needs a", [](Policy& policy) { policy.subscription.reset(); });
  expect_refusal("capacity must", [](Policy& policy) { policy.subscription = {1, 0}; });
  expect_refusal("capacity must", [](Policy& policy) { policy.subscription = {kMaxTokens, kMaxTokens + 1}; });
  expect_refusal("refill must", [](Policy& policy) { policy.subscription = {0, 1}; });
  expect_refusal("100 years", [](Policy& policy) { policy.subscription = {1, kMaxTokens}; });
  expect_refusal("millisecond", [](Policy& policy) { policy = {"p", 1'000, Refill::smooth, Limit{2'001, 2}}; });
  expect_refusal("no resource limit", [](Policy& policy) { policy.overrides = {{{"s"}, Limit{1, 1}}}; });
  expect_refusal("two overrides", [](Policy& policy) {
    policy.ignore_case = true;
    policy.overrides = {{{"s"}, {}, Limit{1, 1}}, {{"S"}, {}, Limit{1, 2}}};
  });
  expect_refusal("add up to", [](Policy& policy) {
    for (uint32_t at = 0; at < 18; ++at) {
      policy.overrides.push_back({{std::to_string(at)}, {}, Limit{kMaxTokens, kMaxTokens - at}});
    }
  });
  const PolicySet twice{{{.name = "p", .resource = Limit{1, 1}}, {.name = "P", .resource = Limit{1, 1}}}};
  EXPECT_THAT([&] { PolicyTable(twice, kEmptyHistory, 0); }, ThrowsMessage<std::invalid_argument>(HasSubstr("twice")));
}

TEST(PolicyTable, SubscriptionsInOneOverrideShareItsVersion) {
  Override an_override{.subscription = Limit{5, 50}};
  for (int at = 0; at < 1'000; ++at) an_override.subscriptions.push_back("s" + std::to_string(at));
  const PolicyTable table(
      {{{.name = "p", .resource = Limit{1, 2}, .subscription = Limit{1, 10}, .overrides = {an_override}}}},
      kEmptyHistory, 0);
  const PolicyEntry& policy = *table.find("P");
  for (const std::string& name : an_override.subscriptions)
    ASSERT_EQ(table.limits_for(policy, name).subscription->capacity, 50U);
  EXPECT_EQ(table.limits_for(policy, "s7").resource->capacity, 2U);
  EXPECT_TRUE(table.limits_for(policy, "s7").overridden);
  EXPECT_EQ(table.limits_for(policy, "S7").subscription->capacity, 10U);
  EXPECT_EQ(table.history().versions().size(), 3U);
}

TEST(LimitHistory, FindsTheOwnerOfEveryCode) {
  const LimitChanges changes{{{2, 1, 1'000}, 0, 1}, {{1, 1, 1'000}, 1, 4}, {{1, 2, 1'000, Refill::smooth}, 2, 8}};
  const LimitHistory history(1, {changes}, {{{1}, 0}});
  std::string owners;
  for (uint64_t code = 0; code < 13; ++code) {
    const LimitVersion* version = history.version_of(code);
    owners += version != nullptr ? std::to_string(version->first_code) : "-";
  }
  EXPECT_EQ(owners, "-11144--8888-");
}

TEST(LimitHistory, RefusesASavedHistoryThatIsUnsound) {
  constexpr Terms kTerms{9, 1, 1'000};
  constexpr LimitChange kFirst{kTerms, 0, 0};
  const auto load = [](std::vector<LimitChanges> timelines, std::vector<Assignment> assignments = {{{1}, 0}}) {
    return LimitHistory(1, std::move(timelines), std::move(assignments));
  };
  EXPECT_NO_THROW(load({{kFirst, {kTerms, 5, 10}}}));
  EXPECT_THROW(load({{{{9, 0, 1'000}, 0, 0}}}), std::invalid_argument);
  EXPECT_THROW(load({{kFirst, {kTerms, 5, 9}}}), std::invalid_argument);
  EXPECT_THROW(load({{{kTerms, 0, kCodeCount - 9}}}), std::invalid_argument);
  EXPECT_THROW(load({{kFirst, {{8, 1, 1'000}, 5, 0}}}), std::invalid_argument);
  EXPECT_THROW(load({{kFirst, {kTerms, 5, kNoVersion}}}), std::invalid_argument);
  EXPECT_THROW(load({LimitChanges{}}), std::invalid_argument);
  EXPECT_THROW(load({{kFirst}, {kFirst}}), std::invalid_argument);
  EXPECT_THROW(load({{kFirst}}, {{{1}, 3}}), std::invalid_argument);
  EXPECT_THROW(load({{kFirst}}, {{{2}, 0}, {{1}, 0}}), std::invalid_argument);
}

}  // namespace
}  // namespace sluice
