// --live-state, and a store that starts over, with and without it.
#include <thread>

#include "io/state/table_snapshot.h"
#include "tests/state/restart_fixture.h"

namespace sluice::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Live : public Restart {
 protected:
  Live() { options.live_dir = live; }
  ~Live() override {
    node.reset();
    for (const fs::path& each : {live, spare}) fs::remove_all(each);
  }

  // Imitates a kill just after the start, when the disk had `saved`, with the charges since only in the live folder.
  void kill_with(const Files& saved, const std::string& origin) {
    fs::remove_all(spare);
    fs::copy(live, spare);
    node.reset();
    fs::remove_all(live);
    fs::rename(spare, live);
    std::ofstream(live / "buckets.origin") << origin;
    restore(saved);
  }

  // Unlike put_back(), it keeps the folder itself.
  void restore(const Files& contents) {
    for (const auto& file : fs::directory_iterator(folder)) fs::remove(file);
    for (const auto& [name, bytes] : contents) std::ofstream(folder / name) << bytes;
  }

  // Leaves 9 tokens on the disk and 4 in the live folder. Returns the folder as a clean stop left it, with 9.
  Files charge_and_kill() {
    start().decide({"UpdateVM", "sub", "vm", "", 3});
    Files backup = stop();
    start();
    const std::string origin = (std::ostringstream() << std::ifstream(live / "buckets.origin").rdbuf()).str();
    const Files saved = files();
    node->decide({"UpdateVM", "sub", "vm", "", 5});
    kill_with(saved, origin);
    return backup;
  }

  const fs::path live = "/dev/shm/sluice-live-" + std::to_string(getpid());
  const fs::path spare = live.native() + "-spare";
};

TEST_F(Live, AStopLeavesAllOnTheDiskAndNothingInMemory) {
  start();
  charge_tenants(300);
  Files stopped = stop();
  EXPECT_EQ(stopped.size(), 2U);
  EXPECT_TRUE(fs::is_empty(live));
  options.live_dir.clear();
  start();
  expect_tenants_charged(300);
  EXPECT_THAT(warnings, IsEmpty());
  stopped[kTableFileName].back() ^= 1;  // only the checksum of a clean stop finds this
  expect_set_aside(stopped);
}

TEST_F(Live, TheLiveCopyWinsAfterAKillAlsoInAnotherShape) {
  charge_and_kill();
  options.shard_count = 3;
  EXPECT_EQ(start().left(kUpdate), 4);
  options.live_dir.clear();
  EXPECT_EQ(start().left(kUpdate), 4);
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Live, AStateFolderThatWasUsedSinceWins) {
  charge_and_kill();
  options.live_dir.clear();
  start().decide(kUpdate);
  options.live_dir = live;
  EXPECT_EQ(start().left(kUpdate), 8);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("give way")));
}

TEST_F(Live, ARestoredStateFolderWins) {
  restore(charge_and_kill());
  EXPECT_EQ(start().left(kUpdate), 9);
}

TEST_F(Live, AnEmptiedStateFolderWins) {
  charge_and_kill();
  restore({});
  EXPECT_EQ(start().left(kUpdate), 12);
}

TEST_F(Live, AnotherStateFolderWinsThoughItIsAnExactCopy) {
  charge_and_kill();
  fs::copy(folder, spare);
  options.state_dir = spare;
  EXPECT_EQ(start().left(kUpdate), 9);
}

TEST_F(Live, ADamagedLiveCopyGivesWayToTheDisk) {
  charge_and_kill();
  fs::resize_file(live / kTableFileName, 1000);
  EXPECT_EQ(start().left(kUpdate), 9);
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("the live ones are damaged")));
}

TEST_F(Live, AStateFolderIsNeverTakenForALiveOne) {
  start().drain(kUpdate);
  const Files stopped = stop();
  options.live_dir = folder;
  EXPECT_THAT(refusal(), HasSubstr("the same folder"));
  options.state_dir = live;
  EXPECT_THAT(refusal(), HasSubstr("holds the buckets of a --state folder"));
  EXPECT_TRUE(files() == stopped);
}

class StartingOver : public Live, public testing::WithParamInterface<bool> {
 protected:
  StartingOver() {
    if (!GetParam()) options.live_dir.clear();
  }

  static void empty(const BucketTable& table) {
    std::fill(table.lines().begin(), table.lines().end(), Line{});
    table.header().live_count = table.header().clock_ns = table.header().swept_ms = 0;
  }
};

TEST_P(StartingOver, TellsTheClockThatWasSaved) {
  EXPECT_EQ(open_bucket_store(options)->saved_clock_ns(), 0U);
  start().pass_time(7 * kSecond);
  node->decide(kUpdate);
  node.reset();
  options.wall_ns += kDay;
  options.shard_count = 3;
  EXPECT_EQ(open_bucket_store(options)->saved_clock_ns(), kStart + 7 * kSecond);
}

TEST_P(StartingOver, TakesAnotherSeedAndAnEarlierTimeAndKeepsACopy) {
  start().drain(kUpdate);
  node.reset();
  auto store = open_bucket_store(options);
  EXPECT_EQ(store->keep_copy(), ".before-cluster-1");
  const Line* const lines = store->table(0).lines().data();
  for (const BucketTable& table : tables_of(*store, 2)) empty(table);
  const Rules rules({policies}, LimitHistory(42), kStart / kNsPerMs);
  store->start_over(rules.policies.history());
  store->note_time(kStart - kDay, kStart);
  store->save_history(rules.policies.history());
  EXPECT_EQ(store->table(0).lines().data(), lines);
  EXPECT_EQ(store->keep_copy(), ".before-cluster-2");
  store.reset();

  EXPECT_EQ(open_bucket_store(options)->opening_history().seed(), 42U);
  EXPECT_EQ(start().left(kUpdate), 12);
  EXPECT_EQ(stop().size(), 6U);
  for (const std::string name : {kTableFileName, kHistoryFileName}) {
    fs::rename(folder / (name + ".before-cluster-1"), folder / name);
  }
  EXPECT_EQ(start().left(kUpdate), 0);
  EXPECT_THAT(warnings, IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutLiveState, StartingOver, testing::Bool());

TEST_F(Restart, AKillWhileStartingOverIsNoDamage) {
  start();
  charge_tenants(300);
  node.reset();
  auto store = open_bucket_store(options);
  store->prepare_to_start_over();
  std::fill_n(store->table(0).lines().begin(), 100, Line{});
  const Files killed = files();
  store.reset();
  put_back(killed);
  EXPECT_EQ(start().left({"UpdateVM", "5", "vm"}), 12);
  EXPECT_THAT(warnings, IsEmpty());
  EXPECT_EQ(stop().size(), 2U);
}

TEST(TableSnapshot, NeverGivesAKeyTheStateOfAnother) {
  Line line = {};
  const std::jthread writer([&](const std::stop_token& stop) {
    for (uint64_t number = 1; !stop.stop_requested(); ++number) {
      std::atomic_ref(line.keys[0]).store(0, std::memory_order_release);
      std::atomic_ref(line.states[0]).store(number, std::memory_order_release);
      std::atomic_ref(line.keys[0]).store(number, std::memory_order_release);
      if (number % 1000 == 0) std::this_thread::yield();
    }
  });
  for (int seen_count = 0; seen_count < 2'000'000;) {
    Line copy;
    snapshot_lines(std::as_bytes(std::span(&line, 1)), std::as_writable_bytes(std::span(&copy, 1)));
    if (copy.keys[0] == 0) continue;
    ++seen_count;
    ASSERT_EQ(copy.keys[0], copy.states[0]);
  }
}

}  // namespace
}  // namespace sluice::test
