// /v1/admit: its JSON bodies, and who may call it.
#include <sstream>

#include "io/protocol/http/caller.h"
#include "tests/protocol/http_fixture.h"

namespace sluice::http_test {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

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

TEST_F(Http, OddButValidJsonIsReadAndInvalidUnicodeIsNot) {
  const std::string start = R"({"policy":"pair","subscription":"s",)";
  for (const char* cost : {"0e999", "1e-999", "-0.0"}) {
    EXPECT_THAT(admit(start + R"("cost":)" + cost + "}").body, HasSubstr(R"("subscription_remaining":3)")) << cost;
  }
  EXPECT_THAT(admit("\xEF\xBB\xBF" + start + R"("cost":9,"cost":2e0})").body,
              HasSubstr(R"("subscription_remaining":1)"));
  expect_error(admit(start + R"("cost":-0})"), 400, "whole number");
  expect_error(admit(start + R"("cost":)" + std::string(100, '[') + std::string(100, ']') + "}"), 400, "whole number");
  expect_error(admit(start + R"("cost":9e308})"), 400, "not valid JSON, at byte 48");
  expect_error(admit(start + R"("resource":"\udc00"})"), 400, "not valid JSON, at byte 54");
  expect_error(admit(start + "\"resource\":\"\xF0"), 400, "not valid JSON, at byte 50");
}

TEST_F(Http, ALongBodyThatIsReadTwiceFitsTheBatch) {
  const std::string check = R"({"policy":"UpdateVM","subscription":")" + std::string(500, 's') + R"(","cost":0})";
  const Response response =
      admit("[" + repeated(check + ",", 230) + R"({"policy":"slow","subscription":"s","cost":0e999}])");
  EXPECT_EQ(response.status, 200);
  EXPECT_THAT(response.body, testing::Not(HasSubstr("error")));
}

TEST_F(Http, AWebPageCannotDriveAdmit) {
  const std::string check = R"({"policy":"UpdateVM","subscription":"s"})";
  expect_error(admit(check, "Host: localhost:8429\r\nOrigin: https://else.example\r\n"), 403, "Origin");
  expect_error(admit(check, "Host: rebound.example:8429\r\n"), 403, "Host");
  expect_error(admit(check, "Host: rebound.example\r\nHost: localhost\r\n"), 400, "Host");
  reconnect();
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

}  // namespace
}  // namespace sluice::http_test
