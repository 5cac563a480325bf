// The routes for proxies under a real API's rules: several limits, its own headers and its own body.
#include <arpa/inet.h>

#include "io/net/peer.h"
#include "tables/name_digest.h"
#include "tests/protocol/http_fixture.h"
#include "tests/support/api_configuration.h"

namespace sluice::http_test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* kAcme = "X-Tenant: acme\r\n";
constexpr int kSecondsLeftInJuly = 2'606'739;  // at CodecDriver::kStartNs, rounded up

// X-RateLimit-Limit, -Remaining and -Reset.
std::string tightest(const Response& response) {
  return response.header("X-RateLimit-Limit") + " " + response.header("X-RateLimit-Remaining") + " " +
         response.header("X-RateLimit-Reset");
}

class HttpRules : public Http, private ConnectionHandle {
 protected:
  HttpRules() { restart(configuration); }

  void use_body(std::string_view body) {
    configuration.refusal_body = parse_refusal_body(body);
    restart(configuration);
  }
  void connect_from(const char* address) {
    peer_ = {};
    peer_.any.sa_family = inet_pton(AF_INET, address, &peer_.v4.sin_addr) == 1 ? AF_INET : AF_UNIX;
    std::unique_ptr<Codec> codec = make_sample_http_codec();
    codec->on_open(*this);
    connection.emplace(*driver, std::move(codec));
  }
  // The answer to the last of so many equal requests.
  Response ask_times(size_t count, const std::string& line, const std::string& headers = "") {
    send(repeated(request(line, headers), count - 1));
    return ask(line, headers);
  }

  Configuration configuration = api_configuration();

 private:
  void request_write() override {}
  [[nodiscard]] const Peer& caller() const override { return peer_; }

  Peer peer_;
};

TEST_F(HttpRules, TheHeadersDescribeTheTightestLimit) {
  EXPECT_EQ(ask("GET /v1/gate/v1/x", kAcme).text,
            "HTTP/1.1 200 OK\r\nX-RateLimit-Limit: 3\r\nX-RateLimit-Remaining: 2\r\nX-RateLimit-Reset: 10\r\n"
            "Date: Mon, 01 Jul 2024 19:54:21 GMT\r\nContent-Length: 0\r\n\r\n");
  const Response refused = ask_times(3, "GET /v1/gate/v1/x", kAcme);
  EXPECT_EQ(tightest(refused), "3 0 10");
  EXPECT_EQ(refused.body, R"({"error":{"code":"RateLimited","message":"Too many requests. Try again later.",)"
                          R"("limit":"rate","retry_after":10}})"
                          "\n");
  set_clock_us(10'000'000);
  const std::string month_end = std::to_string(kSecondsLeftInJuly - 10);
  EXPECT_EQ(tightest(ask("GET /v1/gate/v1/x", kAcme)), "5 1 " + month_end);
  admit(R"({"policy":"rate","subscription":"acme"})");
  EXPECT_EQ(tightest(ask("GET /v1/gate/v1/x", kAcme)), "5 0 " + month_end);
  const Response by_both = ask("GET /v1/gate/v1/x", kAcme);
  EXPECT_EQ(tightest(by_both), "5 0 " + month_end);
  EXPECT_EQ(by_both.header("Retry-After"), month_end);
}

TEST_F(HttpRules, ARefusingLimitIsTighterThanAnEmptierOne) {
  admit(R"({"policy":"rate","subscription":"acme","cost":2})");
  admit(R"({"policy":"database","subscription":"everyone","cost":99})");
  EXPECT_EQ(tightest(ask("GET /v1/gate/v1/x", kAcme)), "100 1 1");
}

TEST_F(HttpRules, TheHeadersFollowTheTenantsSettings) {
  driver->set_tenant("acme", {.plan = "pro"});
  EXPECT_EQ(tightest(ask("GET /v1/gate/v1/x", kAcme)), "30 29 10");
  EXPECT_EQ(tightest(admit(R"({"policy":"monthly","subscription":"acme"})")),
            "8000000000 7999999998 " + std::to_string(kSecondsLeftInJuly));
  driver->set_tenant("acme", {.exempt = true});
  EXPECT_EQ(tightest(ask("GET /v1/gate/v1/x", kAcme)), "100 96 1");
  EXPECT_EQ(tightest(ask("GET /v1/gate?key=acme")), "absent absent absent");

  use_body("{policy}");
  driver->set_tenant("acme", {.blocked = true});
  const Response blocked = ask("GET /v1/gate/v1/x", kAcme);
  expect_error(blocked, 403, R"("Blocked","message":"This account is blocked.")");
  EXPECT_EQ(tightest(blocked) + blocked.header("Retry-After"), "absent absent absentabsent");
  EXPECT_EQ(ask("GET /v1/auth/403", forwarded("GET", "/v1/x") + kAcme).header("X-Sluice-Status"), "403");
}

TEST_F(HttpRules, ALimitInShadowNeitherRefusesNorHidesTheOthers) {
  EXPECT_EQ(tightest(ask_times(2, "GET /v1/gate/trial", std::string("Cookie: id=1\r\n") + kAcme)), "3 1 10");
  EXPECT_EQ(statuses_in(send(repeated(request("GET /v1/gate/trial", kAcme), 2))), "200 429 ");
  expect_error(ask("GET /v1/regions/" + std::string(513, 'r') + "/gate/trial", std::string("Cookie: id=1\r\n") + kAcme),
               400, "512 bytes");
}

TEST_F(HttpRules, TheIetfHeadersListEveryLimit) {
  configuration.headers = LimitHeaders::ietf;
  restart(configuration);
  const Response three = ask("GET /v1/gate/v1/x", kAcme);
  EXPECT_EQ(three.header("RateLimit-Policy"), R"("rate";q=3;w=10, "monthly";q=5;w=2678400, "database";q=100;w=1)");
  EXPECT_EQ(three.header("RateLimit"), R"("rate";r=2;t=10, "monthly";r=4;t=2606739, "database";r=98;t=1)");
  EXPECT_EQ(ask("GET /v1/gate/twice", std::string("X-Forwarded-For: ::1\r\n") + kAcme).header("RateLimit"),
            R"("rate";r=1;t=10, "rate#2";r=2;t=10)");
  EXPECT_EQ(ask("GET /v1/gate/models/m", "Authorization: Bearer t\r\n").header("RateLimit-Policy"),
            R"("tokens";q=100;w=60, "tokens/resource";q=10;w=60)");
  set_clock_us(uint64_t{220} * 86'400'000'000);  // in February 2025
  EXPECT_THAT(ask("GET /v1/gate/v1/x", kAcme).header("RateLimit-Policy"), HasSubstr(R"("monthly";q=5;w=2419200,)"));
}

TEST_F(HttpRules, AzuresHeaderAndBodyCoverGroupsAndQuotas) {
  configuration.headers = LimitHeaders::azure;
  configuration.speaks_azure = true;
  restart(configuration);
  admit(R"({"policy":"monthly","subscription":"acme","cost":5})");
  const Response refused = ask("GET /v1/gate/v1/x", kAcme);
  EXPECT_EQ(refused.header(kAzureHeader),
            "Microsoft.Compute/rateSubscriptionMaximum;3,Microsoft.Compute/monthlySubscriptionMaximum;0,"
            "Microsoft.Compute/databaseSubscriptionMaximum;100");
  expect_error(refused, 429, R"("target":"monthlySubscriptionMaximum")");
  expect_error(refused, 429, R"(\"endTime\":\"2024-08-01T00:00:00.0000000+00:00\",\"allowedRequestCount\":5})");
}

TEST_F(HttpRules, NoAnswerHoldsAWordOfAzures) {
  configuration.headers = LimitHeaders::ietf;
  configuration.unmatched = Unmatched::deny;
  restart(configuration, 64);
  driver->set_tenant("bad", {.blocked = true});
  std::string replies = send(repeated(request("GET /v1/gate/models/m", "Authorization: Bearer t\r\n"), 2));
  for (const char* target : {"/huge", "/v1/x", "/none", "?key=bad"}) {
    replies += send(request(std::string("GET /v1/gate") + target));
    replies += send(request("GET /v1/auth/403", forwarded("GET", target)));
  }
  replies += admit(R"({"policy":"monthly","subscription":"s","cost":9})").text + ask("GET /none").text;
  EXPECT_EQ(statuses_in(replies), "200 429 429 403 400 403 403 403 403 403 429 404 ");
  for (int key = 0; key < 2000; ++key) send(request("GET /v1/gate?key=" + std::to_string(key)));
  replies += ask("GET /v1/gate?key=new").text;
  EXPECT_THAT(replies, HasSubstr("HTTP/1.1 503"));
  for (const char* word :
       {"icrosoft", "zure", "x-ms-", "Maximum", "Resource", "OperationNotAllowed", "operationGroup"}) {
    EXPECT_THAT(replies, Not(HasSubstr(word)));
  }
}

TEST_F(HttpRules, TheApisOwnBodyIsFilledIn) {
  use_body(
      R"({"by":"{policy}/{resource}","is":"{verdict}","of":[{remaining},{limit}],"in":[{retry_after},{retry_after_ms}]})");
  ask("GET /v1/gate/models/m", "Authorization: Bearer t\r\n");
  set_clock_us(500'000);
  const Response throttled = ask("GET /v1/gate/models/m", "Authorization: Bearer t\r\n");
  EXPECT_EQ(throttled.body, R"({"by":"tokens/m","is":"throttled","of":[0,10],"in":[60,59500]})");
  EXPECT_EQ(throttled.header("Content-Type"), "application/json");
  EXPECT_EQ(ask("GET /v1/gate/huge").body, R"({"by":"monthly/","is":"too-costly","of":[5,5],"in":[-1,-1]})");
  EXPECT_THAT(send(request("HEAD /v1/gate/huge")), testing::EndsWith("Content-Length: 59\r\n\r\n"));
  EXPECT_THAT(admit(R"({"policy":"monthly","subscription":"s","cost":9})").body,
              HasSubstr(R"("verdict":"too-costly")"));
}

TEST_F(HttpRules, ABodyOfAnyLengthIsFramed) {
  for (const size_t length : {1, 9, 10, 99, 100, 999, 1000}) {
    const std::string body(length, 'b');
    use_body(body);
    const std::string head_end = "\r\nContent-Length: " + std::to_string(length) + "\r\n\r\n";
    EXPECT_THAT(send(request("GET /v1/gate/huge")), testing::EndsWith(head_end + body));
    EXPECT_THAT(send(request("HEAD /v1/gate/huge")), testing::EndsWith(head_end));
  }
}

TEST_F(HttpRules, NamesInTheBodyStayText) {
  const std::string target = "/models/%22%5C%3Cb%3E%0D%0A%C3%A9%20'";
  const std::string token = "Authorization: Bearer t\r\n";
  const std::tuple<const char*, const char*, const char*> cases[] = {
      {R"({"m":"{resource}"})", "application/json", R"({"m":"\"\\<b>\r\n\u00e9 '"})"},
      {"<p>{resource}</p>", "text/html; charset=utf-8", R"(<p>&#34;\&#60;b&#62;%0D%0A%C3%A9&#32;&#39;</p>)"},
      {"Slow down, {resource}.", "text/plain; charset=utf-8", R"(Slow down, "\<b>%0D%0A%C3%A9 '.)"},
  };
  for (const auto& [body, type, filled] : cases) {
    use_body(body);
    const Response direct = ask_times(2, "GET /v1/gate" + target, token);
    EXPECT_EQ(direct.body, filled);
    EXPECT_EQ(direct.header("Content-Type"), type);
    const Response in_headers = ask("GET /v1/auth/403", forwarded("GET", target) + token);
    EXPECT_EQ(in_headers.header("X-Sluice-Body"), filled);
    EXPECT_EQ(in_headers.header("X-Sluice-Type"), type);
  }
}

TEST_F(HttpRules, TheBodyShowsACredentialAsItsDigest) {
  use_body("For {subscription}");
  for (const std::string& token : {std::string("hunter2"), std::string(900, 'x')}) {
    EXPECT_EQ(ask_times(2, "GET /v1/gate/models/m", "Authorization: bearer " + token + "\r\n").body,
              "For " + std::string(CredentialDigest(token).text()));
  }
}

TEST_F(HttpRules, TheQueryAndTheHostReachTheRoutes) {
  EXPECT_EQ(tightest(ask("GET /v1/gate?key=a")), "3 2 10");
  EXPECT_EQ(tightest(ask("GET /v1/gate/?x=http://y/z&key=%61")), "3 1 10");
  EXPECT_EQ(tightest(ask("GET /v1/auth?key=b", forwarded("GET", "/?key=a"))), "3 0 10");

  const std::string hosts = "Host: a.example.com\r\nX-Forwarded-Host: b.example.com\r\n";
  EXPECT_EQ(tightest(ask_times(3, "GET /v1/gate/site", hosts)), "3 0 10");
  EXPECT_EQ(tightest(ask("GET /v1/auth", forwarded("GET", "/site") + hosts)), "3 2 10");
  EXPECT_EQ(ask("GET /v1/auth", forwarded("GET", "/site") + "X-Forwarded-Host: A.example.com:443\r\n").status, 429);
}

TEST_F(HttpRules, AMissingKeyIsNamed) {
  expect_error(ask("GET /v1/gate"), 400, "the query parameter key");
  expect_error(ask("GET /v1/gate/models/m", "Authorization: Basic c2VjcmV0\r\n"), 400, "a Bearer token");
  connect_from("a Unix socket");
  expect_error(ask("GET /v1/gate/v1/x"), 400, "X-Forwarded-For");
  EXPECT_EQ(ask("GET /v1/gate/v1/x", "X-Forwarded-For: 192.0.2.1\r\n").status, 200);
  configuration.shadow = true;
  restart(configuration);
  EXPECT_EQ(ask("GET /v1/gate").status, 200);
  EXPECT_EQ(driver->malformed_count, 1);
}

TEST_F(HttpRules, TheCallerIsTheClientUnlessAProxyNamesOne) {
  connect_from("192.0.2.1");
  EXPECT_EQ(ask_times(4, "GET /v1/gate/v1/x").status, 429);
  EXPECT_EQ(ask("GET /v1/auth", forwarded("GET", "/v1/x")).status, 429);
  EXPECT_EQ(ask("GET /v1/gate/v1/x", "X-Forwarded-For: 192.0.2.2\r\n").status, 200);
  EXPECT_EQ(ask("OPTIONS /v1/gate/v1/x", "Access-Control-Request-Method: GET\r\n").status, 200);
  connect_from("198.51.100.9");
  EXPECT_EQ(tightest(ask_times(9, "GET /v1/gate/v1/x", kAcme)), "absent absent absent");
  EXPECT_EQ(driver->unmatched_count + driver->malformed_count, 0);
}

TEST_F(HttpRules, TheLargestGroupsFitTheBatch) {
  const RouteLimit limit{"tokens", {"{header:X-Tenant}"}, {"{header:X-Tenant}"}, 0};
  configuration.routes = {{.path = "/**", .limits = std::vector(kMaxGroupSize, limit)}};
  restart(configuration);
  const std::string name(kMaxNameBytes, 'n');
  const std::string longest = request("GET /v1/regions/" + name + "/gate", "X-Tenant: " + name + "\r\n");
  EXPECT_EQ(statuses_in(send(repeated(longest, 100))), repeated("200 ", 100));
  EXPECT_EQ(statuses_in(send(repeated(request("GET /v1/gate", kAcme), 2000))), repeated("200 ", 2000));
}

}  // namespace
}  // namespace sluice::http_test
