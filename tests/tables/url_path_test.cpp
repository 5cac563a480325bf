#include "tables/routes/url_path.h"

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

namespace sluice {
namespace {

std::vector<std::string> segments_of(const std::string& url) {
  const std::vector<char> exact(url.begin(), url.end());  // a sanitizer then sees any read past either end
  UrlPath path;
  EXPECT_TRUE(path.assign({exact.data(), exact.size()}));
  std::vector<std::string> segments(path.size());
  for (size_t at = 0; at < path.size(); ++at) segments[at] = path[at];
  return segments;
}

TEST(UrlPath, ResolvesDotsAndEndsAtTheQuery) {
  EXPECT_EQ(segments_of("/../first//second/./gone/../.../third?a=%2F/b#c"),
            (std::vector<std::string>{"first", "second", "...", "third"}));
}

// A bare path is read 16 bytes at a time, and one in an absolute URL a segment at a time.
TEST(UrlPath, APathIsTheSameAloneAndInAnAbsoluteUrl) {
  constexpr const char* kPieces[] = {"/", "/", "/",  "/", "/", ".", "..", "a", "bc", "defghijklmnopqrst",
                                     "?", "#", "%2F"};
  std::mt19937 random(1);
  for (int round = 0; round < 20'000; ++round) {
    std::string path = "/";
    const size_t piece_count = std::size(kPieces) - random() % 4;
    for (size_t left = random() % 30; left > 0; --left) path += kPieces[random() % piece_count];
    ASSERT_EQ(segments_of(path), segments_of("http://host" + path)) << path;
  }
}

}  // namespace
}  // namespace sluice
