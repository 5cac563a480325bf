// What survives a stop, a kill, a power cut and damage to the files.
#include "tests/state/restart_fixture.h"

namespace sluice::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

// Each test runs after a stop, a kill and a reboot, with the same and with other numbers of shards and buckets.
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

TEST_F(Restart, ANewerFormatIsRefusedAndLeftAlone) {
  start();
  const Files intact = stop();
  for (const char* name : {kTableFileName, kHistoryFileName}) {
    Files newer{{kTableFileName, "unknown"}, {kHistoryFileName, "unknown"}};
    newer[name] = intact.at(name);
    ++newer[name][offsetof(Preamble, format_version)];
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

TEST_F(Restart, AHistoryFromAnotherTimeOrFolderIsFound) {
  start().drain(kUpdate);
  const Files earlier = stop();
  policies.policies = {update_vm(13)};
  start();
  Files mixed = stop();
  policies.policies = {update_vm()};
  mixed[kHistoryFileName] = earlier.at(kHistoryFileName);
  expect_set_aside(mixed);
  mixed = {{kTableFileName, stop().at(kTableFileName)}, {kHistoryFileName, earlier.at(kHistoryFileName)}};
  expect_set_aside(mixed);
}

TEST_F(Restart, AKillBetweenSavingAHistoryAndUsingItLosesNothing) {
  start().drain(kUpdate);
  Files interrupted = kill();
  policies.policies = {update_vm(20)};
  start();
  interrupted[kHistoryFileName] = stop().at(kHistoryFileName);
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

}  // namespace
}  // namespace sluice::test
