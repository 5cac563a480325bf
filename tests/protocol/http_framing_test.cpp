// Where HTTP requests begin and end, and the limits on their size.
#include "tests/protocol/http_fixture.h"

namespace sluice::http_test {
namespace {

TEST_F(Http, KeepAliveFollowsTheVersionAndTheConnectionHeader) {
  EXPECT_EQ(Response(send("GET /v1/gate/ HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n")).header("Connection"),
            "keep-alive");
  for (const char* last : {"GET /v1/gate/ HTTP/1.0\r\n\r\n", "GET /v1/gate/ HTTP/1.1\r\nConnection: close\r\n\r\n"}) {
    reconnect();
    EXPECT_EQ(Response(send(last + request("GET /v1/gate/slow/s"))).header("Connection"), "close");
    EXPECT_FALSE(connection->is_open());
  }
  EXPECT_EQ(driver->counts().admitted, 0);
}

TEST_F(Http, HeadGetsTheHeadersWithoutTheBody) {
  const Response full = ask("GET /v1/gate/bulk/s/a");
  EXPECT_EQ(send(request("HEAD /v1/gate/bulk/s/a")) + full.body, full.text);
}

TEST_F(Http, APipelineLongerThanABatchKeepsItsOrder) {
  const std::string pair = request("PATCH /v1/gate/subscriptions/s/vms/a") + request("GET /none");
  EXPECT_EQ(statuses_in(send(repeated(pair, 600))), repeated("200 404 ", 12) + repeated("429 404 ", 588));
}

TEST_F(Http, ABodyIsDroppedAndNothingIsChargedBeforeItsEnd) {
  EXPECT_EQ(send(request("PUT /v1/gate/slow/s", "Expect: 100-continue\r\nContent-Length: 1000001\r\n")),
            "HTTP/1.1 100 Continue\r\n\r\n");
  EXPECT_EQ(send(std::string(1'000'000, 'x')), "");
  EXPECT_LT(connection->codec().held_bytes(), 1000);
  EXPECT_EQ(driver->counts().admitted, 0);
  EXPECT_EQ(Response(send("x")).status, 200);
}

TEST_F(Http, AMalformedRequestIsRefusedAndChargesNothing) {
  const std::string line = "POST /v1/gate/slow/s";
  const std::string chunked = "Transfer-Encoding: chunked\r\n";
  expect_refused_and_closed("\x16\x03\x01", 400, "request line");
  expect_refused_and_closed("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400, "request line");
  expect_refused_and_closed(line + " HTTP/1.1\n\n", 400, "CRLF");
  expect_refused_and_closed(request(line, "No colon\r\n"), 400, "header");
  expect_refused_and_closed(request(line, "X-Tenant: a\r\n b\r\n"), 400, "folded");
  expect_refused_and_closed(request(line, "Content-Length: 1\r\nContent-Length: 2\r\n"), 400, "Content-Length");
  expect_refused_and_closed(request(line, "Content-Length: 1\r\n" + chunked), 400, "Transfer-Encoding");
  expect_refused_and_closed(request(line, "Transfer-Encoding: gzip\r\n"), 400, "Transfer-Encoding");
  expect_refused_and_closed(request(line, chunked) + "1\r\nab\r\n0\r\n\r\n", 400, "chunked");
  EXPECT_EQ(driver->malformed_count, 9);
  EXPECT_EQ(driver->counts().admitted, 0);
}

TEST_F(Http, EachLimitNamesItself) {
  EXPECT_EQ(ask("GET /v1/gate/" + std::string(8191, 'x')).status, 200);
  expect_error(ask("GET /v1/gate/" + std::string(8192, 'x')), 414, "8192 bytes");
  expect_error(ask("GET /v1/gate/slow/" + std::string(513, 'x')), 400, "512 bytes");
  expect_error(ask("GET /v1/regions/" + std::string(513, 'x') + "/gate/slow/s"), 400, "512 bytes");
  EXPECT_EQ(ask("GET /v1/gate/", repeated("A: b\r\n", 256)).status, 200);

  const std::string chunked = "Transfer-Encoding: chunked\r\n";
  expect_refused_and_closed(request("GET /", repeated("A: b\r\n", 257)), 431, "256 headers");
  expect_refused_and_closed("GET /" + std::string(65'536, 'x'), 414, "65536 bytes");
  expect_refused_and_closed("GET / HTTP/1.1\r\nA: " + std::string(65'536, 'x'), 431, "65536 bytes");
  expect_refused_and_closed(request("PUT /", chunked) + "1;" + std::string(65'536, 'x'), 431, "65536 bytes");
  expect_refused_and_closed(request("POST /v1/admit", "Expect: 100-continue\r\nContent-Length: 131073\r\n"), 413,
                            "131072");
  expect_refused_and_closed(request("POST /v1/admit", chunked) + "1\r\n[\r\n20000\r\n", 413, "131072 bytes");
  expect_refused_and_closed(request("PUT /v1/gate/", "Content-Length: 67108865\r\n"), 413, "67108864 bytes");
  expect_error(Response(connection->codec().refusal("\"too\"\nmany")), 503, R"(\"too\"\u000amany)");
}

TEST_F(Http, EverySplitGivesTheSameReplies) {
  const std::string chunked = "Transfer-Encoding: chunked\r\n";
  const std::string stream =
      request("GET /v1/gate/files/f", "X-Tenant: s\r\n") +
      with_body("PUT /v1/regions/a/gate/files/f", "GET / HTTP/1.1\r\n\r\n", "X-Tenant: s\r\nExpect: 100-continue\r\n") +
      "\r\n" + request("POST /v1/admit", chunked) +
      "a;x=y\r\n{\"policy\":\r\n1A\r\n\"slow\",\"subscription\":\"s\"}\r\n" + "0\r\nTrailer: t\r\n\r\n" +
      request("PUT /v1/gate/slow/s", chunked) + "0\r\n\r\n" + request("GET /", "Bad\r\n");
  EXPECT_EQ(statuses_in(replies_for_every_split(stream)), "200 100 200 200 429 400 ");
}

}  // namespace
}  // namespace sluice::http_test
