// /json and /healthcheck. The driver's clock stands 21.091 s into a minute.
#include "io/protocol/rls/json_number.h"
#include "tests/protocol/http_fixture.h"
#include "tests/support/door_rules.h"

namespace sluice::http_test {
namespace {

using testing::HasSubstr;

const std::string kAcme = R"("entries":[{"key":"account","value":"acme"}])";

// A request with one descriptor that has these members.
std::string call_with(const std::string& members, const std::string& request_members = "") {
  return R"({"domain":"shop","descriptors":[{)" + members + "}]" + request_members + "}";
}

class HttpRls : public Http {
 protected:
  HttpRls() { restart(with_rls(sample_configuration())); }

  Response call(const std::string& body, const std::string& headers = "") {
    return Response(send(with_body("POST /json", body, headers)));
  }

  // Of the account's 1,000 hits, on a fresh server.
  int hits_charged_by(const std::string& body) {
    restart(with_rls(sample_configuration()));
    const Response response = call(body);
    EXPECT_EQ(response.status, 200) << response.text;
    const std::string_view name = "\"limitRemaining\":";
    return 1000 - std::stoi(response.body.substr(response.body.find(name) + name.size()));
  }
};

TEST_F(Http, WithoutRlsBothRoutesAre404AndNameTheFlag) {
  expect_error(ask("GET /healthcheck"), 404, "--rls-config");
  expect_error(Response(send(with_body("POST /json", call_with(kAcme)))), 404, "--rls-config");
  expect_error(Response(send(with_body("POST /json", std::string(200'000, ' ')))), 404, "--rls-config");
  EXPECT_TRUE(connection->is_open());
}

TEST_F(HttpRls, HealthcheckSaysOkToAnyProbe) {
  const Response response =
      ask("GET /healthcheck?probe", "Host: ratelimit.default.svc\r\nOrigin: http://a.example\r\n");
  EXPECT_EQ(response.status, 200);
  EXPECT_EQ(response.body, "OK");
  EXPECT_THAT(send(request("HEAD /healthcheck")), testing::EndsWith("Content-Length: 2\r\n\r\n"));
  EXPECT_EQ(ask("OPTIONS /healthcheck").body, "OK");
  expect_error(ask("GET /healthcheck/x"), 404, "no such route");
  expect_error(ask("POST /jsonp"), 404, "no such route");
}

TEST_F(HttpRls, WritesEachKindOfStatusAndLeavesOutZeros) {
  const Response response = call(R"({"domain":"shop","descriptors":[{)" + kAcme + R"(},
      {"entries":[{"key":"account","value":"internal"}]}, {"entries":[{"key":"closed"}]}, {"entries":[{}]}, {}]})");
  EXPECT_EQ(response.status, 429);
  EXPECT_EQ(response.header("Content-Type"), "application/json");
  EXPECT_EQ(response.body,
            R"({"overallCode":"OVER_LIMIT","statuses":[)"
            R"({"code":"OK","currentLimit":{"name":"wide","requestsPerUnit":1000,"unit":"MINUTE"},)"
            R"("limitRemaining":999,"durationUntilReset":"39s"},{"code":"OK","limitRemaining":4294967295},)"
            R"({"code":"OVER_LIMIT","currentLimit":{"name":"caf\u00e9 \"x\"","unit":"DAY"},)"
            R"("durationUntilReset":"14739s"},{"code":"OK"},{"code":"OK"}]})");
}

TEST_F(HttpRls, WritesTheHeadersForEnvoyAsKeysAndValues) {
  restart(with_rls(sample_configuration(), {{shop_domain()}, {.headers = RlsHeaderNames{}}}));
  EXPECT_THAT(call(call_with(kAcme)).body,
              testing::EndsWith(R"(}],"responseHeadersToAdd":[{"key":"RateLimit-Limit","value":"1000"},)"
                                R"({"key":"RateLimit-Remaining","value":"999"},)"
                                R"({"key":"RateLimit-Reset","value":"39"}]})"));
  EXPECT_EQ(call(call_with("")).body, R"({"overallCode":"OK","statuses":[{"code":"OK"}]})");
}

TEST_F(HttpRls, ReadsEverySpellingOfANameAndOfANumber) {
  for (const std::string name : {"hitsAddend", "hits_addend", "hits\\u0041ddend"}) {
    for (const char* number : {"100", "\"100\"", "1e2", "\"1E+2\"", "100.0", "0.1e3", "1000e-1"}) {
      const std::string member = ",\"" + name + "\":" + number;
      EXPECT_EQ(hits_charged_by(call_with(kAcme + member)), 100) << member;
      EXPECT_EQ(hits_charged_by(call_with(kAcme, member)), 100) << member;
    }
  }
  EXPECT_EQ(hits_charged_by(call_with(kAcme + R"(,"hitsAddend":0)", R"(,"hitsAddend":5)")), 0);
  EXPECT_EQ(hits_charged_by(call_with(kAcme + R"(,"is_negative_hits":true)")), 0);
  EXPECT_EQ(hits_charged_by("\xEF\xBB\xBF" + call_with(kAcme + R"(,"isNegativeHits":false)") + " \r\n"), 1);
  EXPECT_EQ(call(call_with(kAcme + R"(,"hitsAddend":"18446744073709551615")")).status, 429);
}

TEST_F(HttpRls, TakesNullAsAbsent) {
  EXPECT_EQ(hits_charged_by(
                call_with(kAcme + R"(,"limit":null,"hitsAddend":null,"isNegativeHits":null)", R"(,"hitsAddend":5)")),
            5);
  EXPECT_EQ(hits_charged_by(call_with(R"("entries":[{"value":null,"key":"account"}])", R"(,"hitsAddend":null)")), 1);
  expect_error(call(R"({"domain":"shop","descriptors":null})"), 400, "no descriptors");
}

TEST_F(HttpRls, ReadsAUnitByItsNameOrItsNumber) {
  for (const char* limit : {R"("requestsPerUnit":7,"unit":"HOUR")", R"("unit":3,"requests_per_unit":"7")"}) {
    EXPECT_THAT(call(call_with(R"("limit":{)" + std::string(limit) + "}," + kAcme)).body,
                HasSubstr(R"("currentLimit":{"requestsPerUnit":7,"unit":"HOUR"})"));
  }
}

TEST_F(HttpRls, NamesTheCauseOfEachErrorAndChargesNothing) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "not valid JSON, at byte 1"},
      {R"({"domain":"shop",})", "not valid JSON, at byte 18"},
      {call_with(kAcme) + "{}", "not valid JSON"},
      {call_with(kAcme) + '\0', "not valid JSON"},
      {"{\"domain\":\"\xFF\"}", "not valid JSON"},
      {R"({"domain":"\udc00"})", "domain has an unpaired surrogate"},
      {"null", "the body must be an object"},
      {repeated("[", 60'000), "the body must be an object"},
      {"{}", "no domain"},
      {R"({"domain":7})", "domain must be a string"},
      {R"({"descriptors":{}})", "descriptors must be an array"},
      {R"({"descriptors":[{},null]})", "a descriptor must be an object"},
      {call_with(R"("entries":[{},[]])"), "an entry must be an object"},
      {call_with(R"("entries":[{"key":"status","value":404}])"), "value must be a string"},
      {call_with(kAcme, R"(,"Domain":"shop")"), R"(unknown field \"Domain\"; a request has domain,)"},
      {call_with(kAcme, R"(,"":null)"), "unknown field"},
      {call_with(kAcme, ",\"" + std::string(5000, 'x') + "\":1"), "unknown field"},
      {call_with(kAcme + R"(,"key":"a")"), "a descriptor has entries,"},
      {call_with(kAcme + "," + kAcme), "entries is given twice"},
      {call_with(kAcme, R"(,"hits_addend":null,"hitsAddend":1)"), "hitsAddend is given twice"},
      {call_with(kAcme, R"(,"hitsAddend":4294967296)"), "from 0 to 4294967295"},
      {call_with(kAcme + R"(,"hitsAddend":{"value":1})"), "must be a whole number"},
      {call_with(kAcme + R"(,"hitsAddend":-1)"), "must be a whole number"},
      {call_with(kAcme + R"(,"isNegativeHits":"true")"), "true or false"},
      {call_with(kAcme + R"(,"limit":{"unit":"day"})"), "unit must be SECOND"},
      {call_with(kAcme + R"(,"limit":{"unit":"4"})"), "unit must be SECOND"},
      {call_with(kAcme + R"(,"limit":{"unit":260})"), "needs a unit"},
      {call_with(kAcme + R"(,"limit":{})"), "needs a unit"},
      {call_with(kAcme + repeated("},{", 128)), "128 descriptors"},
      {call_with(R"("entries":[{})" + repeated(",{}", 1024) + "]"), "1024 entries"},
  };
  for (const auto& [body, cause] : cases) expect_error(call(body), 400, cause);
  EXPECT_EQ(driver->malformed_count, std::size(cases));
  EXPECT_THAT(call(call_with(kAcme)).body, HasSubstr(":999,"));
}

TEST_F(HttpRls, TakesARequestAtEachLimitAndRefusesALongerBodyBeforeItArrives) {
  std::string body = call_with(repeated(R"("entries":[{},{},{},{},{},{},{},{}]},{)", 127) + kAcme);
  body.resize(64 * 1024, ' ');
  EXPECT_EQ(call(body).status, 200);
  expect_refused_and_closed(request("POST /json", "Content-Length: 65537\r\n"), 400, "longer than 65536 bytes");
}

TEST_F(HttpRls, GuardsAgainstWebPagesAsAdmitDoes) {
  expect_error(call(call_with(kAcme), "Host: evil.example\r\n"), 403, "Host");
  expect_error(call(call_with(kAcme), "Host: localhost\r\nOrigin: http://evil.example\r\n"), 403, "Origin");
  expect_error(ask("GET /json"), 405, "/json takes POST");
  EXPECT_THAT(call(call_with(kAcme), "Host: sluice.internal\r\n").body, HasSubstr(":999,"));
}

TEST_F(HttpRls, AnswersThousandsOfPipelinedCallsInOrder) {
  const std::string replies = send(repeated(with_body("POST /json", call_with(kAcme)), 3000));
  EXPECT_EQ(statuses_in(replies), repeated("200 ", 1000) + repeated("429 ", 2000));
}

TEST(WholeJsonNumber, IsExactOver64Bits) {
  EXPECT_EQ(read_whole_json_number("9007199254740993.0"), 9'007'199'254'740'993U);
  EXPECT_EQ(read_whole_json_number("1.8446744073709551615e19"), UINT64_MAX);
  for (const char* zero : {"0", "-0", "0.00", "0e2000000000", "-0.0e-5"}) EXPECT_EQ(read_whole_json_number(zero), 0U);
  for (const char* other : {"", "-", "-1", "+1", "01", "1.", ".1e1", "1.5", "1e-1", "1e", "1e+-1", " 1", "1 ", "0x1",
                            "18446744073709551616", "1e20", "1e2000000000", "1e99999999999"}) {
    EXPECT_EQ(read_whole_json_number(other), std::nullopt) << other;
  }
}

}  // namespace
}  // namespace sluice::http_test
