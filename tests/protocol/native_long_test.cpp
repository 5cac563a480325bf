// The long frames, and what the short ones make of the things that they have no room for.
#include "tests/protocol/native_fixture.h"
#include "tests/support/api_configuration.h"

namespace sluice::native_test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

enum { kCharge, kRefund, kSettle, kAcquire, kRelease, kRenew };

std::string long_check(int operation, int group_size, const std::string& policy, const std::string& subscription,
                       uint64_t cost = 1) {
  return integer(operation, 1) + integer(group_size, 2) + "\x05" + text(policy) + text(subscription) + text("") +
         integer(cost, 8);
}

std::string on_hold(int operation, const std::string& id) { return integer(operation, 3) + id; }

std::string long_answer(int verdict, int64_t subscription, int levels = 0, uint64_t wait_ms = 0, int fault = 0) {
  return integer(verdict, 1) + integer(levels, 1) + integer(fault, 6) + integer(-1, 8) + integer(subscription, 8) +
         integer(wait_ms, 8) + integer(0, 8);
}

std::string holding(std::string answer, const std::string& id) {
  return answer.replace(4, 4, integer(2000, 4)).replace(32, 8, id);
}

std::string request(const std::string& url, const std::string& header = "", const std::string& value = "") {
  return integer(0, 1) + text("GET") + text(url) +
         (header.empty() ? integer(0, 1) : "\x01" + text(header) + text(value));
}

std::string long_route(const std::string& body, const std::string& client = "", const std::string& host = "") {
  return frame(4, 1, text(client) + text(host) + body);
}

std::string limit(const std::string& answer, const std::string& policy, const std::string& subscription) {
  return answer + integer(0, 1) + text(policy) + text(subscription) + text("");
}

std::string long_routed(int verdict, int flags, int leading, const std::string& route) {
  return integer(verdict, 1) + integer(flags, 1) + integer(leading, 1) + text(route);
}

class NativeLong : public Native {
 protected:
  NativeLong() { restart(api_configuration()); }

  const std::string api_call = request("/v1/x", "X-Tenant", "s");
};

TEST_F(NativeLong, AnswersTheDocumentedExample) {
  using namespace std::string_literals;
  EXPECT_EQ(send("SL\1\3\x35\0\0\0\7\0\0\0\0\0\0\0\2\0\0\0"s + "\0\2\0\1\4\0rate\1\0s\0\0"s +
                 "\0\0\0\1\7\0monthly\1\0s\0\0"s),
            frame(131, 2, long_answer(0, 2) + long_answer(0, 4)));
}

TEST_F(NativeLong, GroupsAndLoneChecksShareAFrame) {
  const std::string group = long_check(kCharge, 2, "monthly", "s") + long_check(kCharge, 0, "rate", "s", 2);
  EXPECT_EQ(send(frame(3, 7,
                       group + group + long_check(kRefund, 0, "rate", "s") + long_check(kSettle, 0, "monthly", "s", 9) +
                           long_check(kAcquire, 0, "rate", "s"))),
            frame(131, 7,
                  long_answer(0, 4) + long_answer(0, 1) + long_answer(0, 4) + long_answer(1, 1, 2, 10'000) +
                      long_answer(0, 2) + long_answer(0, 0) + long_answer(4, -1, 0, 0, 9)));
}

TEST_F(NativeLong, AReserveEndsACheckOrARequest) {
  const auto check_leaving = [](int percent) {
    return frame(3, 1, with_byte(long_check(kCharge, 0, "rate", "s"), 3, 21) + integer(percent, 1));
  };
  const auto route_leaving = [&](int percent) { return frame(2, 1, with_byte(api_call, 0, 16) + integer(percent, 1)); };
  expect_error(send(check_leaving(101)), 4, "100 percent");
  expect_error(send(route_leaving(101)), 4, "100 percent");
  EXPECT_EQ(send(check_leaving(100)), frame(131, 1, long_answer(0, 2)));
  EXPECT_EQ(send(check_leaving(50)), frame(131, 1, long_answer(1, 2, 2, 10'000)));
  EXPECT_EQ(send(route_leaving(50)).substr(20, 20), answer(1, -1, 2, 2, 10'000));
  EXPECT_EQ(send(route_leaving(33)).substr(20, 20), answer(0, -1, 1));
}

TEST_F(NativeLong, AHoldComesWithItsIdAndItsLength) {
  const std::string acquired = send(frame(3, 1, long_check(kAcquire, 0, "jobs", "s")));
  const std::string id = acquired.substr(52);
  EXPECT_EQ(acquired, frame(131, 1, holding(long_answer(0, 1), id)));
  EXPECT_EQ(send(frame(3, 3, on_hold(kRenew, id) + on_hold(kRelease, id) + on_hold(kRenew, id))),
            frame(131, 3, holding(long_answer(0, -1), id) + long_answer(0, -1) + long_answer(4, -1, 0, 0, 10)));
}

TEST_F(NativeLong, AShortFrameSaysOnlyWhatItsClientsKnow) {
  driver->set_tenant("bad", {.blocked = true});
  driver->set_tenant("big", {.plan = "pro"});
  EXPECT_EQ(send(frame(1, 3, check("rate", "bad", "") + check("monthly", "big", "") + check("jobs", "s", ""))),
            frame(129, 3, answer(2, -1, 3) + answer(0, -1, INT32_MAX) + fault(1)));
  EXPECT_EQ(send(frame(2, 1, request("/v1/x", "X-Tenant", "bad"))).substr(20, 20), answer(2, -1, 3));
  EXPECT_EQ(send(frame(3, 3,
                       long_check(kCharge, 0, "rate", "bad") + long_check(kCharge, 0, "monthly", "big") +
                           long_check(kCharge, 0, "jobs", "s"))),
            frame(131, 3, long_answer(5, 3) + long_answer(0, 7'999'999'998) + long_answer(4, -1, 0, 0, 8)));
}

TEST_F(NativeLong, AnUnsoundFrameChargesNothing) {
  const std::string one = long_check(kCharge, 0, "rate", "s");
  const auto leading = [](int size) { return long_check(kCharge, size, "rate", "s"); };
  expect_error(send(frame(3, 2, leading(3) + one)), 4, "left in the frame");
  expect_error(send(frame(3, 16, leading(16) + repeated(one, 15))), 4, "1 to 15");
  expect_error(send(frame(3, 2, leading(2) + leading(1))), 4, "no other group");
  expect_error(send(frame(3, 2, leading(2) + on_hold(kRelease, integer(1, 8)))), 4, "under policies");
  expect_error(send(frame(3, 2, one + with_byte(one, 0, 6))), 4, "operation");
  expect_error(send(frame(3, 1, with_byte(one, 2, 4))), 4, "flags");
  expect_error(send(frame(3, 1, with_byte(one, 3, 13))), 4, "flags");
  expect_error(send(frame(3, 1, integer(0, 4) + text("s") + text(""))), 4, "no policy");
  expect_error(send(frame(3, 2, one)), 4, "count");
  expect_error(send(frame(3, 513, repeated(one, 513))), 4, "512");
  expect_error(send(frame(4, 1, text("192.0.2.1") + "\xff")), 4, "count");
  expect_error(send(long_route(api_call, "somewhere")), 5, "address");
  expect_error(send(long_route(request("/"))), 5, "key");
  EXPECT_EQ(driver->counts().admitted, 0);
  EXPECT_EQ(send_datagram(frame(3, 512, repeated(one, 512))).size(), 20 + 512 * 40);
}

TEST_F(NativeLong, ARouteAnswersWithAllItsLimits) {
  EXPECT_EQ(send(long_route(api_call)),
            frame(132, 3,
                  long_routed(0, 1, 0, "/v1/**") + limit(long_answer(0, 2), "rate", "s") +
                      limit(long_answer(0, 4), "monthly", "s") + limit(long_answer(0, 98), "database", "everyone")));
  EXPECT_EQ(send(long_route(request("/v1/x"), "[::ffff:192.0.2.1]:80")),
            frame(132, 2,
                  long_routed(0, 1, 0, "/v1/**") + limit(long_answer(0, 2), "rate", "192.0.2.1") +
                      limit(long_answer(0, 96), "database", "everyone")));
  EXPECT_EQ(send(long_route(request("/site", "Host", "other.test"), "", "A.example.com")),
            frame(132, 1, long_routed(0, 1, 0, "/site") + limit(long_answer(0, 2), "rate", "a.example.com")));
  EXPECT_EQ(send(long_route(request("/site"))), frame(132, 0, long_routed(0, 0, 0, "")));
  EXPECT_EQ(send(long_route(api_call, "198.51.100.7")), frame(132, 0, long_routed(0, 1, 0, "/v1/**")));
}

TEST_F(NativeLong, AShortRouteChargesAllLimitsAndDescribesTheOneThatMatters) {
  const auto describing = [](const std::string& answer, const std::string& policy, const std::string& subscription) {
    return frame(130, 1, answer + "\x01" + text("/v1/**") + text(policy) + text(subscription) + text(""));
  };
  send(frame(3, 1, long_check(kCharge, 0, "database", "everyone", 97)));
  EXPECT_EQ(send(frame(2, 1, api_call)), describing(answer(0, -1, 1), "database", "everyone"));
  EXPECT_EQ(send(frame(2, 1, api_call)), describing(answer(1, -1, 1, 2, 1000), "database", "everyone"));
  EXPECT_EQ(send(frame(2, 1, with_byte(api_call, 0, 4) + integer(0, 8))), describing(answer(0, -1, 2), "rate", "s"));
  send(frame(2, 1, with_byte(api_call, 0, 8)));
  EXPECT_EQ(send(frame(1, 3, check("rate", "s", "") + check("monthly", "s", "") + check("database", "everyone", ""))),
            frame(129, 3, answer(0, -1, 2) + answer(0, -1, 4) + answer(0, -1, 2)));
}

TEST_F(NativeLong, ACredentialComesBackAsItsDigest) {
  const std::string call = request("/models/m", "Authorization", "Bearer hunter2");
  for (const std::string& sent : {frame(2, 1, call), long_route(call)}) {
    EXPECT_THAT(send(sent), AllOf(HasSubstr("digest:"), Not(HasSubstr("hunter2"))));
  }
}

TEST_F(NativeLong, TheLargestRoutedReplyFitsADatagram) {
  Configuration configuration;
  const std::string name(kMaxNameBytes, 'n');
  configuration.limits.policies = {{.name = name, .resource = Limit{99, 99}}};
  configuration.routes = {{.path = "/{a}", .limits = std::vector(kMaxGroupSize, RouteLimit{name, {"{a}"}, {"{a}"}})}};
  restart(configuration);
  EXPECT_EQ(send_datagram(long_route(request("/" + name))).size(), 20 + 9 + 15 * (47 + 3 * 512));
  EXPECT_EQ(send(repeated(long_route(request("/" + name)), 100)).size(), 100 * (20 + 9 + 15 * (47 + 3 * 512)));
}

}  // namespace
}  // namespace sluice::native_test
