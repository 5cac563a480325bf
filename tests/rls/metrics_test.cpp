#include <gmock/gmock.h>

#include <map>
#include <set>
#include <thread>

#include "tests/rls/rig.h"

namespace sluice::test {
namespace {

using testing::ElementsAre;
using testing::Pair;

std::map<std::string, uint64_t> total_hits_of(const RlsRig& rig) {
  std::map<std::string, uint64_t> totals;
  rig.series->for_each([&](uint16_t series, const RlsSeriesTable::Labels& labels) {
    const uint64_t total = rig.hits.by_series[series].total;
    if (total > 0) totals[std::string(labels.key1.text()) + " " + std::string(labels.key2.text())] += total;
  });
  return totals;
}

TEST(RlsMetrics, LabelsShowTheValuesThatTheFileAsksFor) {
  const RlsNode detailed{.key = "b", .limit = per_day(9), .detailed_metric = true};
  const RlsNode plain{"c", "x*", per_day(9), {{"d", "", per_day(9)}}};
  RlsRig rig({{.key = "a", .children = {detailed, plain}},
              {.key = "e", .children = {plain}, .value_to_metric = true},
              {.key = "f", .value = "s*", .children = {detailed}, .share_threshold = true},
              {"ip", "192.0.2.9", RlsLimit{}}});
  rig.call({{{"a", "1"}, {"b", "p:q|r.s"}},
            {{"a", "1"}, {"c", "xy"}},
            {{"a", "2"}, {"c", "xz"}, {"d", "3"}},
            {{"e", "4"}, {"c", "xy"}},
            {{"f", "st"}, {"b", "5"}},
            {{"ip", "192.0.2.9"}},
            {{"none", "6"}}});
  EXPECT_THAT(total_hits_of(rig), ElementsAre(Pair("a c_x*", 2), Pair("a_1 b_p_q_r_s", 1), Pair("e_4 c_x*", 1),
                                              Pair("f_s* b_5", 1), Pair("ip_192_0_2_9 ", 1)));
}

TEST(RlsMetrics, HitsAreSplitAtTheThresholds) {
  RlsRig rig({{.key = "k", .limit = per_day(10), .shadow_mode = true}});
  const auto after = [&](uint32_t hits) {
    rig.call({{{"k", "v"}}}, hits);
    const RlsHits& counts = rig.hits.by_series[1];
    return std::vector{counts.total, counts.within_limit, counts.near_limit, counts.over_limit, counts.shadow_mode};
  };
  EXPECT_THAT(after(7), ElementsAre(7, 7, 0, 0, 0));
  EXPECT_THAT(after(2), ElementsAre(9, 9, 1, 0, 0));
  EXPECT_THAT(after(4), ElementsAre(13, 9, 2, 3, 3));
  EXPECT_THAT(after(5), ElementsAre(18, 9, 2, 8, 8));
}

TEST(RlsMetrics, CallersCannotUseUpTheSeries) {
  std::vector<RlsNode> nodes{{.key = "user", .limit = per_day(9), .detailed_metric = true}};
  for (int number = 0; number < 6'000; ++number) nodes.push_back({"id", std::to_string(number), per_day(9)});
  RlsRig rig(nodes);
  for (int number = 0; number < 8'000; ++number) rig.call({{{"user", std::to_string(number)}}});
  rig.own_limit = {5, RlsUnit::day};
  rig.call({{{"any", "thing"}}});
  rig.own_limit.reset();
  for (int number = 0; number < 6'000; ++number) rig.call({{{"id", std::to_string(number)}}});

  auto totals = total_hits_of(rig);
  EXPECT_EQ(totals.size(), RlsSeriesTable::kMaxSeries);
  EXPECT_EQ(totals["user "], 3'000U);
  EXPECT_EQ(totals["(own limit) "], 1U);
  EXPECT_EQ(totals["id_4996 "], 1U);
  EXPECT_EQ(totals["(other) "], 1'003U);
}

TEST(RlsMetrics, WorkersAgreeOnEachSeries) {
  RlsRig rig({{.key = "user", .limit = per_day(9), .detailed_metric = true}});
  std::vector<std::vector<uint16_t>> numbers(4);
  std::vector<std::thread> threads;
  threads.reserve(numbers.size());
  for (std::vector<uint16_t>& own : numbers) {
    threads.emplace_back([&] {
      const RlsRoot& root = *rig.tree().find("shop");
      for (int number = 0; number < 1'000; ++number) {
        const std::string value = std::to_string(number);
        const RlsEntries entries{{"user", value}};
        own.push_back(rig.series->series_for(root, entries, rig.tree().match(root, entries)));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const std::vector<uint16_t>& own : numbers) EXPECT_EQ(own, numbers.front());
  EXPECT_EQ(std::set(numbers.front().begin(), numbers.front().end()).size(), 1'000U);
}

}  // namespace
}  // namespace sluice::test
