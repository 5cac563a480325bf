// The POSTs on a scale set and on its instances. An instance takes an action as a VM does.
#include <fmt/format.h>

#include "io/azure/emulator/ids.h"
#include "io/azure/emulator/scale_set_types.h"
#include "io/azure/emulator/vm_actions.h"
#include "io/base/json_writer.h"
#include "io/base/text.h"
#include "tables/read_integer.h"

namespace sluice::emulator {
namespace {

constexpr uint64_t kUpdateDomainCount = 5;

struct Action {
  const char* word;
  const char* vm_word;
  bool applies_model = false;
  bool needs_instance_ids = false;
};

constexpr Action kActions[] = {{"/start", "/start"},           {"/restart", "/restart"},
                               {"/poweroff", "/powerOff"},     {"/deallocate", "/deallocate"},
                               {"/redeploy", "/redeploy"},     {"/performMaintenance", "/performMaintenance"},
                               {"/reimage", "/reimage", true}, {"/reimageall", "/reimage", true}};
constexpr Action kManualUpgrade{"/manualupgrade", "/reapply", true, true};
constexpr Action kRunCommand{"/runCommand", "/runCommand"};

struct Selection {
  std::map<uint64_t, const pools::Machine*> by_id;
  bool is_whole_set;
};

bool is_kept_from_actions(const Resource& instance) {
  return Document(instance.document).flag("changes.properties.protectionPolicy.protectFromScaleSetActions");
}

// The instances that `instanceIds` names. None, or "*", stands for all but those that are protected.
Selection selection_in(const Compute& compute, const ScaleSet& set, const Call& call, bool needs_ids) {
  const Document body(call.request.body);
  const size_t count = body.array_size("instanceIds");
  if (needs_ids && count == 0) throw ArmError(400, "InvalidParameter", "Required parameter 'instanceIds' is missing.");
  Selection selection{{}, count == 0};
  for (size_t at = 0; at < count; ++at) {
    const std::string name = body.text(fmt::format("instanceIds.{}", at));
    if (const pools::Machine* machine = pools::Fleet::find_instance(set.machines, name)) {
      selection.by_id.emplace(machine->instance.id, machine);
    } else if (name == "*") {
      selection.is_whole_set = true;
    } else {
      throw ArmError(400, "InvalidParameter",
                     fmt::format("The scale set has no instance {}, which 'instanceIds' names.", in_quotes(name)));
    }
  }
  if (!selection.is_whole_set) return selection;
  for (const auto& entry : set.machines.instances_by_id) {
    if (!is_kept_from_actions(instance_resource(compute, set, *entry.second))) selection.by_id.insert(entry);
  }
  return selection;
}

https::Response act_on_set(const Compute& compute, const Call& call, const Action& action) {
  Cloud& cloud = compute.cloud;
  const ScaleSet set = scale_set_to_change(compute, call.id);
  const Selection selection = selection_in(compute, set, call, action.needs_instance_ids);
  std::vector<std::pair<Resource, Effect>> plans;
  for (const auto& entry : selection.by_id) {
    const Resource instance = instance_resource(compute, set, *entry.second);
    try {
      plans.emplace_back(instance, effect_of(action.vm_word, cloud, call, instance));
    } catch (const ArmError&) {
      // An instance that cannot take the action, as a deallocated one cannot restart, is passed over unless named.
      if (!selection.is_whole_set) throw;
    }
  }
  // Storing an instance as it is changes nothing, so the store can still refuse.
  for (const auto& plan : plans) {
    cloud.resources.require_room(plan.first);
    cloud.resources.put(plan.first);
  }
  const AsyncOperation& operation = start_updating(compute, set);
  for (auto& [instance, effect] : plans) {
    if (action.applies_model) apply_latest_model(set, instance);
    begin_action(cloud, std::move(instance), effect.power, operation);
  }
  return cloud.accepted(call, operation);
}

https::Response act_on_instance(const Compute& compute, const Call& call, const Action& action) {
  const ScaleSet set = scale_set_to_change(compute, call.id);
  Resource instance = instance_resource(compute, set, machine_in(set, call));
  Effect effect = effect_of(action.vm_word, compute.cloud, call, instance);
  if (action.applies_model) apply_latest_model(set, instance);
  compute.cloud.resources.require_room(instance);
  return compute.cloud.accepted(call, start_action(compute.cloud, std::move(instance), std::move(effect)));
}

https::Response delete_instances(const Compute& compute, const Call& call) {
  const ScaleSet set = scale_set_to_change(compute, call.id);
  const Selection selection = selection_in(compute, set, call, true);
  for (const auto& entry : selection.by_id) {
    compute.machines.fleet().delete_instance(set.machines, std::to_string(entry.first));
  }
  forget_gone_instances(compute, set);
  compute.machines.advance();
  return compute.cloud.accepted(call, start_updating(compute, set));
}

// The client gets no operation to poll.
https::Response simulate_eviction(const Compute& compute, const Call& call) {
  const ScaleSet set = scale_set_to_change(compute, call.id);
  std::ignore = machine_in(set, call);
  const bool deletes = equal_folded(Document(set.machines.spec.model).text("evictionPolicy"), "Delete");
  std::ignore = deletes ? delete_instance(compute, call) : act_on_instance(compute, call, {"", "/deallocate"});
  return https::json_response(204, "");
}

https::Response set_service_state(const Compute& compute, const Call& call) {
  const ScaleSet set = scale_set_to_change(compute, call.id);
  const Document body(call.request.body);
  const std::string action = lower_case(body.required_text("action"));
  if (!equal_folded(body.required_text("serviceName"), "AutomaticRepairs") ||
      (action != "resume" && action != "suspend")) {
    throw ArmError(400, "InvalidParameter", "'serviceName' must be AutomaticRepairs, and 'action' Resume or Suspend.");
  }
  set_note(compute, set, "repairs", action == "resume" ? "Running" : "Suspended");
  return compute.cloud.accepted(call, start_updating(compute, set));
}

https::Response convert_to_single_placement_group(const Compute& compute, const Call& call) {
  const ScaleSet set = scale_set_to_change(compute, call.id);
  compute.machines.ask("PATCH", set.resource.id, R"({"properties":{"singlePlacementGroup":true}})");
  return https::json_response(200, "");
}

https::Response walk_update_domain(const Compute& compute, const Call& call) {
  std::ignore = scale_set_to_change(compute, call.id);
  uint64_t domain = 0;
  if (!read_integer(call.query("platformUpdateDomain"), domain) || domain >= kUpdateDomainCount) {
    throw ArmError(400, "InvalidParameter",
                   fmt::format("The query's 'platformUpdateDomain' must be from 0 to {}.", kUpdateDomainCount - 1));
  }
  return https::json_response(200, json_object([&](JsonWriter& json) {
                                json.member("walkPerformed", true);
                                if (domain + 1 < kUpdateDomainCount)
                                  json.member("nextPlatformUpdateDomain", domain + 1);
                              }));
}

}  // namespace

void add_scale_set_actions(const Compute& compute) {
  const auto add = [&](const std::string& pattern, auto act, const Action& action) {
    compute.route("POST", pattern + action.word,
                  [act, action](const Compute& on, const Call& call) { return act(on, call, action); });
  };
  for (const Action& action : kActions) {
    add(kScaleSetPattern, act_on_set, action);
    add(kInstancePattern, act_on_instance, action);
  }
  add(kScaleSetPattern, act_on_set, kManualUpgrade);
  add(kInstancePattern, act_on_instance, kRunCommand);
  compute.route("POST", kInstancePattern + "/simulateEviction", simulate_eviction);
  compute.route("POST", kScaleSetPattern + "/delete", delete_instances);
  compute.route("POST", kScaleSetPattern + "/setOrchestrationServiceState", set_service_state);
  compute.route("POST", kScaleSetPattern + "/convertToSinglePlacementGroup", convert_to_single_placement_group);
  compute.route("POST", kScaleSetPattern + "/forceRecoveryServiceFabricPlatformUpdateDomainWalk", walk_update_domain);
}

}  // namespace sluice::emulator
