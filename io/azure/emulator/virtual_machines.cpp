#include <fmt/format.h>

#include "io/azure/emulator/definitions.h"
#include "io/azure/emulator/ids.h"
#include "io/azure/emulator/resource_types.h"
#include "io/azure/emulator/vm_actions.h"
#include "io/azure/emulator/vm_disks.h"
#include "io/azure/emulator/vm_views.h"

namespace sluice::emulator {
namespace {

constexpr std::string_view kVmType = "Microsoft.Compute/virtualMachines";

// Azure never shows them, and nothing here needs them.
void drop_secrets(Document& vm) {
  vm.erase("properties.osProfile.adminPassword");
  vm.erase("properties.osProfile.customData");
  constexpr std::string_view kAnswers = "properties.osProfile.windowsConfiguration.additionalUnattendContent";
  for (size_t at = 0; at < vm.array_size(kAnswers); ++at) vm.erase(fmt::format("{}.{}.content", kAnswers, at));
}

https::Response write_vm(Cloud& cloud, const Call& call) {
  Definition definition = read_definition(cloud, call);
  if (definition.is_new) require_name(call.names[2], 64, "\\\"[]:|<>+=;,?*@& ", "InvalidParameter");
  Document& vm = definition.document;
  // A wrong type must be refused now, and not when the value is next read.
  for (const char* path : {"properties.hardwareProfile.vmSize", "properties.osProfile.computerName",
                           "properties.evictionPolicy", "properties.userData", "identity.type"}) {
    std::ignore = vm.text(path);
  }
  if (!vm.text("properties.virtualMachineScaleSet.id").empty()) {
    throw not_modelled("a VM that joins a scale set by 'properties.virtualMachineScaleSet'");
  }
  vm.erase("resources");
  drop_secrets(vm);
  drop_detached_disks(vm);
  fill_in_storage(vm, definition.resource.id, name_of(definition.resource.id));
  const Document old(definition.resource.document);
  vm.set("properties.vmId", definition.is_new ? new_guid() : old.text("properties.vmId"));
  vm.set("properties.timeCreated", definition.is_new ? time_text(cloud.now_ms) : old.text("properties.timeCreated"));
  // A plain GET leaves it out, so writing back what was read must not lose it.
  if (old.has("properties.userData") && call.request.method == "PUT" && !vm.has("properties.userData")) {
    vm.set_json("properties.userData", old.json("properties.userData"));
  }
  return definition.provision(cloud, call, [&](const Resource& put) { return vm_json(cloud.resources, call, put); });
}

https::Response list_vms(const Cloud& cloud, const Call& call, size_t scope_depth, std::string_view location = {}) {
  const auto view = [&](const Resource& vm) { return vm_json(cloud.resources, call, vm); };
  return list_resources(cloud, call, ancestor_of(call.id, scope_depth), kVmType, view, location);
}

}  // namespace

const Resource& vm_in(const Cloud& cloud, const Call& call) {
  return cloud.resources.at(ancestor_of(call.id, kResourceDepth));
}

void add_virtual_machines(Cloud& cloud) {
  cloud.add_provider(
      {"Microsoft.Compute", true, {"virtualMachines", "virtualMachines/extensions", "virtualMachines/runCommands"}});
  for (const char* method : {"PUT", "PATCH"}) {
    cloud.route(method, kVmPattern, [&](const Call& call) { return write_vm(cloud, call); });
  }
  cloud.route("DELETE", kVmPattern, [&](const Call& call) { return delete_resource(cloud, call); });
  cloud.route("GET", kVmPattern, [&](const Call& call) {
    return https::json_response(200, vm_json(cloud.resources, call, vm_in(cloud, call)));
  });
  cloud.route("GET", kVmPattern + "/instanceView", [&](const Call& call) {
    return https::json_response(200, vm_instance_view_json(cloud.resources, vm_in(cloud, call)));
  });
  cloud.route("GET", kVmPattern + "/vmSizes", [&](const Call& call) {
    std::ignore = vm_in(cloud, call);
    return https::json_response(200, vm_sizes_json());
  });

  cloud.route("GET", kGroupPattern + "/providers/Microsoft.Compute/virtualMachines",
              [&](const Call& call) { return list_vms(cloud, call, kGroupDepth); });
  cloud.route("GET", "/subscriptions/*/providers/Microsoft.Compute/virtualMachines",
              [&](const Call& call) { return list_vms(cloud, call, kSubscriptionDepth); });
  cloud.route("GET", "/subscriptions/*/providers/Microsoft.Compute/locations/*/virtualMachines", [&](const Call& call) {
    return list_vms(cloud, call, kSubscriptionDepth, checked_location(call.names[1]));
  });

  const FindParent find_vm = [&](const Call& call) {
    const Resource& vm = vm_in(cloud, call);
    require_ready_for_children(call, vm);
    return Parent{vm.id, vm.location};
  };
  add_extensions(cloud, kVmPattern, find_vm);
  add_run_commands(cloud, kVmPattern, find_vm);
}

}  // namespace sluice::emulator
