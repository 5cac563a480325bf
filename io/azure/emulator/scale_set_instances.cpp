// Listing, reading, changing and deleting a scale set's instances.
#include <fmt/format.h>

#include "io/azure/emulator/ids.h"
#include "io/azure/emulator/page.h"
#include "io/azure/emulator/scale_set_types.h"
#include "io/azure/emulator/vm_actions.h"
#include "io/azure/emulator/vm_views.h"
#include "io/pools/azure_views.h"

namespace sluice::emulator {
namespace {

// What `$filter` asks of `latestModelApplied`. Azure's only other filter is for instances that have a power state, as
// all do here.
std::optional<bool> wanted_model_of(const Call& call) {
  std::string filter = lower_case(call.query("$filter"));
  std::erase_if(filter, [](char byte) { return byte == ' ' || byte == '+'; });
  if (filter.empty() || filter == "startswith(instanceview/statuses/code,'powerstate')eqtrue") return std::nullopt;
  if (filter == "properties/latestmodelappliedeqtrue") return true;
  if (filter == "properties/latestmodelappliedeqfalse") return false;
  throw not_modelled("this $filter");
}

https::Response list_instances(const Compute& compute, const Call& call) {
  const ScaleSet set = scale_set_at(compute, call.id);
  const std::optional<bool> wants_latest = wanted_model_of(call);
  const Document definition(pools::azure_scale_set_view(set.machines));
  Page page(call, compute.cloud.options.config.emulator.page_size, true);
  const auto& instances = set.machines.instances_by_id;
  for (auto at = instances.upper_bound(page.after_number()); at != instances.end(); ++at) {
    const pools::Machine& machine = *at->second;
    if (wants_latest && *wants_latest != has_latest_model(set, machine, instance_resource(compute, set, machine))) {
      continue;
    }
    if (!page.add(std::to_string(at->first), instance_json(compute, call, set, definition, machine))) break;
  }
  return page.response();
}

https::Response get_instance(const Compute& compute, const Call& call) {
  const ScaleSet set = scale_set_at(compute, call.id);
  const Document definition(pools::azure_scale_set_view(set.machines));
  return https::json_response(200, instance_json(compute, call, set, definition, machine_in(set, call)));
}

https::Response update_instance(const Compute& compute, const Call& call) {
  const ScaleSet set = scale_set_to_change(compute, call.id);
  const pools::Machine& machine = machine_in(set, call);
  Resource instance = instance_resource(compute, set, machine);
  Document notes(instance.document);
  const Document definition(pools::azure_scale_set_view(set.machines));
  note_changes(notes, Document(call.request.body), inherited_view(set, definition, machine));
  const Document changes(notes.json("changes"));
  const bool is_kept_from_actions = changes.flag("properties.protectionPolicy.protectFromScaleSetActions");
  const bool is_protected = changes.flag("properties.protectionPolicy.protectFromScaleIn") || is_kept_from_actions;
  instance.document = notes.json();
  compute.cloud.resources.require_room(instance);

  compute.machines.fleet().protect(set.machines, machine, is_protected);
  const AsyncOperation& operation = start_action(compute.cloud, std::move(instance), {});
  return compute.cloud.in_progress(call, operation, 200, get_instance(compute, call).body);
}

}  // namespace

const pools::Machine& machine_in(const ScaleSet& set, const Call& call) {
  const pools::Machine* machine = pools::Fleet::find_instance(set.machines, call.names[3]);
  if (machine == nullptr) throw not_found(ancestor_of(call.id, kInstanceDepth));
  return *machine;
}

https::Response delete_instance(const Compute& compute, const Call& call) {
  const ScaleSet set = scale_set_to_change(compute, call.id);
  const pools::Machine* machine = pools::Fleet::find_instance(set.machines, call.names[3]);
  if (machine == nullptr) return https::json_response(204, "");
  const std::string id = instance_resource(compute, set, *machine).id;
  const std::string wait = SimulatedFleet::argument_for(compute.machines.ask("DELETE", id).operation);
  compute.cloud.resources.erase(id);
  compute.machines.advance();
  return compute.cloud.accepted(call, compute.cloud.start({kFleetKind, id, set.resource.location, 0, wait}));
}

void forget_gone_instances(const Compute& compute, const ScaleSet& set) {
  std::set<std::string> gone_ids;
  compute.cloud.resources.visit_below(set.resource.id + "/virtualMachines", [&](const Resource& resource) {
    std::string id = ancestor_of(resource.id, kInstanceDepth);
    if (pools::Fleet::find_instance(set.machines, name_of(id)) == nullptr) gone_ids.insert(std::move(id));
    return true;
  });
  for (const std::string& id : gone_ids) compute.cloud.resources.erase(id);
}

void add_scale_set_instances(const Compute& compute) {
  compute.route("GET", kScaleSetPattern + "/virtualMachines", list_instances);
  compute.route("GET", kInstancePattern, get_instance);
  compute.route("PUT", kInstancePattern, update_instance);
  compute.route("DELETE", kInstancePattern, delete_instance);
  compute.route("GET", kInstancePattern + "/instanceView", [](const Compute& on, const Call& call) {
    const ScaleSet set = scale_set_at(on, call.id);
    return https::json_response(200, instance_status_json(on, set, machine_in(set, call)));
  });
  compute.route("POST", kInstancePattern + "/retrieveBootDiagnosticsData", [](const Compute& on, const Call& call) {
    std::ignore = machine_in(scale_set_at(on, call.id), call);
    return https::json_response(200, boot_diagnostics_json(call));
  });

  const FindParent find_instance = [compute](const Call& call) {
    const ScaleSet set = scale_set_at(compute, call.id);
    const Resource instance = instance_as_shown(compute, set, machine_in(set, call));
    require_ready_for_children(call, instance);
    return Parent{instance.id, instance.location};
  };
  add_run_commands(compute.cloud, kInstancePattern, find_instance);
  add_extensions(compute.cloud, kInstancePattern, [compute, find_instance](const Call& call) {
    Parent parent = find_instance(call);
    const ScaleSet set = scale_set_at(compute, call.id);
    parent.inherited = inherited_extensions(Document(set.machines.spec.document),
                                            instance_as_shown(compute, set, machine_in(set, call)));
    return parent;
  });
}

}  // namespace sluice::emulator
