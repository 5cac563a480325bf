#include "io/server/gaps_file.h"

#include <gtest/gtest.h>

#include <filesystem>

namespace sluice {
namespace {

constexpr uint64_t kStartNs = 1'800'000'000'000'000'000;
constexpr uint64_t kSecondNs = 1'000'000'000;

TEST(GapsFile, TheSampleOfVersion1TellsWhichCopiesWereMissed) {
  const cluster::Gaps gaps = read_gaps(SLUICE_SOURCE_DIR "/tests/state/samples/gaps/1");
  EXPECT_TRUE(gaps.hold(kStartNs - kSecondNs));
  EXPECT_FALSE(gaps.hold(kStartNs + 60 * kSecondNs));
  EXPECT_TRUE(gaps.hold(kStartNs + 61 * kSecondNs));
  EXPECT_FALSE(gaps.hold(kStartNs + 91 * kSecondNs));
}

TEST(GapsFile, TheOldestGapOutlastsAnyNumberOfRestarts) {
  const std::string folder = testing::TempDir() + "gaps-" + std::to_string(getpid());
  std::filesystem::create_directory(folder);
  for (uint64_t minute = 0; minute < 20; ++minute) {
    cluster::Gaps gaps = read_gaps(folder);
    gaps.add({kStartNs + minute * 60 * kSecondNs, kStartNs + (minute * 60 + 30) * kSecondNs});
    write_gaps(folder, gaps);
  }
  const cluster::Gaps gaps = read_gaps(folder);
  std::filesystem::remove_all(folder);
  for (uint64_t minute = 0; minute < 20; ++minute) EXPECT_TRUE(gaps.hold(kStartNs + (minute * 60 + 15) * kSecondNs));
  EXPECT_FALSE(gaps.hold(kStartNs + (18 * 60 + 45) * kSecondNs));
}

}  // namespace
}  // namespace sluice
