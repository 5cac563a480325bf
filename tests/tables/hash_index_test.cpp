#include "tables/hash_index.h"

#include <gtest/gtest.h>

#include <random>

namespace sluice {
namespace {

TEST(HashIndex, AnEmptyOneFindsNothing) { EXPECT_EQ(HashIndex().find(7), nullptr); }

// `crowding` gives every hash its home in the last lines, so that they overflow and wrap round to the first.
TEST(HashIndex, FindsWhatWasAddedEvenWhenLinesSpill) {
  for (const uint64_t crowding : {uint64_t{0}, ~uint64_t{0} << 56}) {
    for (const uint32_t count : {1, 2, 5, 6, 11, 1000}) {
      std::mt19937_64 random(count);
      std::vector<uint64_t> hashes;
      HashIndex index(count);
      for (uint32_t value = 0; value < count; ++value) index.at(hashes.emplace_back(random() | crowding), value);
      for (uint32_t value = 0; value < count; ++value) {
        EXPECT_EQ(index.at(hashes[value], count), value);
        ASSERT_NE(index.find(hashes[value]), nullptr);
        EXPECT_EQ(*index.find(hashes[value]), value);
        EXPECT_EQ(index.find(random() | crowding), nullptr);
      }
    }
  }
}

}  // namespace
}  // namespace sluice
