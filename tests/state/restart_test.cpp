#include "io/state/bucket_store.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "engine/admission/shard.h"
#include "io/state/file_store.h"

namespace sluice {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr uint64_t kSecond = 1'000'000'000;
constexpr uint64_t kDay = 86'400 * kSecond;
constexpr uint64_t kStart = 1'800'000'000 * kSecond;
constexpr Check kUpdate{"UpdateVM", "sub", "vm"};

Policy update_vm(uint32_t capacity = 12) {
  return {.name = "UpdateVM", .resource = Limit{4, capacity}, .subscription = Limit{500, 1500}, .ignore_case = true};
}

// What the server does with a store, on a clock that the test moves.
class Node {
 public:
  Node(const StoreOptions& options, const PolicySet& set)
      : store_(open_bucket_store(options)),
        now_ns_(store_->opening_time_ns()),
        policies_(set, store_->opening_book(), now_ns_ / kNsPerMs) {
    store_->save_book(policies_.book());
    for (uint32_t shard = 0; shard < options.shard_count; ++shard)
      shards_.emplace_back(store_->table(shard), policies_);
  }

  Answer decide(const Check& check) {
    Task task{};
    TaskMaker(policies_).make(check, task);
    Answer answer;
    shards_[shard_of(task.subscription_key, shards_.size())].decide({&task, 1}, {&answer, 1}, now_ns_);
    return answer;
  }

  int drain(const Check& check) {
    int admitted = 0;
    while (decide(check).admitted()) ++admitted;
    return admitted;
  }

  int64_t left(Check check) {
    check.cost = 0;
    return decide(check).resource.remaining;
  }

  void pass_time(uint64_t ns) { now_ns_ += ns; }
  void note_wall(uint64_t wall_ns) { store_->note_time(now_ns_, wall_ns); }
  [[nodiscard]] BucketTable table(uint32_t shard) const { return store_->table(shard); }

 private:
  std::unique_ptr<BucketStore> store_;
  uint64_t now_ns_;
  PolicyTable policies_;
  std::vector<Shard> shards_;
};

class Restart : public testing::Test {
 protected:
  using Files = std::map<std::string, std::string>;

  Restart() {
    options.warn = [this](const std::string& message) { warnings.push_back(message); };
  }
  ~Restart() override {
    node.reset();
    fs::remove_all(folder);
  }

  Node& start() {
    node.reset();
    return *(node = std::make_unique<Node>(options, policies));
  }

  std::string refusal() {
    try {
      start();
    } catch (const std::runtime_error& error) {
      return error.what();
    }
    return "it started";
  }

  [[nodiscard]] Files files() const {
    Files contents;
    for (const auto& file : fs::directory_iterator(folder)) {
      contents[file.path().filename()] = (std::ostringstream() << std::ifstream(file.path()).rdbuf()).str();
    }
    return contents;
  }

  void put_back(const Files& contents) {
    node.reset();
    fs::remove_all(folder);
    fs::create_directory(folder);
    for (const auto& [name, bytes] : contents) std::ofstream(folder / name) << bytes;
  }

  Files stop() {
    node.reset();
    return files();
  }

  // Leaves the files as they were while the node ran.
  Files kill() {
    Files contents = files();
    put_back(contents);
    return contents;
  }

  static void move_to_another_boot(Files& contents) {
    for (Stamp& stamp : reinterpret_cast<TableFileHead*>(contents[kTableFileName].data())->stamps) {
      ++stamp.boot_id;
      stamp.checksum = checksum_of_record(stamp);
    }
  }

  void charge_tenants(int count) {
    for (int at = 0; at < count; ++at) {
      ASSERT_TRUE(node->decide({"UpdateVM", std::to_string(at), "vm", "", 1U + at % 12}).admitted());
    }
  }

  void expect_tenants_charged(int count) {
    for (int at = 0; at < count; ++at)
      ASSERT_EQ(node->left({"UpdateVM", std::to_string(at), "vm"}), 11 - at % 12) << at;
  }

  void expect_set_aside(const Files& damaged) {
    put_back(damaged);
    warnings.clear();
    EXPECT_EQ(start().left(kUpdate), 12);
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("set aside")));
    Files after = files();
    for (const auto& [name, bytes] : damaged) EXPECT_TRUE(after[name + ".damaged-1"] == bytes) << name;
  }

  fs::path folder = fs::path(testing::TempDir()) / ("sluice-state-" + std::to_string(getpid()));
  StoreOptions options{.state_dir = folder, .shard_count = 2, .bucket_count = 1000, .wall_ns = kStart};
  PolicySet policies{{update_vm()}};
  std::vector<std::string> warnings;
  std::unique_ptr<Node> node;
};

// Every way of going down, with every change of shape.
class AnyRestart : public Restart, public testing::WithParamInterface<std::tuple<const char*, uint32_t, uint64_t>> {
 protected:
  Node& restart_at(uint64_t wall_ns) {
    const std::string_view how = std::get<0>(GetParam());
    Files contents = how == "stop" ? stop() : kill();
    if (how == "reboot") move_to_another_boot(contents);
    put_back(contents);
    options.shard_count = std::get<1>(GetParam());
    options.bucket_count = std::get<2>(GetParam());
    options.wall_ns = wall_ns;
    start();
    EXPECT_THAT(warnings, IsEmpty());
    return *node;
  }
};

INSTANTIATE_TEST_SUITE_P(Shapes, AnyRestart,
                         testing::Combine(testing::Values("stop", "kill", "reboot"), testing::Values(2, 3),
                                          testing::Values(1000, 5000)),
                         [](const auto& test) {
                           return std::string(std::get<0>(test.param)) + "_" + std::to_string(std::get<1>(test.param)) +
                                  "_" + std::to_string(std::get<2>(test.param));
                         });

TEST_P(AnyRestart, TimeDownCountsTowardRefill) {
  ASSERT_EQ(start().drain(kUpdate), 12);
  EXPECT_EQ(restart_at(kStart + 72 * kSecond).drain(kUpdate), 4);
  EXPECT_EQ(node->decide(kUpdate).retry_after_ms, 48'000U);
}

TEST_P(AnyRestart, NoBucketIsLost) {
  start();
  charge_tenants(400);
  const Check throttle{.subscription = "key", .operation = Operation::throttle, .rate = {5, 10 * kSecond}};
  ASSERT_EQ(node->drain(throttle), 5);
  restart_at(kStart + 25 * kSecond);
  expect_tenants_charged(400);
  EXPECT_EQ(node->drain(throttle), 2);
}

TEST_P(AnyRestart, AWallClockThatWentBackGivesNoCreditAndTakesNone) {
  start().pass_time(30 * kSecond);
  node->drain(kUpdate);
  EXPECT_EQ(restart_at(kStart - 3600 * kSecond).decide(kUpdate).retry_after_ms, 60'000U);
  EXPECT_EQ(restart_at(kStart - 3590 * kSecond).decide(kUpdate).retry_after_ms, 50'000U);
}

TEST_P(AnyRestart, AChangedLimitAndAWrappedAnchorForgiveNothing) {
  policies.policies[0] = {.name = "UpdateVM", .period_ms = 86'400'000, .resource = Limit{1, 100}};
  start().drain(kUpdate);
  policies.policies[0].resource = Limit{50, 200};
  EXPECT_EQ(restart_at(kStart + 30 * kDay).left(kUpdate), 130);
  EXPECT_EQ(restart_at(kStart + 31 * kDay).left(kUpdate), 180);
}

TEST_P(AnyRestart, AFullBucketKeepsItsRhythm) {
  start().decide(kUpdate);
  EXPECT_EQ(restart_at(kStart + 100 * kSecond).drain(kUpdate), 12);
  EXPECT_EQ(node->decide(kUpdate).retry_after_ms, 20'000U);
}

TEST_F(Restart, AWallClockThatSteppedWhileRunningDoesNotCountAsTimeDown) {
  start().drain(kUpdate);
  node->note_wall(kStart + kDay);
  options.wall_ns = kStart + kDay + 10 * kSecond;
  EXPECT_EQ(start().decide(kUpdate).retry_after_ms, 50'000U);
}

TEST_F(Restart, TimeDownIsScaledToo) {
  options.time_scale = 60;
  start().drain(kUpdate);
  options.wall_ns += 2 * kSecond;
  EXPECT_EQ(start().drain(kUpdate), 8);
}

TEST_F(Restart, APolicyThatLeavesAndComesBackIsStillOwed) {
  start().drain(kUpdate);
  policies.policies[0].name = "other";
  start();
  policies.policies = {update_vm(20)};
  EXPECT_EQ(start().drain(kUpdate), 8);
}

TEST_F(Restart, TooSmallATableIsRefusedWithASizeThatWorks) {
  start();
  charge_tenants(400);
  const Files before = stop();
  options.bucket_count = 100;
  const std::string message = refusal();
  ASSERT_THAT(message, HasSubstr("need --buckets "));
  EXPECT_TRUE(files() == before);

  options.bucket_count = std::stoull(message.substr(message.find("--buckets ") + 10));
  EXPECT_LT(options.bucket_count, 1000U);
  start();
  expect_tenants_charged(400);
  options.bucket_count = 100;
  options.wall_ns += 200 * kSecond;
  EXPECT_EQ(refusal(), "it started") << "full buckets need no room";
}

TEST_F(Restart, AFolderServesOneServerAndIsPrivate) {
  start();
  EXPECT_THAT([&] { open_bucket_store(options); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("another server")));
  EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
  stop();
  fs::permissions(folder / kTableFileName, fs::perms::all);
  start();
  for (const auto& file : fs::directory_iterator(folder)) EXPECT_EQ(file.status().permissions(), fs::perms{0600});
}

TEST_F(Restart, ANewerVersionIsRefusedAndLeftAlone) {
  start();
  const Files intact = stop();
  for (const char* name : {kTableFileName, kBookFileName}) {
    Files newer{{kTableFileName, "unknown"}, {kBookFileName, "unknown"}};
    newer[name] = intact.at(name);
    ++newer[name][offsetof(Preamble, version)];
    put_back(newer);
    EXPECT_THAT(refusal(), HasSubstr("newer Sluice"));
    EXPECT_TRUE(files() == newer);
  }
}

TEST_F(Restart, AfterAStopAnyFlippedBitIsFoundOrHarmless) {
  options.bucket_count = 20;
  start().drain(kUpdate);
  const Files intact = stop();
  for (const auto& [name, bytes] : intact) {
    for (size_t at = 0; at < bytes.size(); at += 23) {
      SCOPED_TRACE(name + " at " + std::to_string(at));
      Files damaged = intact;
      damaged[name][at] ^= 0x10;
      if (name == kTableFileName && at >= sizeof(FileHeader) && at < sizeof(TableFileHead)) {
        put_back(damaged);
        EXPECT_EQ(start().left(kUpdate), 0) << "the other stamp serves";
      } else {
        expect_set_aside(damaged);
      }
    }
  }
}

TEST_F(Restart, AfterAKillLostOrForeignBytesAreFound) {
  start().drain(kUpdate);
  charge_tenants(400);
  const Files intact = kill();
  for (const char filler : {'\0', 'x'}) {
    Files damaged = intact;
    damaged[kTableFileName].replace(4096, 512, 512, filler);
    expect_set_aside(damaged);
  }
  for (const auto& [name, bytes] : intact) {
    for (const std::string& other :
         {std::string(), bytes.substr(0, 9), bytes.substr(0, bytes.size() - 64), bytes + "x"}) {
      Files damaged = intact;
      damaged[name] = other;
      expect_set_aside(damaged);
    }
    Files without = intact;
    without.erase(name);
    expect_set_aside(without);
  }
}

TEST_F(Restart, ABookFromAnotherTimeOrFolderIsFound) {
  start().drain(kUpdate);
  const Files earlier = stop();
  policies.policies = {update_vm(13)};
  start();
  Files mixed = stop();
  policies.policies = {update_vm()};
  mixed[kBookFileName] = earlier.at(kBookFileName);
  expect_set_aside(mixed);
  mixed = {{kTableFileName, stop().at(kTableFileName)}, {kBookFileName, earlier.at(kBookFileName)}};
  expect_set_aside(mixed);
}

TEST_F(Restart, AKillBetweenSavingABookAndUsingItLosesNothing) {
  start().drain(kUpdate);
  Files interrupted = kill();
  policies.policies = {update_vm(20)};
  start();
  interrupted[kBookFileName] = stop().at(kBookFileName);
  interrupted["buckets.table.new"] = interrupted["buckets.limits.new"] = "half written";
  put_back(interrupted);
  EXPECT_EQ(start().left(kUpdate), 8);
  EXPECT_EQ(files().size(), 2U);
}

TEST_F(Restart, SettingAsideOverwritesNothing) {
  put_back({{kTableFileName, "second"}, {"buckets.table.damaged-1", "first"}});
  start();
  EXPECT_EQ(files()["buckets.table.damaged-1"], "first");
  EXPECT_EQ(files()["buckets.table.damaged-2"], "second");
}

TEST_F(Restart, APowerCutLosesOnlyThePagesThatWereNotWritten) {
  start().drain(kUpdate);
  const Files earlier = files();
  charge_tenants(480);
  Files torn = kill();
  for (size_t at = 0; at < torn[kTableFileName].size(); at += 1024) {
    torn[kTableFileName].replace(at, 512, earlier.at(kTableFileName), at, 512);
  }
  move_to_another_boot(torn);
  put_back(torn);
  start();
  EXPECT_THAT(warnings, IsEmpty());
  int kept_count = 0;
  for (int at = 0; at < 480; ++at) {
    const int64_t left = node->left({"UpdateVM", std::to_string(at), "vm"});
    EXPECT_THAT(left, testing::AnyOf(12, 11 - at % 12));
    kept_count += left < 12 ? 1 : 0;
  }
  EXPECT_GT(kept_count, 170);  // half of them, less six standard deviations
}

TEST_F(Restart, APowerCutLeavesNoEntryTwice) {
  options.shard_count = 1;
  start().drain(kUpdate);
  for (Line& line : node->table(0).lines()) {
    for (const unsigned index : {0, 1}) {
      line.keys[index + 2] = line.keys[index];
      line.states[index + 2] = line.states[index];
    }
  }
  Files torn = kill();
  move_to_another_boot(torn);
  put_back(torn);
  EXPECT_EQ(start().table(0).header().live_count, 2U);
  EXPECT_EQ(node->left(kUpdate), 0);
}

// The samples pin the layout of both files, and the hashes of names of every length. They are never written again.
class Sample : public Restart {
 protected:
  static constexpr size_t kNameSizes[] = {1, 4, 9, 17, 129, 512};
  static constexpr Check kSmooth{"search", "Acme", "index", "west"};
  static constexpr Check kOverridden{"search", "gold", "index"};
  static constexpr Check kThrottle{.subscription = "key", .operation = Operation::throttle, .rate = {5, 20 * kSecond}};

  Sample() {
    options.bucket_count = 40;
    policies.policies.push_back({.name = "search",
                                 .refill = Refill::smooth,
                                 .resource = Limit{10, 20},
                                 .overrides = {{.subscriptions = {"gold"}, .resource = Limit{20, 50}}}});
  }

  static fs::path path_of(uint64_t version, const char* ending) {
    return fs::path(SLUICE_SOURCE_DIR) / "tests/state/samples" / std::to_string(version) / ending;
  }

  void write_sample() {
    start();
    for (const Check& check : {kUpdate, kSmooth, kOverridden, kThrottle}) node->drain(check);
    for (const size_t size : kNameSizes) node->drain({"UpdateVM", std::string(size, 'S'), std::string(size, 'R')});
    policies.policies[0] = update_vm(15);
    start();
    fs::create_directories(path_of(kStateVersion, ""));
    fs::copy(folder, path_of(kStateVersion, "killed"));
    stop();
    fs::copy(folder, path_of(kStateVersion, "stopped"));
  }
};

TEST_F(Sample, OfEveryVersionOpens) {
  if (!fs::exists(path_of(kStateVersion, ""))) {
    write_sample();
    FAIL() << "a new version needs a sample: commit " << path_of(kStateVersion, "");
  }
  policies.policies[0] = update_vm(15);
  options.wall_ns += 72 * kSecond;
  for (uint64_t version = 1; version <= kStateVersion; ++version) {
    for (const char* ending : {"stopped", "killed"}) {
      for (const uint32_t shard_count : {2, 3}) {
        SCOPED_TRACE(path_of(version, ending).string() + ", shards: " + std::to_string(shard_count));
        put_back({});
        fs::copy(path_of(version, ending), folder);
        options.shard_count = shard_count;
        start();
        EXPECT_THAT(warnings, IsEmpty());
        EXPECT_EQ(node->left(kUpdate), 3 + 4);
        EXPECT_EQ(node->left(kSmooth), 12);
        EXPECT_EQ(node->left(kOverridden), 24);
        EXPECT_EQ(node->drain(kThrottle), 3);
        for (const size_t size : kNameSizes) {
          EXPECT_EQ(node->left({"updatevm", std::string(size, 's'), std::string(size, 'r')}), 3 + 4) << size;
        }
      }
    }
  }
}

}  // namespace
}  // namespace sluice
