#include <fmt/format.h>

#include "io/azure/emulator/definitions.h"
#include "io/azure/emulator/identity.h"
#include "io/azure/emulator/ids.h"
#include "io/azure/emulator/scale_set_types.h"
#include "io/azure/emulator/vm_actions.h"
#include "io/azure/emulator/vm_disks.h"
#include "io/azure/emulator/vm_views.h"
#include "io/base/json_writer.h"
#include "io/pools/azure_views.h"
#include "io/pools/names.h"
#include "io/pools/secrets.h"

namespace sluice::emulator {
namespace {

constexpr const char* kUpdateKind = "update scale set";
constexpr const char* kDeleteKind = "delete scale set";

std::string scale_set_json(const ScaleSet& set) {
  Document view(pools::azure_scale_set_view(set.machines));
  view.set("properties.provisioningState", name_of(set.resource.provisioning));
  view.set("properties.timeCreated", Document(set.resource.document).text("timeCreated"));
  fill_in_identity(view, set.resource);
  return view.json();
}

// A wrong type must be refused now, and not when the value is next read.
void require_readable(const Document& body) {
  for (const char* path : {"properties.upgradePolicy.mode", "identity.type"}) std::ignore = body.text(path);
  std::ignore = body.flag("properties.automaticRepairsPolicy.enabled");
  for (const char* path : {"osProfile.computerNamePrefix", "evictionPolicy", "licenseType"}) {
    std::ignore = body.text(fmt::format("{}.{}", kModelPath, path));
  }
  Document instance;
  if (body.has(kModelPath)) instance.set_json("properties", body.json(kModelPath));
  fill_in_storage(instance, "", "");
  for (size_t at = 0; at < body.array_size(kModelExtensionsPath); ++at) {
    std::ignore = body.required_text(fmt::format("{}.{}.name", kModelExtensionsPath, at));
    for (const char* member : {"publisher", "type", "typeHandlerVersion"}) {
      std::ignore = body.text(fmt::format("{}.{}.properties.{}", kModelExtensionsPath, at, member));
    }
  }
}

// These are settled when a scale set is made, so a body that leaves one out does not ask for its default.
void keep_placement(Document& body, const pools::ScaleSetSpec& old) {
  constexpr const char* kModePath = "properties.orchestrationMode";
  if (body.has(kModePath) && equal_folded(body.json(kModePath), old.uniform ? R"("Flexible")" : R"("Uniform")")) {
    throw ArmError(409, "PropertyChangeNotAllowed", "Changing property 'orchestrationMode' is not allowed.");
  }
  const Document stored(old.document);
  for (const char* path : {kModePath, "zones", "properties.platformFaultDomainCount"}) {
    if (!body.has(path) && stored.has(path)) body.set_json(path, stored.json(path));
  }
}

std::string checked_definition(Document body, bool needs_location) {
  // A client may write back what it read.
  for (const char* path : {"id", "name", "type", "etag", "properties.provisioningState", "properties.uniqueId",
                           "properties.timeCreated"}) {
    body.erase(path);
  }
  if (needs_location || body.has("location")) body.set("location", checked_location(body.text("location")));
  body.normalise_tags();
  body.normalise_types();
  require_readable(body);
  pools::remove_secrets(body.root());  // no provisioner needs them
  return body.json();
}

const AsyncOperation& start_settling(const Compute& compute, Resource resource, const pools::ScaleSet& machines,
                                     Provisioning state, std::optional<uint64_t> duration_ms = {}) {
  const pools::Operation wait{pools::Operation::Goal::instances_run, machines.serial,
                              machines.activity.last_instance_id};
  const AsyncOperation& operation = compute.cloud.start(
      {kUpdateKind, resource.id, resource.location, resource.serial, SimulatedFleet::argument_for(wait)}, duration_ms);
  resource.provisioning = state;
  resource.provisioning_operation = operation.serial;
  compute.cloud.resources.put(std::move(resource));
  return operation;
}

std::optional<Outcome> finish_updating(const Compute& compute, const AsyncOperation& operation) {
  std::optional<Outcome> outcome = compute.machines.outcome_of(operation);
  if (!outcome || !outcome->error_code.empty()) return outcome;
  if (compute.cloud.settle(operation) == nullptr) return outcome;
  std::vector<std::string> ids;
  compute.cloud.resources.visit_below(operation.resource_id + "/virtualMachines", [&](const Resource& instance) {
    if (instance.provisioning_operation == operation.serial || instance.power_operation == operation.serial) {
      ids.push_back(instance.id);
    }
    return true;
  });
  AsyncOperation on_instance = operation;
  for (std::string& id : ids) {
    on_instance.resource_id = std::move(id);
    finish_action(compute.cloud, on_instance);
  }
  return outcome;
}

https::Response write_scale_set(const Compute& compute, const Call& call) {
  const bool is_new = compute.cloud.resources.find(call.id) == nullptr;
  const AsyncOperation& operation = change_scale_set(compute, call, call.request.method, Document(call.request.body));
  return compute.cloud.in_progress(call, operation, is_new ? 201 : 200, scale_set_json(scale_set_at(compute, call.id)));
}

https::Response delete_scale_set(const Compute& compute, const Call& call) {
  const Resource* found = compute.cloud.resources.find(call.id);
  if (found == nullptr) return https::json_response(204, "");
  Resource resource = *found;
  resource.provisioning = Provisioning::deleting;
  resource.provisioning_operation = 0;
  compute.cloud.resources.put(resource);
  return compute.cloud.accepted(call,
                                compute.cloud.start({kDeleteKind, resource.id, resource.location, resource.serial}));
}

Outcome finish_deleting(const Compute& compute, const AsyncOperation& operation) {
  const Resource* found = compute.cloud.resources.find(operation.resource_id);
  if (found == nullptr || found->serial != operation.resource_serial) return {};
  compute.machines.ask("DELETE", operation.resource_id);
  compute.cloud.resources.erase(operation.resource_id);
  return {};
}

https::Response list_scale_sets(const Compute& compute, const Call& call, size_t scope_depth,
                                std::string_view location = {}) {
  const auto view = [&](const Resource& set) { return scale_set_json(scale_set_at(compute, set.id)); };
  return list_resources(compute.cloud, call, ancestor_of(call.id, scope_depth), pools::kScaleSetType, view, location);
}

// The scale set's own size, and those to which a VM can be resized.
https::Response list_skus(const Compute& compute, const Call& call) {
  std::set<std::string> names{scale_set_at(compute, call.id).machines.spec.size};
  const Document sizes(vm_sizes_json());
  for (size_t at = 0; at < sizes.array_size("value"); ++at) names.insert(sizes.text(fmt::format("value.{}.name", at)));
  names.erase("");
  return https::json_response(200, json_object([&](JsonWriter& json) {
                                json.begin_array("value");
                                for (const std::string& name : names) {
                                  json.begin_object();
                                  json.member("resourceType", pools::kScaleSetType);
                                  json.begin_object("sku");
                                  json.member("name", name);
                                  json.member("tier", "Standard");
                                  json.end_object();
                                  json.begin_object("capacity");
                                  json.member("minimum", 0);
                                  json.member("maximum", pools::kMaxInstances);
                                  json.member("defaultCapacity", 1);
                                  json.member("scaleType", "Automatic");
                                  json.end_object();
                                  json.end_object();
                                }
                                json.end_array();
                              }));
}

// Those of the index whose keys start with the prefix.
std::vector<const pools::ScaleSet*> all_in(const pools::FleetState::Names& names, const std::string& prefix) {
  std::vector<const pools::ScaleSet*> sets;
  for (auto at = names.lower_bound(prefix); at != names.end() && at->first.starts_with(prefix); ++at) {
    sets.push_back(at->second);
  }
  return sets;
}

void empty_group(SimulatedFleet& machines, const std::string& subscription, const std::string& group) {
  const std::string prefix = pools::ResourceId{subscription, group}.key();
  for (const auto* set : all_in(machines.state().pools_by_name(), prefix)) machines.fleet().delete_pool(*set);
  for (const auto* set : all_in(machines.state().scale_sets_by_name(), prefix)) machines.fleet().delete_scale_set(*set);
}

// The fleet is saved just before the store. A kill between the two leaves half of a change that no client was told of:
// a creation is undone, and a deletion is completed.
void reconcile(const Compute& compute) {
  ResourceStore& store = compute.cloud.resources;
  const pools::FleetState& state = compute.machines.state();
  for (const auto* set : all_in(state.scale_sets_by_name(), "")) {
    if (store.find(pools::id_text(set->spec.id, pools::kScaleSetType)) == nullptr) {
      compute.machines.fleet().delete_scale_set(*set);
    }
  }
  std::vector<std::string> ids;
  store.visit_below("/subscriptions", [&](const Resource& resource) {
    if (type_of(resource.id) == pools::kScaleSetType) ids.push_back(resource.id);
    return true;
  });
  for (const std::string& id : ids) {
    const bool is_gone = state.scale_set_named(resource_id_of(id)) == nullptr;
    is_gone ? store.erase(id) : forget_gone_instances(compute, scale_set_at(compute, id));
  }
}

}  // namespace

ScaleSet scale_set_at(const Compute& compute, std::string_view id) {
  const std::string own_id = ancestor_of(id, kResourceDepth);
  const Resource* resource = compute.cloud.resources.find(own_id);
  if (resource != nullptr) return {*resource, compute.machines.fleet().scale_set(resource_id_of(id))};
  const bool is_of_children =
      ancestor_of(id, kResourceDepth + 1) != id || id == own_id + "/virtualMachines" || id == own_id + "/extensions";
  if (!is_of_children) throw not_found(own_id);
  throw ArmError(404, "ParentResourceNotFound", not_found(own_id).what());
}

ScaleSet scale_set_to_change(const Compute& compute, std::string_view id) {
  const ScaleSet set = scale_set_at(compute, id);
  require_not_deleting(set.resource);
  return set;
}

const AsyncOperation& change_scale_set(const Compute& compute, const Call& call, const std::string& method,
                                       Document body) {
  Cloud& cloud = compute.cloud;
  const std::string id = ancestor_of(call.id, kResourceDepth);
  const bool is_new = method == "PUT" && cloud.resources.find(id) == nullptr;
  Resource resource{.id = id, .serial = call.serial};
  pools::ScaleSetSpec old_spec;
  pools::ScaleSetActivity old_activity;
  if (is_new) {
    resource.document = json_object([&](JsonWriter& json) { json.member("timeCreated", time_text(cloud.now_ms)); });
    cloud.resources.require_room(resource);
  } else {
    const ScaleSet old = scale_set_to_change(compute, id);
    resource = old.resource;
    old_spec = old.machines.spec;
    old_activity = old.machines.activity;
    keep_placement(body, old_spec);
  }
  compute.machines.ask(method, id, checked_definition(std::move(body), method == "PUT"));

  const pools::ScaleSet& machines = compute.machines.fleet().scale_set(resource_id_of(id));
  resource.location = machines.spec.location;
  // Tells the client to come back when the new machines run.
  const EmulatorSettings& settings = cloud.options.config.emulator;
  const bool is_cold = machines.activity.cold > old_activity.cold;
  const AsyncOperation& operation =
      start_settling(compute, std::move(resource), machines, is_new ? Provisioning::creating : Provisioning::updating,
                     std::max(settings.operation_ms, is_cold ? settings.machine_ms : 0));
  const ScaleSet set = scale_set_at(compute, id);
  if (!is_new && (machines.spec.model != old_spec.model || machines.spec.size != old_spec.size)) {
    note_new_model(compute, set, old_activity.last_instance_id);
  }
  forget_gone_instances(compute, set);
  compute.machines.advance();
  return operation;
}

const AsyncOperation& start_updating(const Compute& compute, const ScaleSet& set) {
  return start_settling(compute, set.resource, set.machines, Provisioning::updating);
}

void set_note(const Compute& compute, const ScaleSet& set, std::string_view name, std::string_view text) {
  Resource resource = set.resource;
  Document notes(resource.document);
  notes.set(name, text);
  resource.document = notes.json();
  compute.cloud.resources.put(std::move(resource));
}

void add_scale_sets(Cloud& cloud) {
  const auto machines = std::make_shared<SimulatedFleet>(cloud);  // the hooks keep it
  const Compute compute{cloud, *machines};
  reconcile(compute);
  cloud.add_hooks({.advance = [machines] { machines->advance(); },
                   .save = [machines] { machines->save(); },
                   .empty_group =
                       [machines](const std::string& subscription, const std::string& group) {
                         empty_group(*machines, subscription, group);
                         return true;
                       }});
  cloud.add_provider(
      {"Microsoft.Compute",
       true,
       {"virtualMachineScaleSets", "virtualMachineScaleSets/extensions", "virtualMachineScaleSets/virtualMachines"}});
  cloud.operations.define(kFleetKind,
                          [compute](const AsyncOperation& due) { return compute.machines.outcome_of(due); });
  cloud.operations.define(kUpdateKind, [compute](const AsyncOperation& due) { return finish_updating(compute, due); });
  cloud.operations.define(kDeleteKind, [compute](const AsyncOperation& due) { return finish_deleting(compute, due); });

  for (const char* method : {"PUT", "PATCH"}) compute.route(method, kScaleSetPattern, write_scale_set);
  compute.route("DELETE", kScaleSetPattern, delete_scale_set);
  compute.route("GET", kScaleSetPattern, [](const Compute& on, const Call& call) {
    return https::json_response(200, scale_set_json(scale_set_at(on, call.id)));
  });
  compute.route("GET", kScaleSetPattern + "/instanceView", [](const Compute& on, const Call& call) {
    return https::json_response(200, scale_set_status_json(on, scale_set_at(on, call.id)));
  });
  compute.route("GET", kScaleSetPattern + "/skus", list_skus);
  compute.route("GET", fmt::format("{}/providers/{}", kGroupPattern, pools::kScaleSetType),
                [](const Compute& on, const Call& call) { return list_scale_sets(on, call, kGroupDepth); });
  compute.route("GET", fmt::format("/subscriptions/*/providers/{}", pools::kScaleSetType),
                [](const Compute& on, const Call& call) { return list_scale_sets(on, call, kSubscriptionDepth); });
  compute.route("GET", "/subscriptions/*/providers/Microsoft.Compute/locations/*/virtualMachineScaleSets",
                [](const Compute& on, const Call& call) {
                  return list_scale_sets(on, call, kSubscriptionDepth, checked_location(call.names[1]));
                });

  add_scale_set_instances(compute);
  add_scale_set_actions(compute);
  add_scale_set_extensions(compute);
  add_scale_set_upgrades(compute);
  add_standby_pools(compute);
  add_autoscale_settings(compute);
}

}  // namespace sluice::emulator
