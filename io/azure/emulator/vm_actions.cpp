// The POSTs on a VM, and its power states.
#include "io/azure/emulator/vm_actions.h"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>

#include "io/azure/emulator/definitions.h"
#include "io/azure/emulator/ids.h"
#include "io/azure/emulator/resource_types.h"
#include "io/azure/emulator/vm_views.h"
#include "io/base/json_writer.h"
#include "tables/ascii_case.h"

namespace sluice::emulator {
namespace {

// The operation's argument is its output.
constexpr const char* kActionKind = "vm action";

// Where a VM in that state ends up.
Power settled(Power power) {
  switch (power) {
    case Power::starting:
      return Power::running;
    case Power::stopping:
      return Power::stopped;
    case Power::deallocating:
      return Power::deallocated;
    case Power::hibernating:
      return Power::hibernated;
    default:
      return power;
  }
}

void refuse_if(bool is_wrong, const Resource& vm, std::string_view reason) {
  if (!is_wrong) return;
  throw ArmError(409, "OperationNotAllowed",
                 fmt::format("The operation is not allowed on VM '{}', since the VM is {}.", name_of(vm.id), reason));
}

void require_running(const Resource& vm) { refuse_if(!is_running(vm), vm, "not running"); }

void require_allocated(const Resource& vm) {
  refuse_if(settled(vm.power) == Power::deallocated || settled(vm.power) == Power::hibernated, vm,
            "deallocated, or marked to be deallocated");
}

// Says what one action would do to the VM, or throws if the VM cannot take it.
using ActionRule = Effect (*)(const Cloud&, const Call&, const Resource& vm);

Effect change_nothing(const Cloud&, const Call&, const Resource&) { return {}; }

Effect start(const Cloud&, const Call&, const Resource& vm) {
  refuse_if(vm.is_generalized, vm, "generalized");
  return vm.power == Power::running ? Effect{} : Effect{Power::starting};
}

Effect restart(const Cloud&, const Call&, const Resource& vm) {
  require_allocated(vm);
  refuse_if(vm.is_generalized, vm, "generalized");
  return {Power::starting};
}

// The VM boots again, if it was running.
Effect move_or_reimage(const Cloud&, const Call&, const Resource& vm) {
  return is_running(vm) ? Effect{Power::starting} : Effect{};
}

Effect power_off(const Cloud&, const Call&, const Resource& vm) {
  require_allocated(vm);
  return vm.power == Power::stopped ? Effect{} : Effect{Power::stopping};
}

Effect deallocate(const Cloud&, const Call& call, const Resource& vm) {
  const Power power = equal_folded(call.query("hibernate"), "true") ? Power::hibernating : Power::deallocating;
  return vm.power == settled(power) ? Effect{} : Effect{power};
}

Effect run_command(const Cloud& cloud, const Call& call, const Resource& vm) {
  std::ignore = Document(call.request.body).required_text("commandId");
  require_running(vm);
  return {.output = run_command_result_json(cloud.now_ms)};
}

// Azure's result is a template that makes VMs from the captured disks.
Effect capture(const Cloud&, const Call& call, const Resource&) {
  const Document body(call.request.body);
  for (const char* path : {"vhdPrefix", "destinationContainerName"}) std::ignore = body.required_text(path);
  return {.output = R"({"$schema":"https://schema.management.azure.com/schemas/2015-01-01/deploymentTemplate.json#",)"
                    R"("contentVersion":"1.0.0.0","parameters":{},"resources":[]})"};
}

Effect assess_patches(const Cloud& cloud, const Call&, const Resource& vm) {
  require_running(vm);
  return {.output = json_object([&](JsonWriter& json) {
            json.member("status", "Succeeded");
            json.member("assessmentActivityId", new_guid());
            json.member("startDateTime", time_text(cloud.now_ms));
            json.member("rebootPending", false);
            for (const char* count : {"criticalAndSecurityPatchCount", "otherPatchCount"}) json.member(count, 0);
            json.member("availablePatches", JsonRaw{"[]"});
          })};
}

Effect install_patches(const Cloud& cloud, const Call& call, const Resource& vm) {
  const bool reboots = equal_folded(Document(call.request.body).required_text("rebootSetting"), "Always");
  require_running(vm);
  return {reboots ? std::optional(Power::starting) : std::nullopt, json_object([&](JsonWriter& json) {
            json.member("status", "Succeeded");
            json.member("installationActivityId", new_guid());
            json.member("startDateTime", time_text(cloud.now_ms));
            json.member("rebootStatus", reboots ? "Completed" : "NotNeeded");
            json.member("maintenanceWindowExceeded", false);
            for (const char* sort : {"excluded", "notSelected", "pending", "installed", "failed"}) {
              json.member(fmt::format("{}PatchCount", sort), 0);
            }
            json.member("patches", JsonRaw{"[]"});
          })};
}

constexpr std::pair<const char*, ActionRule> kActions[] = {{"/start", start},
                                                           {"/restart", restart},
                                                           {"/powerOff", power_off},
                                                           {"/deallocate", deallocate},
                                                           {"/redeploy", move_or_reimage},
                                                           {"/reimage", move_or_reimage},
                                                           {"/performMaintenance", move_or_reimage},
                                                           {"/reapply", change_nothing},
                                                           {"/convertToManagedDisks", change_nothing},
                                                           {"/capture", capture},
                                                           {"/runCommand", run_command},
                                                           {"/assessPatches", assess_patches},
                                                           {"/installPatches", install_patches}};

const Resource& vm_to_change(const Cloud& cloud, const Call& call) {
  const Resource& vm = vm_in(cloud, call);
  require_not_deleting(vm);
  return vm;
}

https::Response generalize(Cloud& cloud, const Call& call) {
  Resource vm = vm_to_change(cloud, call);
  vm.is_generalized = true;
  cloud.resources.put(std::move(vm));
  return https::json_response(200, "");
}

// The client gets no operation to poll.
https::Response simulate_eviction(Cloud& cloud, const Call& call) {
  const Resource& vm = vm_to_change(cloud, call);
  if (equal_folded(Document(vm.document).text("properties.evictionPolicy"), "Delete")) {
    cloud.provision(vm, Provisioning::deleting);
  } else {
    start_action(cloud, vm, {Power::deallocating});
  }
  return https::json_response(204, "");
}

}  // namespace

Effect effect_of(std::string_view action, const Cloud& cloud, const Call& call, const Resource& vm) {
  const auto found =
      std::find_if(std::begin(kActions), std::end(kActions), [&](auto& known) { return known.first == action; });
  assert(found != std::end(kActions));
  return found->second(cloud, call, vm);
}

const AsyncOperation& start_action(Cloud& cloud, Resource vm, Effect effect) {
  const AsyncOperation& operation = cloud.start({kActionKind, vm.id, vm.location, vm.serial, std::move(effect.output)});
  begin_action(cloud, std::move(vm), effect.power, operation);
  return operation;
}

void begin_action(Cloud& cloud, Resource vm, std::optional<Power> power, const AsyncOperation& operation) {
  vm.provisioning = Provisioning::updating;
  vm.provisioning_operation = operation.serial;
  if (power) {
    vm.power = *power;
    vm.power_operation = operation.serial;
  }
  cloud.resources.put(std::move(vm));
}

Outcome finish_action(Cloud& cloud, const AsyncOperation& operation) {
  const Resource* found = cloud.settle(operation);
  if (found == nullptr) return {"", "OperationPreempted", "The VM was deleted before the operation ended."};
  if (found->power_operation == operation.serial) {
    Resource vm = *found;
    vm.power = settled(vm.power);
    cloud.resources.put(std::move(vm));
  }
  return {operation.argument};
}

void require_ready_for_children(const Call& call, const Resource& vm) {
  if (call.request.method == "GET") return;
  require_not_deleting(vm);
  if (is_running(vm)) return;
  // Azure's own words, which some tools look for.
  throw ArmError(409, "OperationNotAllowed", "Cannot modify extensions in the VM when the VM is not running.");
}

bool is_running(const Resource& vm) { return settled(vm.power) == Power::running; }

void add_vm_actions(Cloud& cloud) {
  cloud.operations.define(kActionKind, [&](const AsyncOperation& ended) { return finish_action(cloud, ended); });
  for (const auto& action : kActions) {
    cloud.route("POST", kVmPattern + action.first, [&cloud, rule = action.second](const Call& call) {
      const Resource& vm = vm_to_change(cloud, call);
      return cloud.accepted(call, start_action(cloud, vm, rule(cloud, call, vm)));
    });
  }
  cloud.route("POST", kVmPattern + "/generalize", [&](const Call& call) { return generalize(cloud, call); });
  cloud.route("POST", kVmPattern + "/simulateEviction",
              [&](const Call& call) { return simulate_eviction(cloud, call); });
  cloud.route("POST", kVmPattern + "/retrieveBootDiagnosticsData", [&](const Call& call) {
    std::ignore = vm_in(cloud, call);
    return https::json_response(200, boot_diagnostics_json(call));
  });
}

}  // namespace sluice::emulator
