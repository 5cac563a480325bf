#include "io/state/history_format_1.h"

#include <gtest/gtest.h>

#include <vector>

namespace sluice {
namespace {

struct Version {
  uint64_t first_code;
  uint64_t parent_code = kNoVersion;
  uint64_t since_ms = 0;
  uint64_t dropped_ms = 0;
};

LimitHistory decode(const std::vector<Version>& versions, const std::vector<uint64_t>& assignment_words) {
  std::vector<uint64_t> words;
  for (const Version& each : versions) {
    words.insert(words.end(), {9, 1, 1'000, 0, each.first_code, each.parent_code, each.since_ms, each.dropped_ms});
  }
  return decode_format_1(1, words, assignment_words);
}

TEST(Format1, EachPathOfTheTreeBecomesATimeline) {
  constexpr Terms kTerms{9, 1, 1'000};
  const LimitHistory history = decode({{0, kNoVersion, 3}, {10, 0, 5}, {20, 10, 7}, {30, kNoVersion, 0, 8}},
                                      {1, 0, 0, /**/ 1, 4, 20, /**/ 1, 5, 20, /**/ 2, 0, 30});
  ASSERT_EQ(history.timelines().size(), 3U);
  EXPECT_EQ(history.timelines()[1].changes, (LimitChanges{{kTerms, 0, 0}, {kTerms, 5, 10}, {kTerms, 7, 20}}));
  EXPECT_EQ(history.assignments()[2].timeline, 1U);
  EXPECT_FALSE(history.assignments()[0].is_dropped);
  EXPECT_TRUE(history.assignments()[3].is_dropped);
}

TEST(Format1, ATreeThatIsUnsoundIsRefused) {
  EXPECT_THROW(decode({{0, 10}, {10, 0}}, {1, 0, 0}), DamagedState);
  EXPECT_THROW(decode({{0, 77}}, {1, 0, 0}), DamagedState);
  EXPECT_THROW(decode({{0}}, {1, 0, 3}), DamagedState);
  EXPECT_THROW(decode({{0}, {9, 0}}, {1, 0, 9}), std::invalid_argument);
}

}  // namespace
}  // namespace sluice
