// The limits that take time or much traffic to reach, on a clock that the test moves.
#include <gmock/gmock.h>

#include "tests/server/fake_server.h"

namespace sluice::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::vector<Check> kOneCheck{{"p", "s"}};
const std::string kLongName(500, 'r');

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

  // One request of about 60 KB, whose reply is short.
  static std::string long_request() { return frame_of(1, std::vector<Check>(120, {"p", "s", kLongName})); }

  std::vector<std::shared_ptr<Pipe>> connect_many(size_t count, std::string_view protocol, const std::string& bytes) {
    std::vector<std::shared_ptr<Pipe>> pipes(count);
    for (std::shared_ptr<Pipe>& pipe : pipes) (pipe = server.connect(0, protocol))->to_server = bytes;
    return pipes;
  }

  // Like settle(). Returns the most that the buffers held after a turn.
  size_t settle_and_watch_memory() {
    size_t most_bytes = 0;
    while (server.step(0)) most_bytes = std::max(most_bytes, connections().held_bytes());
    return most_bytes;
  }

  Connections& connections() { return server.worker(0).connections(); }
  std::vector<std::string> log_lines() { return server.group().cuts.take_lines(now.real_ms); }

  ClockReading now{1'000'000, 1'000'000};
  SeededStore store{2, 1};
  FakeServer server{store, 2, {{{{.name = "p", .subscription = Limit{1, 10}}}}}, now, 1};
};

TEST_F(Limits, ATrickledRequestIsRefusedAtItsDeadline) {
  const std::pair<std::string_view, std::string> starts[] = {
      {"native", frame_of(1, kOneCheck).substr(0, 8)},
      {"http", "GET /v1/gate/x HTTP/1.1\r\nHost: a\r\nA: "},
      {"redis", "*2\r\n$4\r\nECHO\r\n$100\r\n"},
      {"http", "POST /v1/gate/x HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n"}};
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
  const std::shared_ptr<Pipe> pipe = server.connect(0, "redis");
  for (int day = 0; day < 2; ++day) {
    pipe->to_server = "PING\r\n";
    server.settle();
    let_pass(kDayMs);
  }
  EXPECT_EQ(pipe->to_client, "+PONG\r\n+PONG\r\n");
  EXPECT_FALSE(pipe->server_closed);
}

TEST_F(Limits, AClientThatReadsLateIsPausedAndLosesNothing) {
  const std::shared_ptr<Pipe> pipe = server.connect(0, "redis");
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
  const std::shared_ptr<Pipe> pipe = server.connect(0, "redis");
  pipe->client_reads = false;
  pipe->to_server = "PING\r\n";
  server.settle();
  let_pass(Connections::kSendTimeoutMs);
  EXPECT_TRUE(pipe->server_closed);
  EXPECT_EQ(server.worker(0).connections().shed_count(), 1U);
}

TEST_F(Limits, TheLargestHoardersGoWhenAllTogetherHoldTooMuch) {
  const std::shared_ptr<Pipe> polite = server.connect(0, "redis");
  constexpr size_t kEachBytes = 2 << 20;
  const std::string hoard = echoes(kEachBytes);
  for (size_t count = 0; count < Connections::kMaxHeldBytes / kEachBytes + 2; ++count) {
    const std::shared_ptr<Pipe> pipe = server.connect(0, "redis");
    pipe->client_reads = false;
    pipe->to_server = hoard;
    server.settle();
  }
  EXPECT_EQ(connections().shed_count(), 0U);  // so far they might only be slow
  for (uint64_t ms = 0; ms <= Connections::kStallMs; ms += 1'000) let_pass(1'000);
  EXPECT_THAT(log_lines(), ElementsAre(HasSubstr("stalled")));
  EXPECT_LE(server.worker(0).connections().count() - 1, Connections::kMaxHeldBytes / kEachBytes);
  polite->to_server = "PING\r\n";
  server.settle();
  EXPECT_EQ(polite->to_client, "+PONG\r\n");
}

TEST_F(Limits, AClientThatReadsSlowlyIsNotCutOff) {
  const std::shared_ptr<Pipe> pipe = connect_many(1, "redis", echoes(100'000))[0];
  for (int round = 0; round < 10; ++round) {
    pipe->read_quota = 100;
    let_pass(0);
    let_pass(Connections::kSendTimeoutMs - 1'000);
  }
  EXPECT_FALSE(pipe->server_closed);
  let_pass(Connections::kSendTimeoutMs);
  EXPECT_TRUE(pipe->server_closed);
  EXPECT_THAT(log_lines(), ElementsAre(AllOf(HasSubstr("127.0.0.1"), HasSubstr("30 seconds"))));
}

TEST_F(Limits, SlowReadersAreHeldBackTogetherAndLoseNothing) {
  const std::string requests = echoes(1 << 20);
  const auto pipes = connect_many(150, "redis", requests);
  for (int second = 0; second < 20; ++second) {
    for (const auto& pipe : pipes) pipe->read_quota = 100;
    now.real_ms += 1'000;
    EXPECT_LT(settle_and_watch_memory(), Connections::kMaxHeldBytes * 5 / 4);
  }
  EXPECT_GT(connections().held_bytes(), Connections::kMaxHeldBytes / 2);
  const std::shared_ptr<Pipe> light = connect_many(1, "redis", "PING\r\n")[0];
  server.settle();
  EXPECT_EQ(light->to_client, "+PONG\r\n");
  for (const auto& pipe : pipes) pipe->read_quota = SIZE_MAX;
  server.settle();
  EXPECT_EQ(connections().shed_count(), 0U);
  const size_t request_count = std::count(requests.begin(), requests.end(), '*');
  for (const auto& pipe : pipes) EXPECT_EQ(pipe->to_client.size(), request_count * (16'000 + 10));
}

TEST_F(Limits, LargeRequestsThatDoNotFitTogetherTakeTurns) {
  server.loop(0).splits_reads = false;
  server.loop(0).max_reads_per_wait = 64;
  const auto pipes = connect_many(4'000, "native", long_request());
  EXPECT_LT(settle_and_watch_memory(), Connections::kMaxHeldBytes + pipes.size() * Loop::kReceiveBytes * 5 / 4);
  server.settle();
  EXPECT_EQ(connections().shed_count(), 0U);
  for (const auto& pipe : pipes) ASSERT_EQ(pipe->to_client.size(), wire::kHeaderBytes + 120 * wire::kAnswerBytes);
}

TEST_F(Limits, UnfinishedRequestsThatFillTheBuffersMakeWay) {
  server.loop(0).splits_reads = false;
  connect_many(1'200, "native", long_request().substr(0, 3 * Loop::kReceiveBytes));
  server.settle();
  const std::shared_ptr<Pipe> pipe = connect_many(1, "native", long_request())[0];
  server.settle();
  ASSERT_GT(connections().held_bytes(), Connections::kMaxHeldBytes);
  for (uint64_t ms = 0; ms < Connections::kStallMs; ms += 1'000) let_pass(1'000);
  EXPECT_EQ(pipe->to_client.size(), wire::kHeaderBytes + 120 * wire::kAnswerBytes);
  EXPECT_FALSE(pipe->server_closed);
  EXPECT_LE(connections().held_bytes(), Connections::kMaxHeldBytes);
}

TEST_F(Limits, TheCeilingHoldsWherePacingDoesNot) {
  std::string commands;
  while (commands.size() < 10'000) commands += "ECHO " + kLongName + "\r\n";
  const auto pipes = connect_many(120, "redis", "MULTI\r\n");
  const size_t ceiling_bytes = Connections::kCeilingBytes + pipes.size() * Connections::kCeilingBytesPerConnection;
  for (int round = 0; round < 200 && connections().shed_count() == 0; ++round) {
    for (const auto& pipe : pipes) pipe->to_server += commands;
    ASSERT_LE(settle_and_watch_memory(), ceiling_bytes);
  }
  EXPECT_THAT(log_lines(), ElementsAre(HasSubstr("exhausted")));
}

TEST_F(Limits, EmptyBuffersCostNobodyAConnection) {
  const auto pipes = connect_many(4'500, "redis", echoes(1));
  server.settle();
  let_pass(Connections::kStallMs);
  EXPECT_EQ(connections().count(), pipes.size());
  EXPECT_LE(connections().held_bytes(), Connections::kMaxHeldBytes / 2);
}

TEST_F(Limits, ARequestIsNotLateWhileItsRestWaitsToBeRead) {
  const std::shared_ptr<Pipe> pipe = connect_many(1, "redis", "PI")[0];
  server.settle();
  pipe->is_overlooked = true;
  pipe->to_server = "NG\r\n";
  for (uint64_t ms = 0; ms < 2 * Connections::kRequestTimeoutMs; ms += 1'000) let_pass(1'000);
  pipe->is_overlooked = false;
  server.settle();
  EXPECT_EQ(pipe->to_client, "+PONG\r\n");
}

TEST_F(Limits, ARequestIsNotLateWhileItsRestWaitsForABatch) {
  server.loop(0).splits_reads = false;
  const auto pipes = connect_many(3, "redis", "PI");
  server.settle();
  server.begin_reload({{{{.name = "p", .subscription = Limit{1, 10}}}}});
  for (const auto& pipe : pipes) pipe->to_server = "NG\r\n";
  now.real_ms += Connections::kRequestTimeoutMs;
  server.step(0);  // it gets no batch until the other worker has joined the reload
  server.settle();
  for (const auto& pipe : pipes) EXPECT_EQ(pipe->to_client, "+PONG\r\n");
}

TEST_F(Limits, AfterAStopOnlyTheClientsThatFellSilentAreLate) {
  const auto pipes = connect_many(2, "redis", "P");
  server.settle();
  pipes[0]->to_server = "I";  // all that its socket had room for
  let_pass(Connections::kRequestTimeoutMs + 2'000);
  let_pass(1'000);
  pipes[0]->to_server = "NG\r\n";
  server.settle();
  EXPECT_EQ(pipes[0]->to_client, "+PONG\r\n");
  EXPECT_THAT(pipes[1]->to_client, HasSubstr("10 seconds"));
}

TEST_F(Limits, CutsAreLoggedAtABoundedRateAndNoneGoesUncounted) {
  CutLog& cuts = server.group().cuts;
  cuts.note(CutCause::stranger, {});
  EXPECT_THAT(log_lines(), ElementsAre("closed a connection: the address is in no network of --allow"));
  for (int count = 0; count < 1'000; ++count) cuts.note(CutCause::stranger, {});
  now.real_ms += CutLog::kLineEveryMs - 1;
  EXPECT_THAT(log_lines(), IsEmpty());
  now.real_ms += 1;
  EXPECT_THAT(log_lines(), ElementsAre(HasSubstr("closed 1000 connections")));
  now.real_ms += CutLog::kLineEveryMs;
  EXPECT_THAT(log_lines(), IsEmpty());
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
