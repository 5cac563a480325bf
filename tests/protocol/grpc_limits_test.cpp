// What a connection to the gRPC port may use, and how it ends.
#include <cstring>
#include <random>

#include "io/protocol/grpc/block_pool.h"
#include "tests/protocol/grpc_fixture.h"

namespace sluice::h2 {
namespace {

using testing::HasSubstr;

const std::string kNoWindow = preface() + setting(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 0);

TEST_F(Grpc, CutsOffFloodsOfFramesThatServeNoCall) {
  const std::map<std::string, std::string> floods{{"pings", ping()},
                                                  {"settings", setting(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 70'000)},
                                                  {"empty data", data(3, "", false)},
                                                  {"priorities", frame(NGHTTP2_PRIORITY, 0, 99, big_endian(1) + 'w')},
                                                  {"window updates", window_update(0, 1)},
                                                  {"resets of one stream", cancel(1)},
                                                  {"goaways", frame(NGHTTP2_GOAWAY, 0, 0, big_endian(0, 8))},
                                                  {"unknown frames", frame(0x77, 0, 0)}};
  for (const auto& [name, one] : floods) {
    SCOPED_TRACE(name);
    reconnect();
    send(call(1, acme) + headers(3) + repeated(one, 100));
    EXPECT_TRUE(connection->is_open());
    send(repeated(one, grpc::kMaxCredits));
    EXPECT_FALSE(connection->is_open());
    ASSERT_TRUE(heard.goaway);
    EXPECT_EQ(heard.goaway->error, NGHTTP2_ENHANCE_YOUR_CALM);
    EXPECT_EQ(heard.goaway->last_stream_id, 1U);
    EXPECT_LT(held_bytes(), 256U << 10);
  }
}

TEST_F(Grpc, AnswersTheCallsBeforeAFloodOfContinuations) {
  send(call(1, acme) + frame(NGHTTP2_HEADERS, 0, 3) +
       repeated(frame(NGHTTP2_CONTINUATION, 0, 3), grpc::kMaxContinuations + 1));
  EXPECT_EQ(heard.streams[1].body, admitted_with(999));
  EXPECT_EQ(heard.goaway.value().error, NGHTTP2_ENHANCE_YOUR_CALM);
  EXPECT_FALSE(connection->is_open());
}

TEST_F(Grpc, CutsOffHeadersThatExpandEnormously) {
  const std::string block = header_block(call_headers()) + header_block({{"big", std::string(4'000, 'x')}}, true);
  send(frame(NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, 1, block + std::string(10'000, '\xbe')));
  EXPECT_EQ(heard.goaway.value().error, NGHTTP2_ENHANCE_YOUR_CALM);
  EXPECT_FALSE(connection->is_open());
}

// With no time passing, as when the server reads what piled up while it was held up.
TEST_F(Grpc, NeverCutsOffAClientForItsCallsOrTheirResets) {
  std::string input;
  for (int round = 0; round < 10'000; ++round) {
    const uint32_t early = new_id();
    const uint32_t late = new_id();
    input += headers(early) + window_update(early, 5) + cancel(early) + call(late, acme) + cancel(late) + ping();
  }
  send(input);
  EXPECT_TRUE(connection->is_open());
  EXPECT_EQ(decided_count(), 10'000U);
  EXPECT_EQ(heard.ping_count, 10'000U);
  EXPECT_EQ(held_bytes(), 0U);
}

TEST_F(Grpc, TakesKeepalivePingsWithoutCalls) {
  for (int second = 0; second < 100; ++second) {
    send(repeated(ping(), 500));
    pass_seconds(1);
  }
  EXPECT_EQ(heard.ping_count, 50'000U);
}

TEST_F(Grpc, NeverTimesOutAClientThatIsAlwaysWithinARequest) {
  std::string rest;
  for (int second = 0; second < 100; ++second) {
    const std::string next = call(new_id(), acme);
    send(rest + next.substr(0, next.size() - 3));
    rest = next.substr(next.size() - 3);
    pass_seconds(1);
    ASSERT_FALSE(connection->codec().is_within_request());
  }
  EXPECT_TRUE(connection->is_open());
  EXPECT_EQ(decided_count(), 99U);
}

TEST_F(Grpc, EndsARequestThatStallsWhileOthersGoOn) {
  const uint32_t stalled = new_id();
  send(headers(stalled) + data(stalled, prefixed(acme).substr(0, 9), false));
  for (int second = 0; second <= grpc::kPatienceS; ++second) {
    EXPECT_EQ(status_of(stalled), "");
    EXPECT_EQ(ask(acme).headers["grpc-status"], "0");
    pass_seconds(1);
  }
  EXPECT_EQ(status_of(stalled), "4");
  send(data(stalled, prefixed(acme).substr(9), false));
  pass_seconds(grpc::kPatienceS + 1);
  EXPECT_EQ(heard.streams[stalled].reset, NGHTTP2_NO_ERROR);
  EXPECT_EQ(decided_count(), grpc::kPatienceS + 1U);
  EXPECT_TRUE(connection->is_open());
}

TEST_F(Grpc, DoesNotBlameAClientForTheTimeThatTheServerWasSuspended) {
  const std::string input = call(1, acme);
  send(input.substr(0, input.size() - 1));
  driver.elapsed_ns += 3'600'000 * kNsPerMs;
  pass_seconds(1);
  send(input.substr(input.size() - 1));
  EXPECT_EQ(status_of(1), "0");
}

TEST_F(Grpc, ClosesAConnectionThatStallsWithinAFrame) {
  for (const std::string& start : {std::string("PRI * "), preface() + ping().substr(0, 4),
                                   preface() + ping().substr(0, 12), preface() + frame(NGHTTP2_HEADERS, 0, 1)}) {
    reconnect(start);
    pass_seconds(grpc::kPatienceS - 1);
    EXPECT_TRUE(connection->is_open());
    pass_seconds(2);
    EXPECT_FALSE(connection->is_open());
    EXPECT_THAT(heard.goaway.value().cause, HasSubstr("10 seconds"));
  }
}

TEST_F(Grpc, KeepsAnIdleConnection) {
  for (const std::string& start : {std::string(), preface()}) {
    reconnect(start);
    pass_seconds(1'000);
    EXPECT_TRUE(connection->is_open());
    EXPECT_EQ(held_bytes(), 0U);
  }
}

TEST_F(Grpc, RefusesStreamsPastTheLimit) {
  for (size_t count = 0; count <= grpc::kMaxStreams; ++count) send(headers(new_id()));
  EXPECT_EQ(heard.streams.size(), 1U);
  EXPECT_EQ(heard.streams[next_id - 2].reset, NGHTTP2_REFUSED_STREAM);
  // Once a client has acknowledged the limit, it has no excuse.
  send(frame(NGHTTP2_SETTINGS, NGHTTP2_FLAG_ACK, 0) + headers(new_id()));
  EXPECT_EQ(heard.goaway.value().error, NGHTTP2_PROTOCOL_ERROR);
  EXPECT_FALSE(connection->is_open());
}

TEST_F(Grpc, BoundsUnfinishedMessagesAndGivesTheirMemoryBack) {
  const std::string most = prefixed(std::string(grpc::kMaxMessageBytes, 'x')).substr(0, grpc::kMaxMessageBytes);
  for (int count = 0; count < 300; ++count) {
    const uint32_t id = new_id();
    send(headers(id) + data(id, most, false));
  }
  EXPECT_EQ(status_of(1), "");
  EXPECT_EQ(status_of(next_id - 2), "8");
  EXPECT_GT(held_bytes(), grpc::kBusyBytes / 2);
  EXPECT_LT(held_bytes(), grpc::kBusyBytes + (512 << 10));
  pass_seconds(3 * grpc::kPatienceS);
  EXPECT_EQ(held_bytes(), 0U);
  EXPECT_EQ(ask(acme).headers["grpc-status"], "0");
}

TEST_F(Grpc, SendsAResponseAsTheWindowOpens) {
  reconnect(kNoWindow);
  Transcript::Stream& stream = ask(acme);
  for (size_t size = 0; size < admitted_with(999).size(); ++size) {
    ASSERT_EQ(stream.body.size(), size);
    ASSERT_FALSE(stream.has_ended);
    send(window_update(1, 1));
  }
  EXPECT_EQ(stream.body, admitted_with(999));
  EXPECT_EQ(status_of(1), "0");
}

TEST_F(Grpc, BoundsAClientThatNeverOpensItsWindow) {
  reconnect(kNoWindow);
  for (size_t count = 0; count < grpc::kMaxStreams; ++count) ask(shop_request("closed", "x", 128));
  EXPECT_LT(held_bytes(), grpc::kBusyBytes + (512 << 10));
  size_t waiting_count = 0;
  for (uint32_t id = 1; id < next_id; id += 2) waiting_count += status_of(id).empty();
  EXPECT_EQ(decided_count(), waiting_count * 128) << "a refused call charges nothing";
  pass_seconds(grpc::kPatienceS + 3);
  EXPECT_EQ(heard.streams[1].reset, NGHTTP2_CANCEL);
  EXPECT_EQ(held_bytes(), 0U);
}

// Or a worker that is short of buffers would close it as stalled.
TEST_F(Grpc, HoldsNothingOnceIdleHoweverBusyItWas) {
  ask("", kWatchPath);
  const uint32_t first_id = next_id;
  for (size_t count = 1; count < grpc::kMaxStreams; ++count) send(headers(new_id()));
  for (uint32_t id = first_id; id < next_id; id += 2) send(data(id, prefixed(acme)));
  EXPECT_GT(held_bytes(), 0U);
  pass_seconds(3);
  EXPECT_EQ(held_bytes(), 0U);
}

TEST(GrpcMemory, AConnectionThatNeedsTooMuchIsClosed) {
  const RlsNode node{.key = "k", .limit = RlsLimit{RlsUnit::day, 1, std::string(30'000, 'n')}};
  CodecDriver driver(with_rls({}, {{{"shop", {node}}}}));
  CodecConnection connection(driver, make_grpc_codec());
  std::string input = kNoWindow;
  for (uint32_t id = 1; id < 9; id += 2) input += call(id, shop_request("k", "v", 128));
  connection.send(input);
  EXPECT_FALSE(connection.is_open());
  EXPECT_LE(connection.codec().held_bytes(), grpc::kMaxConnectionBytes);
}

TEST_F(Grpc, ClosesAtAnErrorOfTheProtocol) {
  for (const std::string& wrong : {data(0, "x"), headers(2), frame(NGHTTP2_PING, 0, 0, "short"),
                                   frame(NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, 1, "\xff\x7f"),
                                   frame(NGHTTP2_DATA, 0, 1, std::string(kMaxPayloadBytes + 1, 'x'))}) {
    reconnect();
    send(wrong + call(5, acme));
    EXPECT_NE(heard.goaway.value().error, NGHTTP2_NO_ERROR);
    EXPECT_FALSE(connection->is_open());
  }
  EXPECT_EQ(decided_count(), 0U);
}

TEST_F(Grpc, FinishesTheCallsOfAClientThatGoesAway) {
  send(call(1, acme) + frame(NGHTTP2_GOAWAY, 0, 0, big_endian(0, 8)));
  EXPECT_EQ(heard.streams[1].body, admitted_with(999));
  EXPECT_FALSE(connection->is_open());
}

TEST_F(Grpc, GoesAwayOnlyAfterTheAnswersThatAreUnderWay) {
  Codec& codec = connection->codec();
  Buffer out;
  codec.read(headers(1) + call(3, acme) + headers(5), driver.batch);
  ASSERT_TRUE(codec.on_stop());
  EXPECT_EQ(codec.write_unprompted(0, out), Codec::Next::go_on);
  EXPECT_TRUE(out.empty());
  send(call(7, acme));
  EXPECT_EQ(heard.streams[3].body, admitted_with(999));
  for (const uint32_t id : {1, 5, 7}) EXPECT_EQ(heard.streams[id].reset, NGHTTP2_REFUSED_STREAM);
  EXPECT_EQ(heard.last_type, NGHTTP2_GOAWAY);
  EXPECT_EQ(heard.goaway.value().last_stream_id, 3U);
  EXPECT_EQ(heard.goaway.value().error, NGHTTP2_NO_ERROR);
  EXPECT_EQ(decided_count(), 1U);
  EXPECT_FALSE(connection->is_open());
}

TEST_F(Grpc, AResponseCanStillGetItsWindowAfterGoaway) {
  reconnect(kNoWindow + call(1, acme));
  stop();
  EXPECT_EQ(heard.goaway.value().last_stream_id, 1U);
  send(call(3, acme) + window_update(1, 100));
  EXPECT_EQ(heard.streams[1].body, admitted_with(999));
  EXPECT_EQ(decided_count(), 1U);
  EXPECT_FALSE(connection->is_open());
}

TEST_F(Grpc, AClientThatHasSaidNothingHearsOfTheStopToo) {
  reconnect("");
  stop();
  EXPECT_EQ(heard.goaway.value().last_stream_id, 0U);
  EXPECT_FALSE(connection->is_open());
}

TEST(BlockPool, KeepsBlocksApartAndWithinItsLimit) {
  grpc::BlockPool pool;
  std::mt19937 random(7);
  std::vector<std::span<char>> blocks(200);
  size_t refused_count = 0;
  for (int round = 0; round < 20'000; ++round) {
    const size_t at = random() % blocks.size();
    std::span<char>& block = blocks[at];
    ASSERT_TRUE(block.empty() || (block.front() == char(at) && block.back() == char(at)));
    if (random() % 2 == 0) pool.free(std::exchange(block, {}).data());
    const size_t size = random() % (size_t{1} << random() % 21);
    auto* const memory = static_cast<char*>(pool.reallocate(block.data(), size));
    ASSERT_LE(pool.total_bytes(), grpc::kMaxConnectionBytes);
    refused_count += memory == nullptr;
    if (memory == nullptr) continue;
    ASSERT_TRUE(block.empty() || memory[0] == char(at));
    block = {memory, size};
    std::memset(memory, char(at), size);
  }
  EXPECT_GT(refused_count, 0U);
  EXPECT_EQ(pool.allocate(grpc::kMaxConnectionBytes), nullptr);
  EXPECT_EQ(pool.allocate(SIZE_MAX), nullptr);
  for (const std::span<char> block : blocks) pool.free(block.data());
  pool.trim();
  EXPECT_GT(pool.total_bytes(), 0U) << "it was busy since the last trim";
  pool.trim();
  EXPECT_EQ(pool.total_bytes(), 0U);
}

}  // namespace
}  // namespace sluice::h2
