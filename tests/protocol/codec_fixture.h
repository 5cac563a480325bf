#pragma once

#include <gmock/gmock.h>

#include <memory>
#include <optional>
#include <string>

#include "tests/support/codec_driver.h"

namespace sluice {

inline std::string repeated(std::string_view text, size_t count) {
  std::string result;
  for (size_t index = 0; index < count; ++index) result += text;
  return result;
}

// One connection to a fresh server.
template <std::unique_ptr<Codec> (*kMakeCodec)()>
class CodecFixture : public testing::Test {
 protected:
  CodecFixture() { restart(sample_configuration()); }

  void restart(Configuration configuration, uint64_t bucket_count = 4096) {
    driver.emplace(std::move(configuration), bucket_count);
    reconnect();
  }
  void reconnect() { connection.emplace(*driver, kMakeCodec()); }
  void set_clock_us(uint64_t elapsed_us) { driver->elapsed_ns = elapsed_us * 1000; }
  std::string send(std::string_view bytes) { return connection->send(bytes); }

  // However the network cuts the stream, in two or into single bytes, the replies are these. Returns them.
  static std::string replies_for_every_split(std::string_view stream) {
    const auto replies_with = [&](size_t first_bytes, size_t piece_bytes) {
      CodecDriver fresh(sample_configuration(), 64);
      CodecConnection cut(fresh, kMakeCodec());
      const std::string first = cut.send(stream.substr(0, first_bytes));
      return first + cut.send_in_pieces(stream.substr(first_bytes), piece_bytes);
    };
    std::string whole = replies_with(0, stream.size());
    EXPECT_EQ(replies_with(0, 1), whole);
    for (size_t at = 1; at < stream.size() && !HasFailure(); ++at) {
      EXPECT_EQ(replies_with(at, stream.size()), whole) << "cut at byte " << at;
    }
    return whole;
  }

  std::optional<CodecDriver> driver;
  std::optional<CodecConnection> connection;
};

}  // namespace sluice
