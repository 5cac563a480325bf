#include "tables/buckets/bucket_table.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <random>

#include "tables/buckets/table_memory.h"

namespace sluice {
namespace {

constexpr auto kKeepAll = [](Slot) { return true; };

struct OwnedTable {
  explicit OwnedTable(uint64_t count)
      : memory(BucketTable::bytes_for(count)), table(BucketTable::create(memory.bytes(), count)) {}

  TableMemory memory;
  BucketTable table;
};

// Fails the test if a key is in two slots.
std::map<uint64_t, uint64_t> entries_of(const BucketTable& table) {
  std::map<uint64_t, uint64_t> entries;
  for (const Line& line : table.lines()) {
    for (unsigned index = 0; index < kSlotsPerLine; ++index) {
      if (line.keys[index] == 0) continue;
      EXPECT_TRUE(entries.emplace(line.keys[index], line.states[index]).second);
    }
  }
  return entries;
}

TEST(BucketTable, TakesTwentyBytesABucket) {
  EXPECT_EQ(BucketTable::bytes_for(10'000'000) / 10'000'000, 20U);
  EXPECT_THROW(BucketTable::bytes_for(kMaxBuckets + 1), std::invalid_argument);
}

TEST(BucketTable, FillsPast94PercentEvenWithOnePlacement) {
  OwnedTable owned(20'000);
  std::mt19937_64 random(1);
  while (owned.table.insert(bucket_key(0, random()), 0, BucketTable::kDeepSearchLines, kKeepAll)) continue;
  EXPECT_GT(owned.table.header().live_count * 100, owned.table.lines().size() * kSlotsPerLine * 94);
}

TEST(BucketTable, AgreesWithAMapThroughMovesDropsAndFailures) {
  OwnedTable owned(100);
  BucketTable& table = owned.table;
  std::map<uint64_t, uint64_t> expected;
  std::mt19937_64 random(2);
  const auto drop_a_few = [&](Slot slot) { return slot.state() % 16 != 0 || expected.erase(slot.key()) == 0; };
  int failure_count = 0;
  for (int step = 0; step < 5'000; ++step) {
    const uint64_t key = bucket_key(0, std::mt19937_64(random() % 400)());
    const Slot slot = table.find(key);
    ASSERT_EQ(static_cast<bool>(slot), expected.contains(key));
    if (slot) {
      ASSERT_EQ(slot.state(), expected[key]);
      if (random() % 3 != 0) continue;
      table.erase(slot);
      expected.erase(key);
    } else if (const uint64_t state = random(); table.insert(key, state, 2 + random() % 40, drop_a_few)) {
      expected[key] = state;
    } else {
      ++failure_count;
    }
  }
  EXPECT_EQ(entries_of(table), expected);
  EXPECT_EQ(table.header().live_count, expected.size());
  EXPECT_GT(failure_count, 0);
}

TEST(BucketTable, RecoverKeepsOneCopyAtEveryStageOfAMove) {
  constexpr uint64_t kKey = 0x1234'5678'9ABC'DEF1;
  OwnedTable owned(1'000);
  BucketTable& table = owned.table;
  const Slot first = table.insert(kKey, 7, 2, kKeepAll);
  first.line->keys.fill(2);
  const Slot second = table.insert(kKey, 7, 2, kKeepAll);
  first.line->keys.fill(0);
  ASSERT_NE(first.line, second.line);

  for (const auto& [in_first, in_second] : {std::pair{true, false}, {true, true}, {false, true}}) {
    first.key() = in_first ? kKey : 0;
    second.key() = in_second ? kKey : 0;
    table.header().moving_key = kKey;
    table.recover();
    EXPECT_EQ(entries_of(table), (std::map<uint64_t, uint64_t>{{kKey, 7}}));
    EXPECT_EQ(table.header().live_count, 1U);
    EXPECT_EQ(table.header().moving_key, 0U);
  }
}

// A child process keeps the entries of a crowded table moving, and is killed wherever it happens to be.
TEST(BucketTable, AKillLosesNoEntry) {
  const size_t byte_count = BucketTable::bytes_for(200);
  void* shared = mmap(nullptr, byte_count, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  ASSERT_NE(shared, MAP_FAILED);
  BucketTable table = BucketTable::create({static_cast<std::byte*>(shared), byte_count}, 200);
  std::mt19937_64 random(3);
  while (table.header().live_count < 255) table.insert(random() | 1, random() | 1, 64, kKeepAll);
  const std::map<uint64_t, uint64_t> before = entries_of(table);

  for (int round = 0; round < 50; ++round) {
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
      random.seed(round);
      ualarm(500, 0);
      for (;;) {
        if (const Slot slot = table.insert(random() | 1, 0, 64, kKeepAll)) table.erase(slot);
      }
    }
    int status = 0;
    waitpid(child, &status, 0);
    ASSERT_EQ(WTERMSIG(status), SIGALRM);
    table.recover();
    for (const auto& [key, state] : entries_of(table)) {
      if (state == 0) table.erase(table.find(key));
    }
    ASSERT_EQ(entries_of(table), before);
    ASSERT_EQ(table.header().live_count, before.size());
  }
  munmap(shared, byte_count);
}

}  // namespace
}  // namespace sluice
