// Whatever happens to the ledger's files, reading them gives every change that was written or says that they are
// damaged, and changes none of them.
#include "io/pools/ledger.h"

#include <fstream>
#include <random>
#include <sstream>

#include "tests/pools/rig.h"

namespace sluice::pools {
namespace {

using Files = std::map<std::string, std::string>;  // the bytes, by name

constexpr size_t kBlockBytes = 4096;

Files files_in(const TemporaryFolder& folder) {
  Files files;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path)) {
    std::ostringstream bytes;
    bytes << std::ifstream(entry.path(), std::ios::binary).rdbuf();
    files[entry.path().filename()] = bytes.str();
  }
  return files;
}

auto contents_of(const Records& records) {
  return std::tie(records.counters.last_machine, records.subscriptions, records.definitions, records.activities,
                  records.machines);
}

// A ledger that was closed after five claims, opened again for five more, and then left as a kill would leave it.
class KilledLedger : public testing::Test {
 protected:
  KilledLedger() {
    const TemporaryFolder folder;
    Rig rig({.max_ready = 3, .min_ready = 3});
    for (int run = 0; run < 2; ++run) {
      Ledger ledger(folder.ledger());
      for (int count = 0; count < 5; ++count) {
        earlier_receipt_ = files_in(folder)["pools.receipt"];
        rig.settle().claim();
        ledger.write(rig.fleet.take_changes());
      }
      files_ = files_in(folder);
      written_ = ledger.read();
    }
  }

  // Returns false if the files are refused as damaged.
  [[nodiscard]] bool opens(const Files& files) const {
    const TemporaryFolder folder;
    for (const auto& [name, bytes] : files) std::ofstream(folder.path + '/' + name, std::ios::binary) << bytes;
    bool is_sound = true;
    try {
      const Records records = Ledger(folder.ledger()).read();
      EXPECT_TRUE(contents_of(records) == contents_of(written_));
    } catch (const DatabaseError& error) {
      EXPECT_EQ(error.kind, DatabaseError::Kind::damaged) << error.what();
      is_sound = false;
    }
    EXPECT_TRUE(files_in(folder) == files);
    return is_sound;
  }

  [[nodiscard]] Files with(const std::string& name, std::string bytes) const {
    Files files = files_;
    files[name] = std::move(bytes);
    return files;
  }

  [[nodiscard]] Files without(const std::string& name) const {
    Files files = files_;
    files.erase(name);
    return files;
  }

  Files files_;
  Records written_;
  std::string earlier_receipt_;  // from before the last write
};

TEST_F(KilledLedger, NeedsOnlyItsDatabaseAndItsLog) {
  EXPECT_TRUE(opens(files_));
  EXPECT_TRUE(opens(without("pools.db-shm")));
  EXPECT_TRUE(opens(without("pools.receipt")));
  EXPECT_FALSE(opens(without("pools.db-wal")));
  EXPECT_FALSE(opens(without("pools.db")));
}

TEST_F(KilledLedger, OpensIfTheKillCameBeforeTheReceiptOrToreIt) {
  EXPECT_TRUE(opens(with("pools.receipt", earlier_receipt_)));
  for (const size_t at : {size_t{0}, kBlockBytes}) {
    EXPECT_TRUE(opens(with("pools.receipt", std::string(files_["pools.receipt"]).replace(at, 4, "torn"))));
  }
  EXPECT_FALSE(opens(with("pools.receipt", "")));
}

TEST_F(KilledLedger, NoticesEveryCutOfItsLog) {
  const std::string& log = files_["pools.db-wal"];
  for (size_t size = 0; size < log.size(); size += 1999) {
    EXPECT_FALSE(opens(with("pools.db-wal", log.substr(0, size)))) << size;
  }
}

TEST_F(KilledLedger, LosesNothingToACutOfItsDatabase) {
  const std::string& database = files_["pools.db"];
  for (size_t size = 0; size < database.size() && !HasFailure(); size += 1024) {
    SCOPED_TRACE(size);
    std::ignore = opens(with("pools.db", database.substr(0, size)));
  }
}

TEST_F(KilledLedger, LosesNothingToAFlippedBit) {
  std::mt19937_64 random(1);
  for (const char* name : {"pools.db", "pools.db-wal", "pools.db-shm", "pools.receipt"}) {
    for (int round = 0; round < 100 && !HasFailure(); ++round) {
      std::string bytes = files_[name];
      // Half of the flips are near the end of a page, where SQLite keeps the rows.
      size_t at = random() % bytes.size();
      if (round % 2 == 0) at = std::min(at | (kBlockBytes - 128), bytes.size() - 1);
      bytes[at] = static_cast<char>(bytes[at] ^ (1 << (random() % 8)));
      SCOPED_TRACE(std::string(name) + " at " + std::to_string(at));
      std::ignore = opens(with(name, bytes));
    }
  }
}

TEST_F(KilledLedger, NoticesARowThatChangedButIsStillValid) {
  std::string database = files_["pools.db"];
  EXPECT_FALSE(opens(with("pools.db", database.replace(database.find("spare"), 5, "spore"))));
}

TEST(LedgerOfVersionOne, IsConvertedByItsFirstWriteWithNothingLost) {
  const TemporaryFolder folder;
  std::filesystem::copy_file(SLUICE_SOURCE_DIR "/tests/pools/ledger-v1.db", folder.ledger());
  const Files released = files_in(folder);
  const Records before = Ledger(folder.ledger()).read();
  EXPECT_THAT(before.machines, testing::SizeIs(4));
  EXPECT_TRUE(files_in(folder) == released);

  Ledger(folder.ledger()).write({.counters = before.counters});
  const Records after = Ledger(folder.ledger()).read();
  EXPECT_TRUE(contents_of(after) == contents_of(before));
  EXPECT_EQ(query<uint64_t>(Database::inspect(folder.ledger()), "PRAGMA user_version"), 3);
  std::ofstream(folder.ledger()) << released.at("pools.db");
  EXPECT_THROW(std::ignore = Ledger(folder.ledger()).read(), DatabaseError) << "its receipt counts the write";
}

}  // namespace
}  // namespace sluice::pools
