// The routes for proxies, /v1/gate and /v1/auth, and the shape of their answers.
#include "tests/protocol/http_fixture.h"

namespace sluice::http_test {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

TEST_F(Http, TheGateAdmitsWithAzuresHeaderAndNoBody) {
  EXPECT_EQ(
      ask("PATCH /v1/gate/subscriptions/s/vms/a?api-version=1").text,
      "HTTP/1.1 200 OK\r\nx-ms-ratelimit-remaining-resource: Microsoft.Compute/UpdateVMSubscriptionMaximum;1499,"
      "Microsoft.Compute/UpdateVMResource;11\r\nDate: Mon, 01 Jul 2024 19:54:21 GMT\r\nContent-Length: 0\r\n\r\n");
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

TEST_F(Http, EachRefusalHasItsOwnTimes) {
  const auto refusal_at = [&](uint64_t us) {
    set_clock_us(us);
    ask("GET /v1/gate/slow/s");
    return ask("GET /v1/gate/slow/s").body;
  };
  EXPECT_THAT(refusal_at(0), HasSubstr(R"(startTime\":\"2024-07-01T19:54:21.0910000+00:00)"));
  EXPECT_THAT(refusal_at(38'908'000),
              HasSubstr(R"(19:54:59.9990000+00:00\",\"endTime\":\"2024-07-01T19:55:01.9990000)"));
  EXPECT_THAT(refusal_at(38'909'000), HasSubstr(R"(startTime\":\"2024-07-01T19:55:00.0000000+00:00)"));
  EXPECT_THAT(refusal_at(86'438'909'000), HasSubstr(R"(startTime\":\"2024-07-02T19:55:00.0000000+00:00)"));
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

TEST_F(Http, AShadowPolicyAdmitsWhatItCannotDecideOnTheProxyRoutesOnly) {
  const std::string long_name(513, 'x');
  EXPECT_EQ(ask("GET /v1/gate/trial/" + long_name).status, 200);
  EXPECT_EQ(ask("GET /v1/regions/" + long_name + "/gate/trial/s").status, 200);
  EXPECT_EQ(ask("GET /v1/gate/slow/" + long_name).status, 400);
  EXPECT_EQ(admit(R"({"policy":"trial","subscription":")" + long_name + "\"}").status, 400);
}

TEST_F(Http, TheDateFollowsTheClock) {
  EXPECT_EQ(ask("GET /none").header("Date"), "Mon, 01 Jul 2024 19:54:21 GMT");
  set_clock_us(909'000);
  EXPECT_EQ(admit("[]").header("Date"), "Mon, 01 Jul 2024 19:54:22 GMT");
  set_clock_us(uint64_t{1'338} * 86'400'000'000);
  EXPECT_EQ(ask("GET /v1/auth/403").header("Date"), "Tue, 29 Feb 2028 19:54:21 GMT");
}

TEST_F(Http, TheProxyRoutesTakeAnyMethodHostAndOrigin) {
  const std::string headers = "Host: else.example\r\nOrigin: null\r\n" + forwarded("GET", "/trial/s");
  for (const std::string method : {"GET", "HEAD", "POST", "OPTIONS", "TRACE", "CONNECT", "PROPFIND", "BREW"}) {
    for (const char* target : {" /v1/gate/trial/s", " /v1/auth", " /v1/auth/403"}) {
      EXPECT_EQ(ask(method + target, headers).status, 200) << method << target;
    }
  }
  EXPECT_EQ(driver->counts().admitted, 24);
}

TEST_F(Http, IetfHeadersFollowTheSubscriptionsOverride) {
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
    EXPECT_EQ(ask(line).text, "HTTP/1.1 200 OK\r\nDate: Mon, 01 Jul 2024 19:54:21 GMT\r\nContent-Length: 0\r\n\r\n")
        << line;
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

}  // namespace
}  // namespace sluice::http_test
