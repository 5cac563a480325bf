#include "io/pools/azure_views.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "io/base/json_writer.h"
#include "io/pools/json_document.h"
#include "io/pools/names.h"
#include "io/pools/template_values.h"
#include "io/pools/views.h"
#include "tables/hash.h"

namespace sluice::pools {
namespace {

// The same for one scale set or machine, and another for a later one of the same name.
std::string unique_id(const ScaleSet& set, uint64_t machine_serial) {
  const std::string key = set.spec.id.key();
  return guid_text(hash_bytes(key, set.serial), hash_bytes(key, ~machine_serial));
}

std::string typed(const std::string& view, const std::string& patch) {
  const JsonDocument document(view);
  merge_patch(*document, *JsonDocument(patch));
  restore_types(*document);
  return document->dump();
}

// The members of two objects that are not empty, and have no name in common.
std::string joined(std::string first, std::string_view second) {
  first.back() = ',';
  return first.append(second.substr(1));
}

}  // namespace

std::string azure_scale_set_view(const ScaleSet& set) {
  return typed(scale_set_view(set), json_object([&](JsonWriter& json) {
                 json.begin_object("properties");
                 json.member("provisioningState", set.pending_count == 0 ? "Succeeded" : "Updating");
                 json.member("orchestrationMode", set.spec.uniform ? "Uniform" : "Flexible");
                 json.member("uniqueId", unique_id(set, 0));
                 json.end_object();
                 if (set.spec.zones.empty()) return;
                 json.begin_array("zones");
                 for (const std::string& zone : set.spec.zones) json.value(zone);
                 json.end_array();
               }));
}

std::string azure_pool_view(const ScaleSet& set) { return typed(pool_view(set), "{}"); }

std::string azure_runtime_view(const ScaleSet& set, const FleetState& fleet_state, const std::string& trouble) {
  const JsonDocument view(runtime_view(set, fleet_state, trouble));
  for (nlohmann::json& summary : view->at("properties").at("instanceCountSummary")) {
    if (summary.at("zone").is_null()) erase_member(summary, "zone");
  }
  return view->dump();
}

std::string azure_instance_view(const ScaleSet& set, const Machine& machine) {
  const State state = set.state_of(machine);
  const std::string members = json_object([&](JsonWriter& json) {
    json.member("id", fmt::format("{}/virtualMachines/{}", id_text(set.spec.id, kScaleSetType), machine.instance.id));
    json.member("type", json_plain(kScaleSetType, "/virtualMachines"));
    json.member("location", set.spec.location);
    if (!machine.zone.empty()) {
      json.begin_array("zones");
      json.value(machine.zone);
      json.end_array();
    }
    json.begin_object("properties");
    json.member("provisioningState", state == State::running    ? "Succeeded"
                                     : state == State::creating ? "Creating"
                                                                : "Updating");
    json.member("vmId", unique_id(set, machine.serial));
    json.member("modelDefinitionApplied", "VirtualMachineScaleSet");
    json.end_object();
  });
  return joined(instance_view(set, machine), members);
}

std::string azure_pooled_machine_view(const ScaleSet& set, const Machine& machine) {
  const std::string name = set.machine_name(machine.serial);
  const std::string members = json_object([&](JsonWriter& json) {
    json.member("id", fmt::format("{}/standbyVirtualMachines/{}", id_text(set.pool.id, kPoolType), name));
    json.member("type", json_plain(kPoolType, "/standbyVirtualMachines"));
    json.begin_object("properties");
    json.member("virtualMachineResourceId",
                id_text({set.spec.id.subscription, set.spec.id.group, name}, "Microsoft.Compute/virtualMachines"));
    json.member("provisioningState", "Succeeded");
    json.end_object();
  });
  return joined(pooled_machine_view(set, machine), members);
}

std::string provider_view(std::string_view subscription, std::string_view name, bool is_registered) {
  const std::string_view type = name == kPoolNamespace ? kPoolType : kScaleSetType;
  return json_object([&](JsonWriter& json) {
    json.member("id", fmt::format("/subscriptions/{}/providers/{}", subscription, name));
    json.member("namespace", name);
    json.member("registrationState", is_registered ? "Registered" : "NotRegistered");
    json.member("registrationPolicy", "RegistrationRequired");
    json.begin_array("resourceTypes");
    json.begin_object();
    json.member("resourceType", type.substr(name.size() + 1));
    json.end_object();
    json.end_array();
  });
}

std::string pool_actions_view() {
  constexpr std::string_view kActions[][3] = {{"", "read", "Read a standby pool"},
                                              {"", "write", "Create or update a standby pool"},
                                              {"", "delete", "Delete a standby pool"},
                                              {"/runtimeViews", "read", "Read a pool's counts and health"},
                                              {"/standbyVirtualMachines", "read", "Read a pool's machines"}};
  return json_object([&](JsonWriter& json) {
    json.begin_array("value");
    for (const auto& [child, verb, description] : kActions) {
      json.begin_object();
      json.member("name", json_plain(kPoolType, child, "/", verb));
      json.member("isDataAction", false);
      json.begin_object("display");
      json.member("provider", kPoolNamespace);
      json.member("resource", json_plain(kPoolType.substr(kPoolNamespace.size() + 1), child));
      json.member("operation", verb);
      json.member("description", description);
      json.end_object();
      json.member("origin", "user");
      json.end_object();
    }
    json.end_array();
  });
}

std::string operation_view(std::string_view path, std::string_view id, Progress progress) {
  constexpr std::string_view kStatuses[] = {"InProgress", "Succeeded", "Canceled"};
  return json_object([&](JsonWriter& json) {
    json.member("id", path);
    json.member("name", id);
    json.member("status", kStatuses[static_cast<size_t>(progress)]);
    if (progress != Progress::canceled) return;
    json.begin_object("error");
    json.member("code", "OperationPreempted");
    json.member("message", "the scale set has been deleted");
    json.end_object();
  });
}

}  // namespace sluice::pools
