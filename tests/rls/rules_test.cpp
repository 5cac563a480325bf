// Which rule and which counter a descriptor gets, and what a request's rules decide together.
#include <fnmatch.h>
#include <gtest/gtest.h>

#include <random>

#include "tables/rls/descriptor_text.h"
#include "tests/rls/rig.h"

namespace sluice::test {
namespace {

TEST(RlsPattern, AgreesWithFnmatch) {
  std::mt19937_64 random(1);
  const auto text_of = [&](std::string_view letters) {
    std::string text(random() % 8, ' ');
    for (char& byte : text) byte = letters[random() % letters.size()];
    return text;
  };
  for (int round = 0; round < 100'000; ++round) {
    const std::string pattern = text_of("ab*"), value = text_of("aab/*");
    ASSERT_EQ(fits_pattern(pattern, value), fnmatch(pattern.c_str(), value.c_str(), 0) == 0) << pattern << " " << value;
  }
}

TEST(RlsRules, AValueBeatsAPatternWhichBeatsNoValue) {
  RlsRig rig({{"k", "", per_day(10)}, {"k", "a*", per_day(20)}, {"k", "ab*", per_day(30)}, {"k", "abc", per_day(40)}});
  EXPECT_EQ(rig.call({{{"k", "x"}}, {{"k", "abx"}}, {{"k", "ab*"}}, {{"k", "abc"}}, {{"k", ""}}, {{"K", "x"}}}),
            "OK 9 19 29 39 9 0");
}

TEST(RlsRules, NamesDoNotRunTogether) {
  RlsRig rig({{"a_b", "", per_day(5)}, {"a", "", per_day(5)}, {"a", "b", per_day(7)}});
  EXPECT_EQ(rig.call({{{"a_b", "c"}}, {{"a", "b_c"}}, {{"a", "b"}}, {{"a_b", ""}}}), "OK 4 4 6 4");
}

TEST(RlsRules, TheDeepestRuleMatchesAndALongerDescriptorDoesNot) {
  RlsNode node{"k", "", per_day(5)};
  for (size_t depth = 1; depth < kMaxRlsDepth; ++depth) node = {.key = "k", .children = {node}};
  RlsRig rig({node});
  const auto of_size = [](size_t size) { return RlsEntries(size, {"k", "v"}); };
  EXPECT_EQ(rig.call({of_size(kMaxRlsDepth), of_size(kMaxRlsDepth + 1), of_size(kMaxRlsDepth - 1), {}}), "OK 4 0 0 0");
}

// Saved counters are found by these hashes.
TEST(RlsRules, CountersKeepTheirNames) {
  const RlsRig rig({{.key = "k", .value = "a*", .limit = per_day(1), .share_threshold = true}});
  const RlsRoot& root = *rig.tree().find("shop");
  const auto id_of = [&](const RlsEntries& entries, RlsUnit unit) {
    return rls_counter_id(root, entries, rig.tree().match(root, entries), unit);
  };
  EXPECT_EQ(id_of({{"k", "ab"}}, RlsUnit::day), 3194581805749774992U);
  EXPECT_EQ(id_of({{"k", "ab"}}, RlsUnit::week), 9272281980385403760U);
  EXPECT_EQ(id_of({{"j", std::string(300, 'v')}, {"i", ""}}, RlsUnit::second), 15343417402492247749U);
}

TEST(RlsRules, QuotaRulesRefuseOnlyIfAllAreOver) {
  const auto quota = [](const char* key, RlsLimit limit, bool is_shadow = false) {
    return RlsNode{.key = key, .limit = std::move(limit), .shadow_mode = is_shadow, .quota_mode = true};
  };
  for (const bool is_free : {false, true}) {
    RlsRig rig({quota("a", per_day(0)), quota("b", per_day(1)), quota("c", {}), quota("d", per_day(0), true)},
               {is_free});
    EXPECT_EQ(rig.call({{{"a"}}, {{"b"}}}), "OK over 0");
    EXPECT_EQ(rig.call({{{"a"}}, {{"b"}}}), "OVER over over");
    EXPECT_EQ(rig.call({{{"a"}}, {{"c"}}}), "OK over 4294967295");
    EXPECT_EQ(rig.call({{{"a"}}, {{"d"}}}), "OK over 0");
  }
}

TEST(RlsRules, FreeRefusalsChargeOnlyTheRulesThatAskForIt) {
  RlsRig rig({{"small", "", per_day(2)},
              {"large", "", per_day(10)},
              {.key = "budget", .limit = per_day(10), .charges_refusals = true}},
             {.refusals_are_free = true});
  EXPECT_EQ(rig.call({{{"small"}}, {{"large"}}, {{"budget"}}}, 3), "OVER over 10 7");
  EXPECT_EQ(rig.call({{{"small"}}}, 3), "OVER over");
  EXPECT_EQ(rig.call({{{"small"}}, {{"large"}}}, 2), "OK 0 8");
  EXPECT_EQ(rig.call({{{"budget"}}}, 8), "OVER over");
  EXPECT_EQ(rig.call({{{"budget"}}}, 1), "OVER over");
}

TEST(RlsRules, TheLargestRequestIsOneGroup) {
  RlsRig rig({{"k", "", per_day(kMaxRlsDescriptors + 1)}}, {.refusals_are_free = true});
  const std::vector<RlsEntries> all(kMaxRlsDescriptors, {{"k", "v"}});
  EXPECT_TRUE(rig.call(all).ends_with(" 2 1"));
  EXPECT_TRUE(rig.call(all).starts_with("OVER 1 over"));
  EXPECT_EQ(rig.call({{{"k", "v"}}}), "OK 0");
}

TEST(RlsDescriptorText, HidesCredentials) {
  const RlsRig rig({{"X-Api-Key", "", per_day(1)}, {.key = "path", .value = "/a*", .share_threshold = true}});
  const auto text_of = [&](const RlsEntries& entries) {
    return std::string(DescriptorText(entries, rig.tree().match(*rig.tree().find("shop"), entries)).text());
  };
  EXPECT_EQ(text_of({{"path", "/abc"}, {"user", "ann"}}), "path=/a* user=ann");
  for (const RlsEntry& entry :
       RlsEntries{{"X-Api-Key", "s3"}, {"user", "Bearer s3"}, {"my_token", "s3"}, {"u", "eyJs3"}}) {
    EXPECT_TRUE(text_of({entry}).starts_with(std::string(entry.key) + "=digest:")) << text_of({entry});
  }
  EXPECT_EQ(text_of({{"user", std::string(1000, 'v')}, {"a", "b"}}).size(), 96U);
}

}  // namespace
}  // namespace sluice::test
