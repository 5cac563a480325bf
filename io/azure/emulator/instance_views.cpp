// What Compute reports of a scale set's instances.
#include <fmt/format.h>

#include "io/azure/emulator/scale_set_types.h"
#include "io/azure/emulator/vm_disks.h"
#include "io/azure/emulator/vm_views.h"
#include "io/base/json_writer.h"
#include "io/pools/azure_views.h"

namespace sluice::emulator {
namespace {

// Where an instance shows each part of its scale set.
constexpr std::pair<std::string_view, std::string_view> kInherited[] = {
    {"tags", "tags"},
    {"sku", "sku"},
    {"plan", "plan"},
    {"sku.name", "properties.hardwareProfile.vmSize"},
    {"properties.virtualMachineProfile.storageProfile", "properties.storageProfile"},
    {"properties.virtualMachineProfile.licenseType", "properties.licenseType"},
    {"properties.virtualMachineProfile.osProfile", "properties.osProfile"},
    {"properties.virtualMachineProfile.securityProfile", "properties.securityProfile"},
    {"properties.virtualMachineProfile.diagnosticsProfile", "properties.diagnosticsProfile"},
    {"properties.virtualMachineProfile.networkProfile", "properties.networkProfileConfiguration"}};

// Azure writes the instance's number as six digits in base 36.
std::string computer_name(std::string prefix, uint64_t instance_id) {
  std::string digits(6, '0');
  for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit, instance_id /= 36) {
    *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[instance_id % 36];
  }
  return prefix.append(digits);
}

// The instance as a VM, whose document has all that it shows.
Resource as_vm(const Compute& compute, const ScaleSet& set, const Document& definition, const pools::Machine& machine) {
  Resource vm = instance_as_shown(compute, set, machine);
  Document view = inherited_view(set, definition, machine);
  view.set_json("properties.latestModelApplied", has_latest_model(set, machine, vm) ? "true" : "false");
  apply_changes(Document(vm.document), view);
  vm.document = view.json();
  return vm;
}

void write_counts(JsonWriter& json, const std::map<Provisioning, uint64_t>& counts) {
  json.begin_array("statusesSummary");
  for (const auto& [state, count] : counts) {
    json.begin_object();
    json.member("code", "ProvisioningState/" + lower_case(name_of(state)));
    json.member("count", count);
    json.end_object();
  }
  json.end_array();
}

}  // namespace

Resource instance_resource(const Compute& compute, const ScaleSet& set, const pools::Machine& machine) {
  std::string id = fmt::format("{}/virtualMachines/{}", set.resource.id, machine.instance.id);
  if (const Resource* stored = compute.cloud.resources.find(id)) return *stored;
  // A scale set never gives an instance id out twice, so its own serial will do.
  return {.id = std::move(id), .location = set.resource.location, .serial = set.resource.serial};
}

Resource instance_as_shown(const Compute& compute, const ScaleSet& set, const pools::Machine& machine) {
  Resource instance = instance_resource(compute, set, machine);
  const pools::State state = set.machines.state_of(machine);
  if (state != pools::State::running) {
    instance.provisioning = state == pools::State::creating ? Provisioning::creating : Provisioning::updating;
    instance.power = Power::starting;
  }
  if (set.resource.provisioning == Provisioning::deleting) instance.provisioning = Provisioning::deleting;
  return instance;
}

Document inherited_view(const ScaleSet& set, const Document& definition, const pools::Machine& machine) {
  Document view(pools::azure_instance_view(set.machines, machine));
  for (const auto& [from, to] : kInherited) {
    if (definition.has(from)) view.set_json(to, definition.json(from));
  }
  const std::string prefix = view.text("properties.osProfile.computerNamePrefix");
  view.set("properties.osProfile.computerName",
           computer_name(prefix.empty() ? set.machines.spec.id.name : prefix, machine.instance.id));
  // Of the server's own members only `source` stays. Its `state` knows nothing of a client's power actions.
  view.patch(Document(R"({"machine":null,"zone":null,"state":null,"claimed":null,"details":null})"));
  for (const char* path : {"sku.capacity", "properties.osProfile.computerNamePrefix"}) view.erase(path);
  fill_in_storage(view, set.resource.id, set.machines.machine_name(machine.instance.name_serial));
  return view;
}

std::vector<Resource> inherited_extensions(const Document& definition, const Resource& instance) {
  const bool is_creating = instance.provisioning == Provisioning::creating;
  std::vector<Resource> extensions;
  for (const std::string& json : definition.elements(kModelExtensionsPath)) {
    extensions.push_back({.id = fmt::format("{}/extensions/{}", instance.id, Document(json).text("name")),
                          .location = instance.location,
                          .document = json,
                          .provisioning = is_creating ? Provisioning::creating : Provisioning::succeeded});
  }
  return extensions;
}

std::string instance_json(const Compute& compute, const Call& call, const ScaleSet& set, const Document& definition,
                          const pools::Machine& machine) {
  const Resource vm = as_vm(compute, set, definition, machine);
  Document view(vm_json(compute.cloud.resources, call, vm, inherited_extensions(definition, vm)));
  view.set("name", set.machines.machine_name(machine.instance.name_serial));
  return view.json();
}

std::string instance_status_json(const Compute& compute, const ScaleSet& set, const pools::Machine& machine) {
  const Document definition(pools::azure_scale_set_view(set.machines));
  const Resource vm = as_vm(compute, set, definition, machine);
  return vm_instance_view_json(compute.cloud.resources, vm, inherited_extensions(definition, vm));
}

std::string scale_set_status_json(const Compute& compute, const ScaleSet& set) {
  std::map<Provisioning, uint64_t> counts;
  for (const auto& entry : set.machines.instances)
    ++counts[instance_as_shown(compute, set, *entry.second).provisioning];
  const Document definition(set.machines.spec.document);
  const std::string repairs = Document(set.resource.document).text("repairs");
  return json_object([&](JsonWriter& json) {
    json.begin_object("virtualMachine");
    write_counts(json, counts);
    json.end_object();
    json.begin_array("extensions");
    for (size_t at = 0; at < definition.array_size(kModelExtensionsPath); ++at) {
      json.begin_object();
      json.member("name", definition.text(fmt::format("{}.{}.name", kModelExtensionsPath, at)));
      write_counts(json, counts);
      json.end_object();
    }
    json.end_array();
    json.begin_array("statuses");
    write_provisioning_status(json, set.resource.provisioning);
    json.end_array();
    if (repairs.empty() && !definition.flag("properties.automaticRepairsPolicy.enabled")) return;
    json.begin_array("orchestrationServices");
    json.begin_object();
    json.member("serviceName", "AutomaticRepairs");
    json.member("serviceState", repairs.empty() ? "Running" : repairs);
    json.end_object();
    json.end_array();
  });
}

}  // namespace sluice::emulator
