// Who counts as polling, and who gets probes.
#include "tests/pools/routes_fixture.h"

namespace sluice::pools {
namespace {

using testing::HasSubstr;
using testing::SizeIs;

class PoolHealthRoutes : public PoolRoutes {
 protected:
  std::string status() { return ok("GET", kView)["properties"]["status"]["message"]; }
};

TEST_F(PoolHealthRoutes, ALongPollCountsAsPollingForThePoolsThatItNames) {
  make_pool();
  const std::string other = id_text({"sub", "group", "other"}, kScaleSetType);
  ok("PUT", other, R"({"location":"westus"})");
  const auto poll_for_two_minutes = [&](const std::string& filter) {
    const Pending poll = send({"POST", kLease, R"({"max":0,"maxProbes":1,"waitSeconds":120)" + filter + "}"});
    for (int step = 0; step < 12; ++step) {
      ok("POST", "/subscriptions/sub/providers/Microsoft.StandbyPool/register");
      now_ms_ += 10'000;
      service_->tick(now_ms_);
    }
    await(poll);
    return status();
  };
  EXPECT_THAT(poll_for_two_minutes(R"(,"scaleSet":"other")"), HasSubstr("no provisioner has polled"));
  EXPECT_EQ(poll_for_two_minutes(R"(,"pool":"spare")"), "the pool is healthy");
  EXPECT_EQ(poll_for_two_minutes(""), "the pool is healthy");
  now_ms_ += kRememberMs;
  restart();
  EXPECT_EQ(status(), "the pool is healthy");
  now_ms_ += kPatienceMs;
  EXPECT_THAT(status(), HasSubstr("no provisioner has polled"));
}

TEST_F(PoolHealthRoutes, ProbesGoOnlyToThoseWhoAskAndKeepTheDetails) {
  make_pool();
  succeed(lease_all());
  EXPECT_THAT(refusal("PATCH", kPool, R"({"properties":{"healthProfile":{"probeInterval":"5m"}}})"),
              HasSubstr("healthProfile.probeInterval must be an ISO 8601 duration"));
  ok("PATCH", kPool, R"({"properties":{"healthProfile":{"probeInterval":"PT5S"}}})");
  now_ms_ += 5000;
  EXPECT_THAT(lease_all(), SizeIs(0));
  EXPECT_THAT(refusal("POST", kLease, R"({"max":0})"), HasSubstr("max must be"));
  const Json orders = ok("POST", kLease, R"({"maxProbes":3})")["orders"];
  ASSERT_THAT(orders, SizeIs(3));
  EXPECT_EQ(orders[0]["action"], "probe");
  EXPECT_EQ(orders[0]["state"], "Running");
  ok("POST", "/v1/orders/1-2/result", R"({"ok":true,"details":"a page"})");
  const Json machine = ok("GET", kPool + "/standbyVirtualMachines")["value"][0];
  EXPECT_EQ(machine["details"]["port"], 80);
  const Json age = ok("GET", kPool + "/ages")["value"][0];
  EXPECT_EQ(age["ageSeconds"], 5);
  EXPECT_EQ(age["uncheckedSeconds"], 0);
}

}  // namespace
}  // namespace sluice::pools
