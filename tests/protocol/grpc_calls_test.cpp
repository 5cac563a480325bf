// Calls on the gRPC port, and the status that each kind of request gets.
#include "io/protocol/grpc/status.h"
#include "tests/protocol/grpc_fixture.h"

namespace sluice::h2 {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

void expect_error(Transcript::Stream& stream, const char* code, const char* cause, const char* http_status = "200") {
  EXPECT_EQ(stream.headers["grpc-status"], code) << cause;
  EXPECT_THAT(stream.headers["grpc-message"], HasSubstr(cause));
  EXPECT_EQ(stream.headers[":status"], http_status);
  EXPECT_EQ(stream.headers["content-type"], "application/grpc");
  EXPECT_TRUE(stream.has_ended && stream.header_block_count == 1 && stream.body.empty()) << "not trailers alone";
}

std::string health(char status) { return prefixed({'\x08', status}); }

TEST_F(Grpc, AnswersACallWithHeadersAMessageAndTrailers) {
  const Transcript::Stream expected{
      .headers = {{":status", "200"}, {"content-type", "application/grpc"}, {"grpc-status", "0"}},
      .header_block_count = 2,
      .body = admitted_with(999),
      .has_ended = true};
  EXPECT_EQ(ask(acme), expected);
  EXPECT_EQ(heard.settings[NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS], grpc::kMaxStreams);
  EXPECT_EQ(heard.settings[NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE], grpc::kMaxHeaderBytes);
}

TEST_F(Grpc, AnswersAlikeHoweverTheInputIsCut) {
  const std::string block = header_block(call_headers());
  const std::string message = prefixed(acme);
  std::string input = preface() + call(1, acme) + ping() + frame(NGHTTP2_HEADERS, 0, 3, "");
  for (size_t at = 0; at < grpc::kMaxContinuations; ++at) {
    const bool is_last = at + 1 == grpc::kMaxContinuations;
    input += frame(NGHTTP2_CONTINUATION, is_last ? NGHTTP2_FLAG_END_HEADERS : 0, 3,
                   block.substr(at, is_last ? block.size() : 1));
  }
  input += data(3, message.substr(0, 3), false) + call(5, "", kCheckPath) + call(7, "\xff") +
           frame(NGHTTP2_DATA, NGHTTP2_FLAG_PADDED, 3, "\x02" + message.substr(3) + std::string(2, '\0')) +
           headers(3, {{"content-type", "trailers/mean-nothing"}}, true);
  for (size_t first_bytes = 0; first_bytes <= input.size() && !HasFailure(); ++first_bytes) {
    CodecDriver fresh(with_rls({}), 64);
    CodecConnection cut(fresh, make_grpc_codec());
    heard = {};
    heard.add(cut.send(input.substr(0, first_bytes)));
    heard.add(cut.send_in_pieces(input.substr(first_bytes), first_bytes == 0 ? 1 : input.size()));
    EXPECT_EQ(heard.streams[1].body + heard.streams[3].body + heard.streams[5].body,
              admitted_with(999) + admitted_with(998) + health(1))
        << "cut at byte " << first_bytes;
    EXPECT_EQ(status_of(1) + status_of(3) + status_of(5) + status_of(7), "00013");
    EXPECT_TRUE(cut.is_open() && heard.ping_count == 1);
  }
}

TEST_F(Grpc, GoesOnWhereABatchFilled) {
  std::string input;
  for (int count = 0; count < 999; ++count) input += call(new_id(), acme);
  heard.add(connection->send(input));
  for (uint32_t count = 0; count < 999; ++count)
    ASSERT_EQ(heard.streams[2 * count + 1].body, admitted_with(999 - count));

  input.clear();
  for (int count = 0; count < 50; ++count) input += call(new_id(), shop_request("account", "many", 128));
  heard.add(connection->send(input));
  EXPECT_EQ(status_of(next_id - 2), "0");
  EXPECT_EQ(decided_count(), 999U + 50 * 128);
}

TEST_F(Grpc, TakesTheContentTypesOfProtobuf) {
  for (const char* type : {"application/grpc+proto", "application/grpc; charset=utf-8", "Application/GRPC"}) {
    EXPECT_EQ(ask(call_headers(kRateLimitPath, type), prefixed(acme)).headers["grpc-status"], "0") << type;
  }
  for (const char* type : {"application/json", "application/grpc+json", "application/grpc-web", "application/grp"}) {
    expect_error(ask(call_headers(kRateLimitPath, type), prefixed(acme)), "13", "content-type", "415");
  }
  Headers list = call_headers();
  list.pop_back();
  expect_error(ask(list, prefixed(acme)), "13", "content-type", "415");
  EXPECT_EQ(decided_count(), 3U);
}

TEST_F(Grpc, RefusesOtherMethodsAndPaths) {
  Headers list = call_headers();
  list[0].second = "GET";
  Transcript::Stream& got = ask(list, "");
  expect_error(got, "13", "POST", "405");
  EXPECT_EQ(got.headers["allow"], "POST");
  for (const std::string& path : {kRateLimitPath + "s", std::string("/"), std::string("/grpc.health.v1.Health/List")}) {
    expect_error(ask(acme, path), "12", "ShouldRateLimit");
  }
  EXPECT_EQ(ask(acme).body, admitted_with(999));
}

TEST_F(Grpc, WantsExactlyOneWholeMessage) {
  const std::string message = prefixed(acme);
  expect_error(ask(call_headers(), ""), "12", "got none");
  const uint32_t id = new_id();
  send(headers(id, call_headers(), true));
  expect_error(heard.streams[id], "12", "got none");
  expect_error(ask(call_headers(), message + message), "12", "got more");
  expect_error(ask(call_headers(), message + prefixed("")), "12", "got more");
  expect_error(ask(call_headers(), message + '\0'), "13", "middle of a message");
  for (size_t size = 1; size < message.size(); ++size) {
    expect_error(ask(call_headers(), message.substr(0, size)), "13", "middle of a message");
  }
  EXPECT_EQ(decided_count(), 0U);
  EXPECT_EQ(driver.malformed_count, next_id / 2);
}

TEST_F(Grpc, SaysThatItTakesNoCompression) {
  Headers list = call_headers();
  expect_error(ask(list, prefixed(acme, 1)), "13", "compressed flag");
  expect_error(ask(list, prefixed(acme, 2)), "13", "0 or 1");
  list.emplace_back("grpc-encoding", "identity");
  expect_error(ask(list, prefixed(acme, 1)), "13", "compressed flag");
  list.back().second = "gzip";
  Transcript::Stream& compressed = ask(list, prefixed(acme, 1));
  expect_error(compressed, "12", "identity");
  EXPECT_EQ(compressed.headers["grpc-accept-encoding"], "identity");
  EXPECT_EQ(ask(list, prefixed(acme)).body, admitted_with(999));  // clients leave short messages as they are
}

TEST_F(Grpc, GivesEachFaultOfARequestItsStatus) {
  expect_error(ask(""), "2", "no domain");
  expect_error(ask(field(1, "shop")), "2", "no descriptors");
  expect_error(ask(acme + "\x12\x7f"), "13", "not a RateLimitRequest");
  expect_error(ask(shop_request("a", "b", 129)), "8", "128 descriptors");
  expect_error(ask(field(1, "shop") + field(2, repeated(field(1, ""), 1025))), "8", "1024 entries");
  expect_error(ask(acme + field(2, field(2, "\x08\x01"))), "3", "needs a unit");
  EXPECT_EQ(decided_count(), 0U);
}

TEST_F(Grpc, RefusesALongMessageAtItsPrefix) {
  const std::string longest = acme + field(9, std::string(grpc::kMaxMessageBytes - acme.size() - 4, 'x'));
  ASSERT_EQ(longest.size(), grpc::kMaxMessageBytes);
  EXPECT_EQ(ask(longest).body, admitted_with(999));
  for (const uint64_t size : {longest.size() + 1, uint64_t{UINT32_MAX}}) {
    const uint32_t id = new_id();
    send(headers(id) + data(id, '\0' + big_endian(size), false));
    expect_error(heard.streams[id], "8", "64 KiB");
    send(data(id, std::string(1 << 20, 'x')));
  }
  EXPECT_EQ(ask(acme).body, admitted_with(998));
}

TEST_F(Grpc, RefusesLongHeaders) {
  Headers list = call_headers();
  list.emplace_back("pad", "");
  size_t room = grpc::kMaxHeaderBytes;
  for (const auto& [name, value] : list) room -= name.size() + value.size() + grpc::kBytesPerHeader;
  list.back().second.assign(room, 'x');
  EXPECT_EQ(ask(list, prefixed(acme)).body, admitted_with(999));
  for (const size_t size : {room + 1, size_t{60'000}}) {
    list.back().second.assign(size, 'x');
    expect_error(ask(list, prefixed(acme)), "8", "16 KiB");
  }
  EXPECT_EQ(ask(acme).body, admitted_with(998));
}

TEST_F(Grpc, ChargesNothingForAStreamThatIsResetBeforeItEnds) {
  send(headers(1) + data(1, prefixed(acme), false) + cancel(1) + data(1, ""));
  EXPECT_EQ(decided_count(), 0U);
  send(call(3, acme) + cancel(3) + call(5, acme));
  EXPECT_EQ(heard.streams[5].body, admitted_with(998));
  EXPECT_EQ(heard.streams.size(), 1U);
}

TEST_F(Grpc, ResetsOnlyTheStreamOfAMalformedRequest) {
  for (const auto& wrong : Headers{{"Upper", "case"},
                                   {"a b", "c"},
                                   {"", "nameless"},
                                   {"content-length", "1"},
                                   {"content-length", "many"},
                                   {":path", "/again"},
                                   {":status", "200"}}) {
    Headers list = call_headers();
    list.push_back(wrong);
    EXPECT_EQ(ask(list, prefixed(acme)).reset, NGHTTP2_PROTOCOL_ERROR) << wrong.first;
  }
  Headers list = call_headers();
  list.emplace_back("content-length", std::to_string(prefixed(acme).size()));
  EXPECT_EQ(ask(list, prefixed(acme)).body, admitted_with(999));
}

TEST_F(Grpc, ChecksHealth) {
  EXPECT_EQ(ask("", kCheckPath).body, health(1));
  EXPECT_EQ(ask(field(1, "ratelimit"), kCheckPath).body, health(1));
  EXPECT_EQ(status_of(1) + status_of(3), "00");
  expect_error(ask(field(1, "other"), kCheckPath), "5", "ratelimit");
  expect_error(ask("\x0a\x7f", kCheckPath), "13", "HealthCheckRequest");
  expect_error(ask(call_headers(kWatchPath), ""), "12", "got none");
}

TEST_F(Grpc, WatchersHearOfTheStop) {
  const Transcript::Stream& known = ask(field(1, "ratelimit"), kWatchPath);
  const Transcript::Stream& unknown = ask(field(1, "other"), kWatchPath);
  pass_seconds(100);
  EXPECT_EQ(known.body, health(1));
  EXPECT_FALSE(known.has_ended || known.reset || unknown.has_ended || unknown.reset);
  stop();
  EXPECT_EQ(known.body, health(1) + health(2));
  EXPECT_EQ(unknown.body, health(3));
  EXPECT_EQ(status_of(1) + status_of(3), "1414");
  EXPECT_EQ(heard.last_type, NGHTTP2_GOAWAY);
  EXPECT_FALSE(connection->is_open());
}

TEST_F(Grpc, TellsOtherClientsWhatThePortIs) {
  for (const char* start : {"GET / HTTP/1.1\r\n", "POST /json HTTP/1.1\r\n", "\x16\x03\x01", "PRI * HTTP/1"}) {
    CodecConnection other(driver, make_grpc_codec());
    const std::string reply = other.send_in_pieces(start, 1);
    EXPECT_THAT(reply, StartsWith("HTTP/1.1 505 "));
    EXPECT_THAT(reply, HasSubstr("gRPC"));
    EXPECT_FALSE(other.is_open());
  }
}

TEST(GrpcMessage, IsPercentEncoded) {
  EXPECT_EQ(grpc::EncodedMessage("100% caf\u00e9\r\n~").view(), "100%25 caf%C3%A9%0D%0A~");
  EXPECT_EQ(grpc::EncodedMessage(std::string(1'000, '%')).view(), repeated("%25", 85));
}

}  // namespace
}  // namespace sluice::h2
