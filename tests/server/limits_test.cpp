// The limits that take time or much traffic to reach, on a clock that the test moves.
#include <gmock/gmock.h>

#include "tests/server/fake_server.h"

namespace sluice::test {
namespace {

using testing::HasSubstr;

const std::vector<Check> kOneCheck{{"p", "s"}};

class Limits : public testing::Test {
 protected:
  void let_pass(uint64_t ms) {
    now.real_ms += ms;
    server.settle();
  }

  int64_t remaining_after(const std::string& datagram) {
    server.loop(0).datagrams_in.push_back({1, datagram});
    server.settle();
    const std::string_view reply = server.loop(0).datagrams_out.back().bytes;
    return wire::Reader(reply.substr(wire::kHeaderBytes)).answer().subscription.remaining;
  }

  // Requests whose replies are as long as they are.
  static std::string echoes(size_t byte_count) {
    const std::string one = "*2\r\n$4\r\nECHO\r\n$16000\r\n" + std::string(16'000, 'x') + "\r\n";
    std::string all;
    while (all.size() < byte_count) all += one;
    return all;
  }

  Moment now{1'000'000, 1'000'000};
  SeededStore store{2, 1};
  FakeServer server{store, 2, {{{{.name = "p", .subscription = Limit{1, 10}}}}}, now, 1};
};

TEST_F(Limits, ATrickledRequestIsRefusedAtItsDeadline) {
  const std::pair<Protocol, std::string> starts[] = {
      {Protocol::native, frame_of(1, kOneCheck).substr(0, 8)},
      {Protocol::http, "GET /v1/gate/x HTTP/1.1\r\nHost: a\r\nA: "},
      {Protocol::redis, "*2\r\n$4\r\nECHO\r\n$100\r\n"},
      {Protocol::http, "POST /v1/gate/x HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n"}};
  for (const auto& [protocol, start] : starts) {
    SCOPED_TRACE(start);
    const std::shared_ptr<Pipe> pipe = server.connect(0, protocol);
    pipe->to_server = start;
    server.settle();
    for (uint64_t ms = 0; ms < Connections::kRequestTimeoutMs; ms += 1'000) {
      EXPECT_FALSE(pipe->server_ended);
      pipe->to_server += 'x';
      let_pass(1'000);
    }
    EXPECT_THAT(pipe->to_client, HasSubstr("10 seconds"));
    let_pass(Connections::kLingerMs);
    EXPECT_TRUE(pipe->server_closed);
  }
}

TEST_F(Limits, AnIdleConnectionStaysOpen) {
  const std::shared_ptr<Pipe> pipe = server.connect(0, Protocol::redis);
  for (int day = 0; day < 2; ++day) {
    pipe->to_server = "PING\r\n";
    server.settle();
    let_pass(kDayMs);
  }
  EXPECT_EQ(pipe->to_client, "+PONG\r\n+PONG\r\n");
  EXPECT_FALSE(pipe->server_closed);
}

TEST_F(Limits, AClientThatReadsLateIsPausedAndLosesNothing) {
  const std::shared_ptr<Pipe> pipe = server.connect(0, Protocol::redis);
  pipe->client_reads = false;
  pipe->to_server = echoes(Connections::kMaxUnsentBytes * 3 / 2);
  const auto request_count = std::count(pipe->to_server.begin(), pipe->to_server.end(), '*');
  pipe->client_ended = true;
  server.settle();
  EXPECT_GT(pipe->to_server.size(), Connections::kMaxUnsentBytes / 4);
  let_pass(Connections::kSendTimeoutMs - 1'000);
  pipe->client_reads = true;
  server.settle();
  EXPECT_EQ(std::count(pipe->to_client.begin(), pipe->to_client.end(), '$'), request_count);
  EXPECT_TRUE(pipe->server_closed);
}

TEST_F(Limits, AClientThatNeverReadsIsCutOff) {
  const std::shared_ptr<Pipe> pipe = server.connect(0, Protocol::redis);
  pipe->client_reads = false;
  pipe->to_server = "PING\r\n";
  server.settle();
  let_pass(Connections::kSendTimeoutMs);
  EXPECT_TRUE(pipe->server_closed);
  EXPECT_EQ(server.worker(0).connections().shed_count(), 1U);
}

TEST_F(Limits, TheLargestHoardersGoWhenAllTogetherHoldTooMuch) {
  const std::shared_ptr<Pipe> polite = server.connect(0, Protocol::redis);
  constexpr size_t kEachBytes = 2 << 20;
  const std::string hoard = echoes(kEachBytes);
  for (size_t count = 0; count < Connections::kMaxHeldBytes / kEachBytes + 2; ++count) {
    const std::shared_ptr<Pipe> pipe = server.connect(0, Protocol::redis);
    pipe->client_reads = false;
    pipe->to_server = hoard;
    server.settle();
  }
  EXPECT_LE(server.worker(0).connections().count() - 1, Connections::kMaxHeldBytes / kEachBytes);
  polite->to_server = "PING\r\n";
  server.settle();
  EXPECT_EQ(polite->to_client, "+PONG\r\n");
}

TEST_F(Limits, AResentDatagramIsRecognisedForAMinute) {
  const std::string datagram = frame_of(1, kOneCheck);
  EXPECT_EQ(remaining_after(datagram), 9);
  let_pass(RetryCache::kKeptMs);
  EXPECT_EQ(remaining_after(datagram), 9);
  let_pass(1);
  EXPECT_EQ(remaining_after(datagram), 8);
}

TEST(RetryCache, KeepsExactlyItsBounds) {
  for (const size_t reply_bytes : {40, 4'096}) {
    RetryCache cache;
    const uint64_t kept_count = std::min(RetryCache::kRecordCount, RetryCache::kReplyBytes / reply_bytes);
    const auto fingerprint_of = [](uint64_t index) { return index * index * 0x9E37'79B9'7F4A'7C15; };
    const auto reply_of = [&](uint64_t index) { return std::string(reply_bytes, static_cast<char>(index)); };
    const uint64_t count = kept_count * 3 / 2;
    for (uint64_t index = 0; index < count; ++index) {
      cache.save_reply(cache.add(fingerprint_of(index) >> 8, 0), reply_of(index));
    }
    for (uint64_t index = 0; index < count; ++index) {
      const std::optional<RetryCache::Ticket> ticket = cache.find(fingerprint_of(index) >> 8, 0);
      ASSERT_EQ(ticket.has_value(), index >= count - kept_count);
      ASSERT_TRUE(!ticket || cache.reply(*ticket) == reply_of(index));
    }
  }
}

}  // namespace
}  // namespace sluice::test
