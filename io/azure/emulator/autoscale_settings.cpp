// Autoscale settings are kept, and never evaluated. What they do here is exclude a standby pool.
#include <fmt/format.h>

#include "io/azure/emulator/definitions.h"
#include "io/azure/emulator/ids.h"
#include "io/azure/emulator/scale_set_types.h"
#include "io/pools/names.h"

namespace sluice::emulator {
namespace {

constexpr std::string_view kType = "Microsoft.Insights/autoscalesettings";
constexpr std::string_view kTargetPath = "properties.targetResourceUri";
constexpr std::string_view kEnabledPath = "properties.enabled";

// Empty unless the setting's target is a scale set.
std::string scale_set_of(const Document& setting) {
  const std::optional<pools::ResourceId> id = pools::scale_set_id_in(setting.text(kTargetPath));
  return id ? pools::id_text(*id, pools::kScaleSetType) : "";
}

// A scale set has at most one, in its own subscription.
const Resource* setting_of(const Cloud& cloud, const std::string& scale_set_id) {
  const Resource* found = nullptr;
  cloud.resources.visit_below(ancestor_of(scale_set_id, kSubscriptionDepth), [&](const Resource& resource) {
    const bool is_setting = resource.id.find(kType) != std::string::npos && type_of(resource.id) == kType;
    if (is_setting && equal_folded(scale_set_of(Document(resource.document)), scale_set_id)) found = &resource;
    return found == nullptr;
  });
  return found;
}

void require_free_target(const Cloud& cloud, const Call& call, const std::string& scale_set_id) {
  if (!equal_folded(ancestor_of(scale_set_id, kSubscriptionDepth), ancestor_of(call.id, kSubscriptionDepth))) {
    throw ArmError(400, "SubscriptionMismatch", "'targetResourceUri' is in another subscription than the setting.");
  }
  if (cloud.resources.find(scale_set_id) == nullptr) {
    throw ArmError(400, "TargetResourceNotFound", not_found(scale_set_id).what());
  }
  if (const Resource* other = setting_of(cloud, scale_set_id)) {
    throw ArmError(409, "SettingAlreadyExists",
                   fmt::format("The scale set already has the autoscale setting '{}'.", name_of(other->id)));
  }
}

// A setting has no provisioningState.
std::string setting_json(const Resource& setting) {
  Document view = view_of(setting);
  view.erase("properties.provisioningState");
  view.set("type", "Microsoft.Insights/autoscaleSettings");
  view.set("properties.name", name_of(setting.id));
  return view.json();
}

https::Response write_setting(const Compute& compute, const Call& call) {
  Cloud& cloud = compute.cloud;
  Definition definition = read_definition(cloud, call);
  Document& setting = definition.document;
  if (setting.array_size("properties.profiles") == 0) {
    throw ArmError(400, "InvalidParameter", "Required parameter 'properties.profiles' is missing, or empty.");
  }
  const bool is_enabled = !setting.has(kEnabledPath) || setting.flag(kEnabledPath);
  setting.set_json(kEnabledPath, is_enabled ? "true" : "false");
  if (const std::string target = scale_set_of(setting); !target.empty()) {
    const bool is_new_target = !equal_folded(target, scale_set_of(Document(definition.resource.document)));
    if (is_new_target) require_free_target(cloud, call, target);
    const pools::ScaleSet* set = compute.machines.state().scale_set_named(resource_id_of(target));
    if (is_enabled && set != nullptr && set->has_pool) {
      throw ArmError(400, "AutoscaleNotSupported",
                     fmt::format("The scale set '{}' has the standby pool '{}', so it cannot use autoscale.",
                                 name_of(target), set->pool.id.name));
    }
  }
  definition.resource.document = setting.json();
  cloud.resources.require_room(definition.resource);
  return https::json_response(definition.is_new ? 201 : 200, setting_json(cloud.resources.put(definition.resource)));
}

https::Response delete_setting(const Compute& compute, const Call& call) {
  const bool exists = compute.cloud.resources.find(call.id) != nullptr;
  compute.cloud.resources.erase(call.id);
  return https::json_response(exists ? 200 : 204, "");
}

}  // namespace

void require_no_autoscale(const Cloud& cloud, const std::string& scale_set_id) {
  const Resource* setting = setting_of(cloud, scale_set_id);
  if (setting == nullptr || !Document(setting->document).flag(kEnabledPath)) return;
  throw ArmError(400, "AutoscaleNotSupported",
                 fmt::format("The scale set '{}' cannot have a standby pool, since the autoscale setting '{}' scales "
                             "it. Disable or delete that first.",
                             name_of(scale_set_id), name_of(setting->id)));
}

void add_autoscale_settings(const Compute& compute) {
  compute.cloud.add_provider({"Microsoft.Insights", true, {"autoscalesettings"}});
  const std::string list = fmt::format("{}/providers/{}", kGroupPattern, kType);
  for (const char* method : {"PUT", "PATCH"}) compute.route(method, list + "/*", write_setting);
  compute.route("DELETE", list + "/*", delete_setting);
  compute.route("GET", list + "/*", [](const Compute& on, const Call& call) {
    return https::json_response(200, setting_json(on.cloud.resources.at(call.id)));
  });
  compute.route("GET", list, [](const Compute& on, const Call& call) {
    return list_resources(on.cloud, call, ancestor_of(call.id, kGroupDepth), kType, setting_json);
  });
  compute.route("GET", fmt::format("/subscriptions/*/providers/{}", kType), [](const Compute& on, const Call& call) {
    return list_resources(on.cloud, call, ancestor_of(call.id, kSubscriptionDepth), kType, setting_json);
  });
}

}  // namespace sluice::emulator
