// A mistake in our own code stops the process before it can spoil the saved state. Nothing in a file does.
#include <cstring>
#include <tuple>

#include "tests/state/restart_fixture.h"

namespace sluice::test {
namespace {

constexpr TableShape kShape{2, 16};
constexpr uint64_t kSeed = 7;
constexpr uint64_t kBootId = 1;

class TableFileDeathTest : public testing::Test {
 protected:
  TableFileDeathTest() { file.write_stamp({.boot_id = kBootId}); }

  std::vector<Line> memory = std::vector<Line>(TableFile::bytes_for(kShape) / sizeof(Line));
  std::span<std::byte> bytes = std::as_writable_bytes(std::span(memory));
  TableFile file = TableFile::create(bytes, kShape, kSeed);
};

TEST_F(TableFileDeathTest, AFileIsCreatedOnlyAtTheSizeOfItsShape) {
  EXPECT_DEATH(TableFile::create(bytes, {1, 16}, kSeed), "bytes_for");
}

TEST_F(TableFileDeathTest, OnlyItsOwnShardsHaveTables) { EXPECT_DEATH(std::ignore = file.table(2), "shard_count"); }

TEST_F(TableFileDeathTest, AnOpenedFileIsRecoveredOnceAndBeforeItIsStamped) {
  TableFile opened = TableFile::open(bytes, {LimitHistory(kSeed)}, kBootId);
  EXPECT_DEATH(opened.write_stamp({}), "in_use");
  opened.recover(kBootId);
  opened.write_stamp({});
  EXPECT_DEATH(opened.recover(kBootId), "opened");
}

TEST_F(TableFileDeathTest, AClosedFileIsNotUsedAgain) {
  file.stamp_closed();
  EXPECT_DEATH(std::ignore = file.table(0), "closed");
  EXPECT_DEATH(file.write_stamp({}), "in_use");
}

using StoreDeathTest = Restart;

TEST_F(StoreDeathTest, AHistoryWithAnotherSeedIsNotSaved) {
  for (const std::string& state_dir : {folder.string(), std::string()}) {
    options.state_dir = state_dir;
    const std::unique_ptr<BucketStore> store = open_bucket_store(options);
    EXPECT_DEATH(store->save_history(LimitHistory(store->opening_history().seed() + 1)), "seed");
  }
}

// The checksums are mended, so these files are accepted although no server could have written them.
TEST_F(Restart, ForgedCountersAndClocksReachNoAssertion) {
  start().drain(kUpdate);
  Files forged = stop();

  std::string& history = forged[kHistoryFileName];
  const SavedHistory saved = decode_history(std::as_bytes(std::span(history)));
  const std::vector<uint64_t> words = encode_history(saved.history, UINT64_MAX);
  history.assign(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint64_t));

  std::string& table = forged[kTableFileName];
  const auto forge = [&](size_t offset, uint64_t value) {
    std::memcpy(&table[sizeof(TableFileHead) + offset], &value, sizeof value);
  };
  forge(offsetof(TableHeader, live_count), UINT64_MAX);
  forge(offsetof(TableHeader, moving_key), 1);
  forge(offsetof(TableHeader, clock_ns), kLatestNs);
  for (Stamp& stamp : reinterpret_cast<TableFileHead*>(table.data())->stamps) {
    stamp.sequence = stamp.history_revision = UINT64_MAX;
    stamp.tables_checksum = checksum_of(std::as_bytes(std::span(table)).subspan(sizeof(TableFileHead)));
    stamp.checksum = checksum_of_record(stamp);
  }

  policies.policies = {update_vm(20)};  // so that a new revision is saved
  for (const uint32_t shard_count : {2, 3}) {
    put_back(forged);
    options.shard_count = shard_count;
    EXPECT_EQ(start().left(kUpdate), 20) << "the forged clock is centuries ahead";
    stop();
    EXPECT_THAT(warnings, testing::IsEmpty());
  }
}

}  // namespace
}  // namespace sluice::test
