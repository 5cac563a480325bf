#include <sstream>

#include "io/protocol/caller.h"
#include "tests/protocol/codec_fixture.h"

namespace sluice {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kAzureHeader = "x-ms-ratelimit-remaining-resource";

struct Response {
  // Insists on exactly one response, of the length that it declares.
  explicit Response(std::string bytes) : text(std::move(bytes)) {
    body = text.substr(text.find("\r\n\r\n") + 4);
    status = std::stoi(text.substr(9, 3));
    EXPECT_EQ(header("Content-Length"), std::to_string(body.size())) << text;
  }

  [[nodiscard]] std::string header(const std::string& name) const {
    const size_t line = text.find("\r\n" + name + ": ");
    if (line == std::string::npos) return "absent";
    const size_t value = line + name.size() + 4;
    return text.substr(value, text.find('\r', value) - value);
  }

  std::string text;
  std::string body;
  int status;
};

std::string request(const std::string& line, const std::string& headers = "") {
  return line + " HTTP/1.1\r\n" + headers + "\r\n";
}

std::string with_body(const std::string& line, const std::string& body, const std::string& headers = "") {
  return request(line, headers + "Content-Length: " + std::to_string(body.size()) + "\r\n") + body;
}

std::string forwarded(const std::string& method, const std::string& uri) {
  return "X-Forwarded-Method: " + method + "\r\nX-Forwarded-Uri: " + uri + "\r\n";
}

std::string statuses_in(const std::string& replies) {
  std::string statuses;
  for (size_t at = 0; (at = replies.find("HTTP/1.1 ", at)) != std::string::npos; at += 9) {
    if (replies[at + 9] != '(') statuses += replies.substr(at + 9, 4);
  }
  return statuses;
}

class Http : public CodecFixture<make_sample_http_codec> {
 protected:
  Response ask(const std::string& line, const std::string& headers = "") {
    return Response(send(request(line, headers)));
  }
  Response admit(const std::string& body, const std::string& headers = "") {
    return Response(send(with_body("POST /v1/admit", body, headers)));
  }

  static void expect_error(const Response& response, int status, const char* cause) {
    EXPECT_EQ(response.status, status) << response.text;
    EXPECT_THAT(response.body, AllOf(StartsWith(R"({"error":{"code":")"), HasSubstr(cause)));
  }

  void expect_refused_and_closed(const std::string& bytes, int status, const char* cause) {
    reconnect();
    const Response response(send(bytes));
    expect_error(response, status, cause);
    EXPECT_EQ(response.header("Connection"), "close");
    EXPECT_FALSE(connection->is_open());
  }
};

TEST_F(Http, TheGateAdmitsWithAzuresHeaderAndNoBody) {
  EXPECT_EQ(ask("PATCH /v1/gate/subscriptions/s/vms/a?api-version=1").text,
            "HTTP/1.1 200 OK\r\nx-ms-ratelimit-remaining-resource: Microsoft.Compute/UpdateVMSubscriptionMaximum;1499,"
            "Microsoft.Compute/UpdateVMResource;11\r\nContent-Length: 0\r\n\r\n");
  EXPECT_EQ(ask("GET /v1/gate/slow/s").header(kAzureHeader), "Microsoft.Compute/slowSubscriptionMaximum;0");
  EXPECT_EQ(ask("GET /v1/gate/files/f", "x-tenant: s\r\n").header(kAzureHeader), "Microsoft.Compute/filesResource;1");
}

TEST_F(Http, A429HasAzuresShape) {
  send(repeated(request("PATCH /v1/gate/subscriptions/s/vms/a"), 12));
  set_clock_us(20'500'000);
  const Response refused = ask("PATCH /v1/gate/subscriptions/s/vms/a");
  EXPECT_THAT(refused.text, StartsWith("HTTP/1.1 429 Too Many Requests\r\n"));
  EXPECT_EQ(refused.header("Retry-After"), "40");
  EXPECT_EQ(refused.header("Content-Type"), "application/json");
  EXPECT_THAT(refused.header(kAzureHeader), EndsWith("Maximum;1488,Microsoft.Compute/UpdateVMResource;0"));
  EXPECT_EQ(refused.body,
            R"({"error":{"code":"OperationNotAllowed","message":"The server rejected the request because too many )"
            R"(requests have been received for this resource.","details":[{"code":"TooManyRequests","target":)"
            R"("UpdateVMResource","message":"{\"operationGroup\":\"UpdateVMResource\",)"
            R"(\"startTime\":\"2024-07-01T19:54:41.5910000+00:00\",\"endTime\":\"2024-07-01T19:55:21.0910000+00:00\",)"
            R"(\"allowedRequestCount\":12}"}]}})"
            "\n");
}

TEST_F(Http, RetryAfterRoundsUpAndIsNeverZero) {
  EXPECT_EQ(ask("GET /v1/gate/slow/s").status, 200);
  EXPECT_EQ(ask("GET /v1/gate/slow/s").header("Retry-After"), "2");
  set_clock_us(500'000);
  EXPECT_EQ(ask("GET /v1/gate/slow/s").header("Retry-After"), "2");
  set_clock_us(1'999'600);
  EXPECT_EQ(ask("GET /v1/gate/slow/s").header("Retry-After"), "1");
  set_clock_us(2'000'000);
  EXPECT_EQ(ask("GET /v1/gate/slow/s").status, 200);
}

TEST_F(Http, OfTwoRefusingLevelsTheLongerWaitIsNamed) {
  ask("GET /v1/gate/pair/s/a");
  set_clock_us(6'000'000);
  send(repeated(request("GET /v1/gate/pair/s/b"), 2));
  set_clock_us(59'000'000);
  const Response both = ask("GET /v1/gate/pair/s/b");
  EXPECT_EQ(both.header("Retry-After"), "7");
  EXPECT_THAT(both.body, HasSubstr(R"("target":"pairResource")"));
  const Response one = ask("GET /v1/gate/pair/s/c");
  EXPECT_EQ(one.header("Retry-After"), "1");
  EXPECT_THAT(one.body, AllOf(HasSubstr(R"("target":"pairSubscriptionMaximum")"), HasSubstr(R"(Count\":3})")));
}

TEST_F(Http, TooCostlyHasNoWaitAndOverloadedIsA503) {
  const Response costly = ask("GET /v1/gate/bulk/s/a");
  expect_error(costly, 429, "costs more than the limit");
  EXPECT_EQ(costly.header("Retry-After"), "absent");
  restart(sample_configuration(), 64);
  for (int tenant = 0; tenant < 2000; ++tenant) send(request("GET /v1/gate/slow/" + std::to_string(tenant)));
  expect_error(ask("GET /v1/gate/slow/new"), 503, "no room");
}

TEST_F(Http, AShadowPolicyAdmits) {
  EXPECT_EQ(statuses_in(send(repeated(request("GET /v1/gate/trial/s"), 2))), "200 200 ");
  EXPECT_EQ(driver->counts().shadow_refused, 1);
}

TEST_F(Http, IetfHeadersFollowTheSubscriptionsPlan) {
  Configuration configuration = sample_configuration();
  configuration.headers = LimitHeaders::ietf;
  restart(configuration);
  ask("PATCH /v1/gate/subscriptions/gold/vms/a");
  set_clock_us(10'500'000);
  const Response gold = ask("PATCH /v1/gate/subscriptions/GOLD/vms/b");
  EXPECT_EQ(gold.header("RateLimit-Policy"),
            R"("UpdateVMSubscriptionMaximum";q=3000;w=180, "UpdateVMResource";q=120;w=180)");
  EXPECT_EQ(gold.header("RateLimit"), R"("UpdateVMSubscriptionMaximum";r=2998;t=50, "UpdateVMResource";r=119;t=60)");
  EXPECT_EQ(gold.header(kAzureHeader), "absent");

  configuration.headers = LimitHeaders::both;
  restart(configuration);
  driver->batch.time_scale = 60;
  const Response both = ask("GET /v1/gate/files/f", "X-Tenant: s\r\n");
  EXPECT_EQ(both.header("RateLimit-Policy"), R"("filesResource";q=2;w=2)");
  EXPECT_EQ(both.header(kAzureHeader), "Microsoft.Compute/filesResource;1");
}

TEST_F(Http, SpellingsOfOnePathShareABucketAndChooseNothingElse) {
  int left = 12;
  for (const char* target :
       {"/v1/gate/subscriptions/s/vms/a", "/v1/gate//SUBSCRIPTIONS/S/vms/%41/", "/v1/gate/../../subscriptions/s/vms/a",
        "/v1/gate/subscriptions/s/vms/b/%2e%2e/./a", "/v1/gate/subscriptions/s/vms/a?cost=0&region=east",
        "http://sluice:8429/v1/gate/subscriptions/s/vms/a", "/v1/regions/DEFAULT/gate/subscriptions/s/vms/a"}) {
    EXPECT_THAT(ask(std::string("PATCH ") + target).header(kAzureHeader),
                EndsWith("Resource;" + std::to_string(--left)))
        << target;
  }
  EXPECT_EQ(ask("PATCH /v1/gate/../regions/east/gate/subscriptions/s/vms/a").header(kAzureHeader), "absent");
  EXPECT_THAT(ask("PATCH /v1/regions/east/gate/subscriptions/s/vms/a").header(kAzureHeader), EndsWith("Resource;11"));
}

TEST_F(Http, UnmatchedRequestsAreCountedAndAdmittedOrDenied) {
  for (const char* line : {"GET /v1/gate/subscriptions/s/vms/a", "GET /v1/gate", "GET /v1/gate?x=/slow/s"}) {
    EXPECT_EQ(ask(line).text, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n") << line;
  }
  EXPECT_EQ(driver->unmatched_count, 3);
  Configuration configuration = sample_configuration();
  configuration.unmatched = Unmatched::deny;
  restart(configuration);
  expect_error(ask("GET /v1/gate/other"), 403, "no route matches");
}

TEST_F(Http, OtherTargetsAreNotFound) {
  for (const char* target :
       {"/", "*", "/v1", "/v1/gatex/slow/s", "/v1/%67ate/slow/s", "/v1/auth/x", "/v1/regions", "/v1/regions/",
        "/v1/regions//gate/slow/s", "/v1/regions?/gate", "/v1/regions/east/admit"}) {
    expect_error(ask(std::string("GET ") + target), 404, "/v1/gate/<path>");
  }
}

TEST_F(Http, ANeededHeaderMustComeOnceWithAValue) {
  for (const char* headers : {"", "X-Tenant:\r\n", "X-Tenant: a\r\nx-tenant: a\r\n"}) {
    const Response response = ask("GET /v1/gate/files/f", headers);
    expect_error(response, 400, "is missing, empty or repeated");
    EXPECT_THAT(response.body, testing::ContainsRegex("[Xx]-[Tt]enant"));
  }
  expect_error(ask("GET /v1/auth", "X-Forwarded-Uri: /slow/s\r\n"), 400, "X-Forwarded-Method");
  expect_error(ask("GET /v1/auth", forwarded("GET", "/slow/s") + "X-Forwarded-Uri: /\r\n"), 400, "X-Forwarded-Uri");
  EXPECT_EQ(driver->counts().admitted, 0);
}

TEST_F(Http, AuthDecidesForTheForwardedRequest) {
  const std::string headers = forwarded("PATCH", "/subscriptions/s/vms/a?x") + "Origin: https://else.example\r\n";
  EXPECT_THAT(ask("GET /v1/auth?cost=0", headers).header(kAzureHeader), EndsWith("Resource;11"));
  EXPECT_THAT(ask("GET /v1/auth/403", headers).header(kAzureHeader), EndsWith("Resource;10"));
  EXPECT_THAT(ask("GET /v1/regions/east/auth", headers).header(kAzureHeader), EndsWith("Resource;11"));
  EXPECT_THAT(ask("GET /v1/regions/east/auth/403", headers).header(kAzureHeader), EndsWith("Resource;10"));
}

TEST_F(Http, The403FormPutsEveryRefusalInHeaders) {
  const std::string headers = forwarded("GET", "/slow/s");
  EXPECT_EQ(ask("GET /v1/auth/403", headers).status, 200);
  const Response throttled = ask("GET /v1/auth/403", headers);
  EXPECT_EQ(throttled.header("X-Sluice-Status"), "429");
  EXPECT_EQ(throttled.header("Retry-After"), "2");
  EXPECT_EQ(throttled.header("X-Sluice-Body") + "\n", ask("GET /v1/auth", headers).body);
  const Response incomplete = ask("GET /v1/auth/403");
  EXPECT_EQ(incomplete.header("X-Sluice-Status"), "400");
  const Response unreadable = ask("GET /v1/auth/403", repeated("A: b\r\n", 257));
  EXPECT_EQ(unreadable.header("X-Sluice-Status"), "431");
  for (const Response& response : {throttled, incomplete, unreadable}) {
    EXPECT_EQ(response.status, 403);
    EXPECT_EQ(response.body, "");
  }
}

TEST_F(Http, AdmitAnswersOneCheck) {
  const Response first = admit(R"({"policy": "pair", "subscription": "s", "resource": "\u00e9", "cost": 2.0})");
  EXPECT_EQ(
      first.body,
      R"({"verdict":"admitted","retry_after_ms":0,"resource_remaining":0,"subscription_remaining":1,"refused_by":[]})"
      "\n");
  EXPECT_THAT(first.header(kAzureHeader), EndsWith("pairResource;0"));
  const Response second =
      admit(R"({"policy": "pair", "subscription": "s", "resource": "é", "cost": 2, "region": null})");
  EXPECT_EQ(second.status, 429);
  EXPECT_EQ(second.header("Retry-After"), "120");
  EXPECT_THAT(second.body, StartsWith(R"({"verdict":"throttled","retry_after_ms":120000,"resource_remaining":0,)"
                                      R"("subscription_remaining":1,"refused_by":["resource","subscription"],)"
                                      R"("error":{"code":"OperationNotAllowed")"));
  EXPECT_THAT(admit(R"({"policy": "pair", "subscription": "s", "cost": 9223372036854775808})").body,
              StartsWith(R"({"verdict":"too-costly","retry_after_ms":-1,"resource_remaining":-1,)"));
  EXPECT_THAT(admit(R"({"policy": "pair", "subscription": "s", "refund": true})").body,
              HasSubstr(R"("subscription_remaining":2)"));
  EXPECT_THAT(admit(R"({"policy": "pair", "subscription": "s", "region": "east", "cost": 0})").body,
              HasSubstr(R"("subscription_remaining":3)"));
}

TEST_F(Http, ABadCheckNamesItsCauseAndSparesTheRestOfItsArray) {
  const std::string good = R"({"policy":"UpdateVM","subscription":"s"})";
  const std::string start = R"({"policy":"slow","subscription":"s",)";
  const std::pair<std::string, const char*> cases[] = {
      {"7", "must be a JSON object"},
      {"null", "must be a JSON object"},
      {"{}", "names no policy"},
      {R"({"policy":"none","subscription":"s"})", "unknown policy"},
      {R"({"policy":"slow"})", "subscription is empty"},
      {start + R"("resouce":"a"})", "unknown key"},
      {start + R"("resource":5})", "must be strings"},
      {start + R"("resource":{"cost":[1,{}]}})", "must be strings"},
      {start + R"("resource":")" + std::string(600, 'x') + "\"}", "512 bytes"},
      {start + R"("cost":-1})", "whole number"},
      {start + R"("cost":1.5})", "whole number"},
      {start + R"("cost":"1"})", "whole number"},
      {start + R"("cost":18446744073709551616})", "whole number"},
      {start + R"("refund":1})", "true or false"},
  };
  for (const auto& [check, cause] : cases) {
    expect_error(admit(check), 400, cause);
    std::ostringstream array;
    array << '[' << good << ',' << check << ',' << good << ']';
    const Response response = admit(array.str());
    EXPECT_EQ(response.status, 200);
    EXPECT_THAT(response.body, AllOf(HasSubstr(R"([]},{"verdict":"error","error":{)"), HasSubstr(cause),
                                     HasSubstr(R"("}},{"verdict":"admitted")")));
  }
  EXPECT_EQ(driver->counts().admitted, 2 * std::size(cases));
  EXPECT_THAT(admit("[[" + good + "]]").body, HasSubstr("must be a JSON object"));
  EXPECT_EQ(admit("[]").body, "[]\n");
}

TEST_F(Http, ABodyThatIsNotJsonOrTooLongChargesNothing) {
  const std::string check = R"({"policy":"UpdateVM","subscription":"s"})";
  expect_error(admit(""), 400, "not valid JSON");
  expect_error(admit("[" + check + ",]"), 400, "not valid JSON, at byte 43");
  expect_error(admit(check + check), 400, "not valid JSON");
  expect_error(admit(std::string(kMaxRequestBytes, '[')), 400, "not valid JSON");
  expect_error(admit("[" + repeated(check + ",", 1024) + check + "]"), 413, "1024 checks");
  EXPECT_EQ(driver->counts().admitted, 0);
  EXPECT_THAT(admit("[" + repeated(check + ",", 1023) + check + "]").body, EndsWith(R"(476,"refused_by":[]}])"
                                                                                    "\n"));
  EXPECT_EQ(connection->codec().held_bytes(), 0);
}

TEST_F(Http, AWebPageCannotDriveAdmit) {
  const std::string check = R"({"policy":"UpdateVM","subscription":"s"})";
  expect_error(admit(check, "Host: localhost:8429\r\nOrigin: https://else.example\r\n"), 403, "Origin");
  expect_error(admit(check, "Host: rebound.example:8429\r\n"), 403, "Host");
  expect_error(admit(check, "Host: rebound.example\r\nHost: localhost\r\n"), 403, "Host");
  EXPECT_EQ(ask("GET /v1/admit").header("Allow"), "POST");
  EXPECT_EQ(driver->counts().admitted, 0);
  EXPECT_EQ(admit(check, "Host: sluice.internal:8429\r\n").status, 200);
}

TEST(Caller, IsTrustedByHostAndOrigin) {
  const std::string allowed[] = {"Sluice.internal"};
  for (const char* host : {"", "localhost", "LOCALHOST.:1", "a.localhost", "127.0.0.1:9429", "10.0.0.7", "[::1]",
                           "[::1]:9429", "sluice.INTERNAL:80"}) {
    EXPECT_TRUE(is_trusted_caller(host, "", allowed)) << host;
  }
  for (const char* host :
       {"else.example", "localhost.else.example", "127.0.0.1.else.example", "notlocalhost", "x.sluice.internal"}) {
    EXPECT_FALSE(is_trusted_caller(host, "", allowed)) << host;
    EXPECT_FALSE(is_trusted_caller(host, std::string("http://") + host, allowed)) << host;
  }
  EXPECT_TRUE(is_trusted_caller("localhost:9429", "http://localhost:9429", allowed));
  for (const char* origin :
       {"null", "http://localhost:3000", "http://localhost", "http://sluice.internal", "file://"}) {
    EXPECT_FALSE(is_trusted_caller("localhost:9429", origin, allowed)) << origin;
    EXPECT_FALSE(is_trusted_caller("", origin, allowed)) << origin;
  }
}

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
}  // namespace sluice
