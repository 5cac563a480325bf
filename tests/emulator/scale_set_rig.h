#pragma once

#include "tests/emulator/rig.h"

namespace sluice::emulator {

using Words = std::vector<std::string>;

inline const std::string kSet = kGroup + "/providers/Microsoft.Compute/virtualMachineScaleSets/web";
inline const std::string kInstances = kSet + "/virtualMachines";
inline const std::string kPool = kGroup + "/providers/Microsoft.StandbyPool/standbyVirtualMachinePools/spare";
inline constexpr uint64_t kMinuteMs = 60'000;

inline std::string capacity(int count) {
  return R"({"location":"westus","sku":{"capacity":)" + std::to_string(count) + "}}";
}

inline std::string pool_body(const std::string& state = "Running") {
  return R"({"location":"westus","properties":{"elasticityProfile":{"maxReadyCapacity":2,"minReadyCapacity":2},)"
         R"("virtualMachineState":")" +
         state + R"(","attachedVirtualMachineScaleSetId":")" + kSet + "\"}}";
}

class ScaleSetRig : public Rig {
 public:
  explicit ScaleSetRig(int instance_count, const std::string& toml = "") : Rig(toml) {
    finish("POST", "/subscriptions/sub/providers/Microsoft.StandbyPool/register");
    finish("PUT", kSet, capacity(instance_count));
    pass(kMinuteMs);
  }

  std::string status_of(const Reply& started) { return call("GET", started.operation()).text("status"); }
  Words each_instance(const char* member) {
    return call("GET", kInstances + "?$expand=instanceView").each("value", member);
  }
  Words power() { return each_instance("properties.instanceView.statuses.1.displayStatus"); }
  Words outdated() {
    return call("GET", kInstances + "?$filter=properties/latestModelApplied%20eq%20false").each("value", "instanceId");
  }
};

}  // namespace sluice::emulator
