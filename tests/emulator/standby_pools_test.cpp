#include "tests/emulator/scale_set_rig.h"

namespace sluice::emulator {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string kView = kPool + "/runtimeViews/latest";
const std::string kSetting = kGroup + "/providers/Microsoft.Insights/autoscalesettings/auto";

std::string setting_body(const std::string& target = kSet) {
  return R"({"location":"westus","properties":{"enabled":true,"profiles":[{}],"targetResourceUri":")" + target + "\"}}";
}

TEST(StandbyPools, ExcludeAutoscaleInBothOrders) {
  ScaleSetRig rig(0);
  EXPECT_EQ(rig.call("PUT", kSetting, setting_body()).status, 201);
  EXPECT_EQ(rig.call("PUT", kSetting + "2", setting_body()).error(), "409 SettingAlreadyExists");
  EXPECT_EQ(rig.call("PUT", kSetting + "2", setting_body(kSet + "2")).error(), "400 TargetResourceNotFound");
  EXPECT_EQ(rig.call("PUT", kPool, pool_body()).error(), "400 AutoscaleNotSupported");
  rig.finish("PATCH", kSetting, R"({"properties":{"enabled":false}})");
  rig.finish("PUT", kPool, pool_body());
  EXPECT_EQ(rig.call("PATCH", kSetting, R"({"properties":{"enabled":true}})").error(), "400 AutoscaleNotSupported");
  EXPECT_THAT(rig.call("GET", "/subscriptions/sub/providers/microsoft.insights/autoscaleSettings").each("value", "id"),
              ElementsAre(kSetting));
  EXPECT_EQ(rig.call("DELETE", kSetting).status, 200);
  EXPECT_EQ(rig.call("DELETE", kSetting).status, 204);
  EXPECT_EQ(rig.call("PUT", kSetting, setting_body()).error(), "400 AutoscaleNotSupported");
  rig.finish("DELETE", kPool);
  EXPECT_EQ(rig.call("PUT", kSetting, setting_body()).status, 201);
}

TEST(StandbyPools, WithoutPermissionsAreMadeButStayEmptyAndDegraded) {
  ScaleSetRig rig(0, "[emulate]\npool_permissions = false");
  EXPECT_EQ(rig.status_of(rig.finish("PUT", kPool, pool_body())), "Succeeded");
  const Reply started = rig.call("PATCH", kSet, capacity(1));
  for (int second = 0; second < 100; ++second) {
    const Reply view = rig.call("GET", kView);
    ASSERT_EQ(view.text("properties.status.code"), "HealthState/degraded") << second;
    ASSERT_THAT(view.text("properties.status.message"), HasSubstr("Virtual Machine Contributor"));
    ASSERT_EQ(view.json("properties.ready"), "0");
    rig.pass(1000);
  }
  EXPECT_EQ(rig.status_of(started), "Succeeded");
  EXPECT_THAT(rig.each_instance("source"), ElementsAre("cold"));
}

TEST(StandbyPools, GoWithTheirGroupAsScaleSetsDo) {
  ScaleSetRig rig(2);
  const std::string other_pool = kGroup + "2/providers/Microsoft.StandbyPool/standbyVirtualMachinePools/spare";
  const auto remake = [&](const std::string& group) {
    rig.finish("DELETE", group);
    rig.finish("PUT", group, kWest);
  };
  rig.finish("PUT", kGroup + "2", kWest);
  rig.finish("PUT", other_pool, pool_body());
  remake(kGroup + "2");
  EXPECT_EQ(rig.call("GET", other_pool).error(), "404 ResourceNotFound");
  EXPECT_THAT(rig.each_instance("instanceId"), ElementsAre("1", "2"));
  rig.finish("PUT", kPool, pool_body());
  remake(kGroup);
  for (const std::string& id : {kSet, kPool}) EXPECT_EQ(rig.call("GET", id).error(), "404 ResourceNotFound");
  EXPECT_EQ(rig.finish("PUT", kSet, kWest).json("sku.capacity"), "0");
}

}  // namespace
}  // namespace sluice::emulator
