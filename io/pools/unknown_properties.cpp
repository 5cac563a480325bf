#include "io/pools/unknown_properties.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "io/base/suggestion.h"
#include "io/base/text.h"
#include "io/pools/json_document.h"

namespace sluice::pools {
namespace {

constexpr size_t kMaxNamed = 5;

// The members of each object, by its path. What an object that is not listed holds is not looked at.
using Members = std::map<std::string_view, std::vector<std::string_view>>;

// clang-format off
const Members& members_of(BodyKind kind) {
  static const Members pool = {
      {"", {"apiVersion", "dependsOn", "etag", "id", "location", "name", "properties", "systemData", "tags", "type"}},
      {"properties", {"attachedVirtualMachineScaleSetId", "elasticityProfile", "healthProfile", "instanceReusePolicy",
                      "provisioningState", "rolloutPolicy", "virtualMachineState", "vmStateDistribution", "warning"}},
      {"properties.elasticityProfile", {"dynamicSizing", "maxReadyCapacity", "minReadyCapacity",
                                        "postProvisioningDelay", "schedules"}},
      {"properties.elasticityProfile.dynamicSizing", {"enabled", "warmPercent"}},
      {"properties.healthProfile", {"maxAge", "overdueAfter", "probeInterval", "probeOnClaim"}},
      {"properties.instanceReusePolicy", {"reuseOnScaleIn"}},
      {"properties.rolloutPolicy", {"maxUnavailable"}},
      {"properties.vmStateDistribution", {"deallocatedPercent", "hibernatedPercent", "runningPercent"}}};
  static const Members scale_set = {
      {"", {"apiVersion", "dependsOn", "etag", "extendedLocation", "id", "identity", "location", "name", "placement",
            "plan", "properties", "sku", "systemData", "tags", "type", "zones"}},
      {"sku", {"capacity", "name", "tier"}},
      {"properties", {"additionalCapabilities", "automaticRepairsPolicy", "autoscaleEnabled",
                      "constrainedMaximumCapacity", "doNotRunExtensionsOnOverprovisionedVMs", "externalHealthPolicy",
                      "highSpeedInterconnectPlacement", "hostGroup", "lifecycleHooksProfile", "orchestrationMode",
                      "overprovision", "paceOrders", "platformFaultDomainCount", "priorityMixPolicy",
                      "provisioningState", "proximityPlacementGroup", "resiliencyPolicy", "scaleInPolicy",
                      "scheduledEventsPolicy", "singlePlacementGroup", "skuProfile", "spotRestorePolicy", "timeCreated",
                      "uniqueId", "upgradePolicy", "virtualMachineProfile", "warning",
                      "zonalPlatformFaultDomainAlignMode", "zoneBalance"}},
      {"properties.additionalCapabilities", {"enableFips1403Encryption", "hibernationEnabled", "ultraSSDEnabled"}},
      {"properties.scaleInPolicy", {"forceDeletion", "prioritizeUnhealthyVMs", "rules"}}};
  static const Members claim = {{"", {"lifetimeSeconds", "waitSeconds", "zone"}}};
  return kind == BodyKind::pool ? pool : kind == BodyKind::scale_set ? scale_set : claim;
}
// clang-format on

struct Search {
  const Members& members;
  std::vector<std::string> named = {};
  size_t count = 0;

  void look_at(const nlohmann::json& value, const std::string& path) {
    const auto listed = members.find(path);
    if (listed == members.end()) return;
    if (value.is_array()) {
      for (const nlohmann::json& element : value) look_at(element, path);
    }
    if (!value.is_object()) return;
    const std::vector<std::string_view>& known = listed->second;
    for (const auto& [name, member] : value.get_ref<const nlohmann::json::object_t&>()) {
      if (std::find(known.begin(), known.end(), name) != known.end()) {
        look_at(member, path.empty() ? name : fmt::format("{}.{}", path, name));
      } else if (!member.is_null() && ++count <= kMaxNamed) {
        const std::string suggestion = suggestion_for(name, known);
        named.push_back(fmt::format("{}{}{} is not a known property, and does nothing{}", in_quotes(name),
                                    path.empty() ? "" : " in ", path, suggestion.empty() ? "." : suggestion));
      }
    }
  }
};

}  // namespace

std::string unknown_properties_in(std::string_view document, BodyKind kind) {
  Search search{members_of(kind)};
  search.look_at(*JsonDocument(document), "");
  if (search.count > kMaxNamed)
    search.named.push_back(fmt::format("{} more are unknown too.", search.count - kMaxNamed));
  return fmt::format("{}", fmt::join(search.named, " "));
}

}  // namespace sluice::pools
