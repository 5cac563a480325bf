#include <random>

#include "engine/pool_sizing/sizing.h"
#include "tests/pools/rig.h"
#include "tools/input/demand_file.h"

namespace sluice::pools {
namespace {

using testing::HasSubstr;
using Demand = std::vector<DemandStep>;

Demand demand_in(const std::string& text) {
  LineReader lines("demand.csv", text);
  return read_demand(lines);
}

TEST(DemandFile, GivesTheSameStepsHoweverItIsSaved) {
  for (const char* text : {
           "time,instances\n0,2\n60,5\n60,1\n",
           "\xEF\xBB\xBFWeb tier\r\n\r\nInstances;Note;Time\r\n2,00;a;100\r\n;;\r\n5;\"b;c\";160\r\n1;;160",
           "time\tinstances\n2024-03-01T10:00:00Z\t2.0\n2024-03-01 11:01 +01:00\t5\n1709287260\t1\n",
       }) {
    EXPECT_EQ(demand_in(text), (Demand{{0, 2}, {60'000, 5}, {60'000, 1}})) << text;
  }
}

TEST(DemandFile, CountsComeInAnyOrder) {
  EXPECT_EQ(demand_in("time,instances\n70,1\n10,2\n40,5\n"), (Demand{{0, 2}, {30'000, 5}, {60'000, 1}}));
}

TEST(DemandFile, JobsComeInAnyOrderAndEqualTimesApplyInFileOrder) {
  EXPECT_EQ(demand_in("start,end\n10,20\n20,20\n"), (Demand{{0, 0}, {0, 1}, {10'000, 0}, {10'000, 1}, {10'000, 0}}));
  EXPECT_EQ(demand_in("start,end\n20,21\n10,20\n"), (Demand{{0, 0}, {0, 1}, {10'000, 2}, {10'000, 1}, {11'000, 0}}));
}

TEST(DemandFile, AFaultIsNamedWithItsLine) {
  const std::pair<const char*, const char*> faults[] = {
      {"", "it is empty"},
      {"when,count\n0,1\n", "time, instances or with start, end"},
      {"start,end\n", "no rows"},
      {"time,instances\n0,1\nsoon,2\n", "demand.csv:3: the time \"soon\" cannot be read"},
      {"time,instances\n5,1\n5,3\n4,2\n", "demand.csv:3: line 2 has another count for the same time"},
      {"time,instances\n0,-1\n", "demand.csv:2: instances \"-1\""},
      {"time,instances\n0,1.5\n", "demand.csv:2: instances \"1.5\""},
      {"time,instances\n0,1.000\n", "demand.csv:2: instances \"1.000\""},
      {"time,instances\n0,100001\n", "from 0 to 100000"},
      {"time,instances\n0\n", "demand.csv:2: instances \"\""},
      {"start,end\n5,4\n", "demand.csv:2: end \"4\" is before"},
  };
  for (const auto& fault : faults) {
    EXPECT_THAT([&] { demand_in(fault.first); }, testing::ThrowsMessage<std::runtime_error>(HasSubstr(fault.second)));
  }
}

TEST(PoolSimulation, AMachineDueAtTheSameInstantIsReadyFirst) {
  EXPECT_EQ(simulate(Demand{{0, 0}, {0, 1}, {300'000, 2}}, {1, 1}, {}).cold, 0);
  EXPECT_EQ(simulate(Demand{{0, 0}, {0, 1}, {299'999, 2}}, {1, 1}, {}).cold, 1);
}

// Three machines wait an hour, and four instances then take them and one more.
TEST(PoolSimulation, GivesWaitsHoursAndCostForEachState) {
  const Demand demand{{0, 0}, {3'600'000, 4}, {7'200'000, 4}};
  for (const auto& [power, wait_ms, cost] :
       {std::tuple(Power::running, 0, 333), {Power::deallocated, 60'000, 33}, {Power::hibernated, 30'000, 33}}) {
    const Outcome outcome = simulate(demand, {3, 0, power}, {.prices = {100, 10, 1}});
    EXPECT_EQ(outcome.warm_percent(), 75);
    EXPECT_EQ(outcome.median_wait_ms, wait_ms);
    EXPECT_EQ(outcome.p95_wait_ms, 300'000);
    EXPECT_EQ(outcome.worst_wait_ms, 300'000);
    EXPECT_DOUBLE_EQ(outcome.idle_machine_hours, 3);
    EXPECT_DOUBLE_EQ(outcome.cost, cost);
  }
}

TEST(PoolSimulation, AgreesWithTwoOtherModelsOnARealTrace) {
  const std::string path = SLUICE_SOURCE_DIR "/../shared/pools/demand.csv";
  if (!std::filesystem::exists(path)) GTEST_SKIP() << "../shared/pools/demand.csv is absent";
  LineReader lines(path);
  const Demand demand = read_demand(lines);
  const uint64_t rows[][4] = {{100, 0, 0, 1651}, {150, 0, 636, 1015}, {227, 0, 1651, 0},
                              {5, 5, 1552, 99},  {10, 10, 1630, 21},  {21, 21, 1651, 0}};
  for (const auto& [max, min, warm, cold] : rows) {
    const Outcome outcome = simulate(demand, {max, min}, {});
    EXPECT_EQ(std::pair(outcome.warm, outcome.cold), std::pair(warm, cold)) << "max " << max << ", min " << min;
  }
}

TEST(PoolSizing, FindsThePoolThatTryingThemAllFinds) {
  constexpr uint64_t kPeak = 6;
  for (uint64_t seed = 1; seed <= 12; ++seed) {
    std::mt19937_64 random(seed);
    Demand demand(1);
    while (demand.size() < 25) demand.push_back({demand.back().time_ms + random() % 900'000, random() % (kPeak + 1)});
    const auto power = static_cast<Power>(seed % 3);
    const double percent = 50 + 10 * static_cast<double>(seed % 6);
    double least_cost = 1e9;
    for (uint64_t max = 0; max <= 2 * kPeak; ++max) {
      for (uint64_t min = 0; min <= max; ++min) {
        const Outcome outcome = simulate(demand, {max, min, power}, {});
        if (outcome.warm_percent() >= percent) least_cost = std::min(least_cost, outcome.cost);
      }
    }
    std::vector<double> shares;
    const Sizing sizing = find_sizes(demand, percent, {&power, 1}, {}, [&](double share) { shares.push_back(share); });
    EXPECT_DOUBLE_EQ(sizing.choices.at(0).cost, least_cost) << "seed " << seed;
    for (const Outcome& choice : sizing.choices) EXPECT_GE(choice.warm_percent(), percent);
    EXPECT_TRUE(std::is_sorted(shares.begin(), shares.end()));
    EXPECT_EQ(shares.back(), 1);
  }
}

}  // namespace
}  // namespace sluice::pools
