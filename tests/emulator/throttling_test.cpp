#include "tests/emulator/rig.h"

namespace sluice::emulator {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

std::string vm_number(int number) { return kVm + std::to_string(number); }

TEST(Throttling, TheSixMinuteTable) {
  Rig rig;
  rig.finish("PUT", kVm, kWest);
  std::vector<int> throttled;
  for (const int requests : {0, 8, 0, 13, 5, 0}) {
    throttled.push_back(requests - rig.admitted(requests, "PATCH", kVm));
    rig.pass(60'000);
  }
  EXPECT_THAT(throttled, testing::ElementsAre(0, 0, 0, 1, 1, 0));
  EXPECT_EQ(rig.admitted(20, "PATCH", kVm), 8);
}

TEST(Throttling, ARefusalNamesItsBucketAndChangesNothing) {
  Rig rig("", {.time_scale = 10});
  rig.finish("PUT", kVm, kWest);
  ASSERT_EQ(rig.admitted(12, "PATCH", kVm), 12);
  const Reply refused = rig.call("PATCH", kVm, R"({"tags":{"a":"b"}})");
  EXPECT_EQ(refused.error(), "429 OperationNotAllowed");
  EXPECT_EQ(refused.text("error.details.0.target"), "UpdateVMResource");
  EXPECT_EQ(refused.header("Retry-After"), "6");
  EXPECT_EQ(refused.remaining(),
            "Microsoft.Compute/UpdateVMSubscriptionMaximum;1488,Microsoft.Compute/UpdateVMResource;0");
  EXPECT_EQ(rig.call("GET", kVm).json("tags"), "");
  EXPECT_EQ(rig.call("PUT", kVm + "/extensions/x", kWest).status, 429);
  EXPECT_EQ(
      rig.call("POST", "/SUBSCRIPTIONS/SUB/resourcegroups/Group/providers/microsoft.compute/virtualmachines/%56m/start")
          .status,
      429);
}

TEST(Throttling, EachRegionHasItsOwnBuckets) {
  Rig rig;
  for (const char* location : {"westus", "eastus"}) {
    EXPECT_THAT(rig.call("GET", kCompute + "/locations/" + location + "/virtualMachines").remaining(),
                EndsWith(";899"));
  }
  EXPECT_THAT(rig.call("GET", kCompute + "/locations/West%20US/virtualMachines").remaining(), EndsWith(";898"));
  EXPECT_THAT(rig.call("GET", kVms).remaining(), EndsWith(";897"));

  // It is the VM's region that counts, and not its group's.
  int number = 0;
  for (const auto& [location, left] : {std::pair{"West US", ";1499,"}, {"eastus", ";1499,"}, {"westus", ";1498,"}}) {
    const std::string vm = vm_number(++number);
    EXPECT_THAT(rig.call("PUT", vm, std::string(R"({"location":")") + location + "\"}").remaining(), HasSubstr(left));
    EXPECT_THAT(rig.call("POST", vm + "/restart").remaining(), HasSubstr(left));
  }
}

TEST(Throttling, ANewResourceHasFullBuckets) {
  Rig rig;
  EXPECT_EQ(rig.admitted(13, "PATCH", kVm), 12);
  EXPECT_EQ(rig.admitted(3, "PUT", kVm, "not JSON"), 3);
  for (const std::string& deleted : {kVm, kGroup, kVm}) {
    rig.finish("PUT", kGroup, kWest);
    EXPECT_THAT(rig.finish("PUT", kVm, kWest).remaining(), EndsWith("PutVMResource;11"));
    EXPECT_EQ(rig.admitted(13, "PATCH", kVm), 12);
    // Writing it again is no creation.
    EXPECT_THAT(rig.finish("PUT", kVm, kWest).remaining(), EndsWith("PutVMResource;10"));
    EXPECT_EQ(rig.admitted(1, "PATCH", kVm), 0);
    rig.finish("DELETE", deleted);
  }
}

TEST(Throttling, PollsAndErrorsPayToo) {
  Rig rig;
  EXPECT_THAT(rig.call("GET", kVm).remaining(), EndsWith("LowCostGetResource;35"));
  const Reply created = rig.call("PUT", kVm, kWest);
  EXPECT_EQ(rig.admitted(50, "GET", created.operation(), ""), 45);
}

TEST(Throttling, TheConfigurationsLimitsAndRoutesApply) {
  Rig rig(R"(
    [policy.UpdateVM]
    resource = { refill = 1, capacity = 2 }
    [policy.groups]
    subscription = { refill = 1, capacity = 3 }
    [[route]]
    methods = ["PATCH"]
    path = "/subscriptions/{subscription}/resourceGroups/{group}"
    policy = "groups"
    subscription = "{subscription}")");
  rig.finish("PUT", kVm, kWest);
  EXPECT_EQ(rig.admitted(5, "PATCH", kVm), 2);
  EXPECT_EQ(rig.admitted(5, "PATCH", kGroup), 3);
}

TEST(Throttling, AScaledClockThatRunsOutIsAnErrorAndNoFrozenBucket) {
  Rig rig("", {.time_scale = 100'000});
  constexpr uint64_t kCenturyMs = 36'500 * 86'400'000ULL;
  rig.pass(2 * kCenturyMs);
  EXPECT_EQ(rig.admitted(13, "PATCH", kVm), 12);
  EXPECT_THROW(rig.pass(kCenturyMs), std::runtime_error);
}

TEST(ResourceManager, IsOffUnlessAskedFor) {
  Rig rig;
  EXPECT_EQ(rig.admitted(300, "PUT", kGroup, kWest), 300);
  EXPECT_EQ(rig.call("GET", kGroup).header("x-ms-ratelimit-remaining-subscription-reads"), "");
}

TEST(ResourceManager, Admits200Of300Writes) {
  Rig rig("", {.has_arm_limits = true});
  rig.pass(600'000);
  int admitted = 0;
  for (int number = 0; number < 300; ++number) admitted += rig.admitted(1, "PUT", vm_number(number), kWest);
  EXPECT_EQ(admitted, 200);
  const Reply refused = rig.call("PUT", kVm, kWest);
  EXPECT_EQ(refused.error(), "429 SubscriptionRequestsThrottled");
  EXPECT_EQ(refused.header("x-ms-ratelimit-remaining-subscription-writes"), "0");
  EXPECT_EQ(refused.header("Retry-After"), "1");
  EXPECT_EQ(rig.call("GET", kGroup).header("x-ms-ratelimit-remaining-subscription-reads"), "249");
  EXPECT_EQ(rig.call("DELETE", kVm).header("x-ms-ratelimit-remaining-subscription-deletes"), "199");
  // Another principal, {"oid":"other"}, has its own. What was refused never reached Compute.
  EXPECT_THAT(rig.call("PUT", kVm, kWest, "e30.eyJvaWQiOiJvdGhlciJ9.x").remaining(), HasSubstr("Maximum;1299,"));
  rig.pass(1000);
  EXPECT_EQ(rig.admitted(20, "PUT", kGroup, kWest), 10);
}

TEST(ResourceManager, ChargesNetworkWritesAndWhatComputeRefuses) {
  Rig rig("", {.has_arm_limits = true});
  rig.finish("PUT", kVm, kWest);
  rig.pass(600'000);
  EXPECT_EQ(rig.admitted(50, "PATCH", kVm), 12);
  EXPECT_EQ(rig.admitted(200, "PUT", kGroup + "/providers/Microsoft.Network/networkInterfaces/nic", kWest), 150);
}

}  // namespace
}  // namespace sluice::emulator
