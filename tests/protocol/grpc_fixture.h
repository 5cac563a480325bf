#pragma once

#include <gmock/gmock.h>

#include <optional>
#include <string>

#include "io/protocol/grpc/codec.h"
#include "io/protocol/grpc/limits.h"
#include "tests/protocol/codec_fixture.h"
#include "tests/support/door_rules.h"
#include "tests/support/grpc_frames.h"

namespace sluice::h2 {

// One connection to a fresh server, on which each account may have 1,000 hits a minute.
class Grpc : public testing::Test {
 protected:
  Grpc() { reconnect(); }

  void reconnect(const std::string& first_bytes = preface()) {
    connection.emplace(driver, make_grpc_codec());
    heard = {};
    next_id = 1;
    send(first_bytes);
  }

  // In reads of the size that a worker makes.
  void send(std::string_view bytes) { heard.add(connection->send_in_pieces(bytes, 16 * 1024)); }

  void pass_seconds(int count) {
    for (; count > 0 && connection->is_open(); --count) {
      driver.elapsed_ns += 1'000 * kNsPerMs;
      heard.add(connection->send(""));
    }
  }

  void stop() {
    EXPECT_TRUE(connection->codec().on_stop());
    heard.add(connection->send(""));
  }

  uint32_t new_id() { return std::exchange(next_id, next_id + 2); }

  Transcript::Stream& ask(const Headers& list, const std::string& body) {
    const uint32_t id = new_id();
    send(headers(id, list) + data(id, body));
    return heard.streams[id];
  }
  Transcript::Stream& ask(const std::string& message, const std::string& path = kRateLimitPath) {
    return ask(call_headers(path), prefixed(message));
  }

  std::string status_of(uint32_t id) { return heard.streams[id].headers["grpc-status"]; }
  [[nodiscard]] uint64_t decided_count() const { return driver.counts().admitted + driver.counts().throttled; }
  [[nodiscard]] size_t held_bytes() const { return connection->codec().held_bytes(); }

  // The response to a request of one account that leaves it `remaining` hits, at the driver's first instant.
  static std::string admitted_with(uint32_t remaining) {
    const std::string limit = "\x08" + varint(1000) + "\x10\x02" + field(3, "wide");
    const std::string status =
        "\x08\x01" + field(2, limit) + "\x18" + varint(remaining) + field(4, "\x08" + varint(39));
    return prefixed("\x08\x01" + field(2, status));
  }

  const std::string acme = shop_request("account", "acme");
  CodecDriver driver{with_rls({})};
  std::optional<CodecConnection> connection;
  Transcript heard;
  uint32_t next_id = 1;
};

}  // namespace sluice::h2
