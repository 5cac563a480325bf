#include "io/server/rls_follower.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace sluice {
namespace {

namespace fs = std::filesystem;

class RlsFollowerTest : public testing::Test {
 protected:
  RlsFollowerTest() {
    fs::create_directory(folder);
    write("a", "domain: a");
    write("b", "domain: b");
    load(follower.read());
  }
  ~RlsFollowerTest() override { fs::remove_all(folder); }

  void write(const std::string& name, const std::string& text) { std::ofstream(folder / name) << text; }

  void load(const RlsFolder& files) {
    try {
      follower.load(files, [&](const std::shared_ptr<const RlsConfiguration>& configuration) {
        domains.clear();
        for (const RlsDomain& domain : configuration->domains) domains += domain.name;
      });
    } catch (const std::runtime_error& error) {
      EXPECT_EQ(error.what(), follower.error());
    }
  }

  void pass_ms(uint64_t span_ms) {
    for (const uint64_t end_ms = now_ms + span_ms; now_ms < end_ms; now_ms += 50) {
      if (const std::optional<RlsFolder> changed = follower.take_change(now_ms)) load(*changed);
    }
  }

  const fs::path folder = testing::TempDir() + "sluice-rls-follower-" + std::to_string(getpid());
  RlsFollower follower{{.path = folder}};
  uint64_t now_ms = 0;
  std::string domains;  // the names of those in force
};

TEST_F(RlsFollowerTest, EachChangeLoadsOnceAndWithinASecond) {
  for (uint64_t round = 1; round <= 1'000; ++round) {
    write("c", "domain: c");
    pass_ms(600);
    ASSERT_EQ(domains, "abc");
    fs::remove(folder / "c");
    pass_ms(1'000);
    ASSERT_EQ(domains, "ab");
    ASSERT_EQ(follower.load_count(), 1 + 2 * round);
  }
}

TEST_F(RlsFollowerTest, AFileThatIsEmptyOrMissingForAMomentChangesNothing) {
  write("a", "");
  pass_ms(400);
  fs::remove(folder / "a");
  pass_ms(800);
  write("a", "domain: a");
  pass_ms(60'000);
  EXPECT_EQ(follower.load_count(), 1);
  EXPECT_EQ(follower.error_count(), 0);
}

// The two writes may well have the same file time.
TEST_F(RlsFollowerTest, AWriteJustAfterAReadingIsNotMissed) {
  for (int round = 0; round < 100; ++round) {
    write("a", "domain: x");
    load(follower.read());
    write("a", "domain: y");
    pass_ms(600);
    ASSERT_EQ(domains, "yb");
  }
}

// A folder that is being deleted looks empty. Two such folders in a row must not pass for one that is really empty.
TEST_F(RlsFollowerTest, TwoEmptyFoldersBehindOneLinkHaveDifferentStamps) {
  const auto stamp_through_link = [&](const std::string& name) {
    fs::create_directory(folder / name);
    fs::remove(folder / "link");
    fs::create_directory_symlink(name, folder / "link");
    return stamp_rls_folder(folder / "link");
  };
  EXPECT_NE(stamp_through_link("old"), stamp_through_link("new"));
  EXPECT_EQ(stamp_through_link("new"), stamp_through_link("new"));
}

TEST_F(RlsFollowerTest, AFaultCountsOnceAndEndsWhenTheOldFilesReturn) {
  write("a", "domain: b");
  pass_ms(60'000);
  EXPECT_THAT(follower.error(), testing::HasSubstr("also at a:1"));
  fs::rename(folder, folder.string() + "-away");
  pass_ms(60'000);
  fs::rename(folder.string() + "-away", folder);
  EXPECT_EQ(follower.error_count(), 2);
  EXPECT_EQ(domains, "ab");
  write("a", "domain: a");
  pass_ms(600);
  EXPECT_EQ(follower.error(), "");
}

TEST_F(RlsFollowerTest, AFolderThatAFailedReloadHasReadIsStillLoaded) {
  write("a", "domain: x");
  EXPECT_THROW(follower.load(follower.read(), [](const auto&) { throw std::runtime_error("disk full"); }),
               std::runtime_error);
  pass_ms(600);
  EXPECT_EQ(domains, "xb");
  EXPECT_EQ(follower.error_count(), 0);
}

}  // namespace
}  // namespace sluice
