#include "io/pools/template_values.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "tables/ascii_case.h"

namespace sluice::pools {
namespace {

using Json = nlohmann::json;

// clang-format off
constexpr std::string_view kNumbers[] = {
    "keyIncarnationId", "platformFaultDomain", "threshold", "timeoutInSeconds",
    "baseRegularPriorityCount", "diskIOPSReadWrite", "diskMBpsReadWrite", "diskSizeGB", "idleTimeoutInMinutes", "lun",
    "maxBatchInstancePercent", "maxPrice", "maxReadyCapacity", "maxUnhealthyInstancePercent",
    "maxUnhealthyUpgradedInstancePercent", "minReadyCapacity", "order", "platformFaultDomainCount",
    "regularPriorityPercentageAboveBase", "vCPUsAvailable", "vCPUsPerCore",
    "deallocatedPercent", "hibernatedPercent", "runningPercent", "warmPercent"};
constexpr std::string_view kBooleanPrefixes[] = {"allow", "disable", "enable", "use"};
constexpr std::string_view kBooleans[] = {
    "asyncExecution", "automaticallyApprove", "bypassPlatformSafetyChecksOnUserSchedule", "dividePerInstance",
    "protectFromScaleIn", "protectFromScaleSetActions", "rollbackFailedInstancesOnPolicyBreach", "toBeDetached",
    "autoUpgradeMinorVersion", "doNotRunExtensionsOnOverprovisionedVMs", "encryptionAtHost", "forceDeletion",
    "maxSurge", "overprovision", "primary", "prioritizeUnhealthyInstances", "provisionVMAgent", "singlePlacementGroup",
    "suppressFailures", "treatFailureAsDeploymentFailure", "zoneBalance", "reuseOnScaleIn", "probeOnClaim"};
// clang-format on
// What these hold is the user's own, whatever its names are.
constexpr std::string_view kFreeForm[] = {"tags", "settings", "protectedSettings", "userAssignedIdentities",
                                          "webhooks"};
constexpr double kLargestWholeNumber = 1e15;

bool is_among(const auto& names, std::string_view name) {
  return std::find(std::begin(names), std::end(names), name) != std::end(names);
}

bool is_boolean_name(std::string_view name) {
  if (name.starts_with("user")) return false;
  return name.ends_with("Enabled") || is_among(kBooleans, name) ||
         std::any_of(std::begin(kBooleanPrefixes), std::end(kBooleanPrefixes),
                     [name](std::string_view prefix) { return name.starts_with(prefix); });
}

void restore_type(std::string_view name, Json& value) {
  const std::string& text = value.get_ref<const std::string&>();
  if (is_among(kNumbers, name)) {
    const std::optional<double> number = number_in(text);
    if (!number) return;
    const bool is_whole = *number == std::floor(*number) && std::abs(*number) < kLargestWholeNumber;
    value = is_whole ? Json(static_cast<int64_t>(*number)) : Json(*number);
  } else if (const std::optional<bool> flag = boolean_in(text); flag && is_boolean_name(name)) {
    value = *flag;
  }
}

}  // namespace

std::optional<bool> boolean_in(std::string_view text) {
  if (equal_folded(text, "true")) return true;
  if (equal_folded(text, "false")) return false;
  return std::nullopt;
}

std::optional<double> number_in(std::string_view text) {
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto read = std::from_chars(text.data(), end, number, std::chars_format::fixed);
  return read.ec == std::errc{} && read.ptr == end && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

MemberType type_of_member(std::string_view name) {
  if (is_among(kFreeForm, name)) return MemberType::free_form;
  if (is_among(kNumbers, name)) return MemberType::number;
  return is_boolean_name(name) ? MemberType::boolean : MemberType::unknown;
}

void restore_types(Json& document) {
  if (document.is_array()) {
    for (Json& element : document) restore_types(element);
  } else if (document.is_object()) {
    for (auto& [name, value] : document.get_ref<Json::object_t&>()) {
      if (!is_among(kFreeForm, name)) value.is_string() ? restore_type(name, value) : restore_types(value);
    }
  }
}

}  // namespace sluice::pools
