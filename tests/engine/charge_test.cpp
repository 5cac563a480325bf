// Charges of more buckets than a check has, on more than one shard.
#include "engine/admission/charge.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "tests/engine/rig.h"

namespace sluice::test {
namespace {

const Policy kPolicy{.name = "p", .subscription = Limit{1, 20}};

class Charge : public testing::Test {
 protected:
  // Bucket `number` lies on the shard of that number's parity.
  BucketCharge read(uint64_t number, uint64_t cost) {
    Rig& rig = rigs[number % 2];
    Probe probe{XXH3_64bits(&number, sizeof number) | 1};
    rig.shard.table().locate({&probe, 1});
    return {rig.shard, probe.key, rig.shard.find_entry(probe), *rig.policies->find("p")->common.subscription, cost};
  }

  ChargeResult charge(const std::map<uint64_t, uint64_t>& costs, OnFull on_full = OnFull::deny) {
    std::vector<BucketCharge> buckets;
    buckets.reserve(costs.size());
    for (const auto& [number, cost] : costs) buckets.push_back(read(number, cost));
    std::span all(buckets);
    return charge_all(all, on_full);
  }

  std::array<Rig, 2> rigs{Rig(kPolicy, 100), Rig(kPolicy, 100)};
};

// There are more names than fit, so inserts move entries and fail part of the way through a charge.
TEST_F(Charge, IsAllOrNoneForAnyNumberOfBuckets) {
  constexpr uint64_t kNameCount = 360;
  std::mt19937_64 random(1);
  std::map<uint64_t, uint64_t> spent;
  std::map<ChargeResult, int> seen;
  for (int round = 0; round < 3'000; ++round) {
    std::map<uint64_t, uint64_t> costs;
    for (uint64_t count = 1 + random() % 8; count > 0; --count) costs[random() % kNameCount] += 1 + random() % 3;
    const bool all_can_pay = std::all_of(costs.begin(), costs.end(), [&](const auto& each) {
      return (spent.contains(each.first) ? spent[each.first] : 0) + each.second <= 20;
    });
    const ChargeResult result = charge(costs, round % 4 == 0 ? OnFull::admit : OnFull::deny);
    ++seen[result];
    ASSERT_EQ(result != ChargeResult::refused, all_can_pay);
    for (const auto& [number, cost] : costs) {
      if (result == ChargeResult::charged ||
          (result == ChargeResult::charged_existing_only && spent.contains(number))) {
        spent[number] += cost;
      }
    }
    for (uint64_t number = 0; number < kNameCount; ++number) {
      ASSERT_EQ(read(number, 0).tokens(), spent.contains(number) ? 20 - spent[number] : 20) << "round " << round;
    }
    ASSERT_EQ(rigs[0].live_count() + rigs[1].live_count(), spent.size());
  }
  EXPECT_EQ(seen.size(), 4U);
}

// A full bucket is what an insert drops to make room, and the buckets of a charge are full until it is written.
TEST_F(Charge, DropsNoneOfItsOwnBucketsToMakeRoom) {
  std::map<uint64_t, uint64_t> costs;
  for (uint64_t number = 0; number < 400; number += 2) costs[number] = 1;
  EXPECT_EQ(charge(costs), ChargeResult::no_room);
  EXPECT_EQ(rigs[0].live_count(), 0U);
  costs.erase(costs.find(260), costs.end());
  EXPECT_EQ(charge(costs), ChargeResult::charged);
  for (const auto& [number, cost] : costs) EXPECT_EQ(read(number, 0).tokens(), 19U);
}

}  // namespace
}  // namespace sluice::test
