// Scale sets, and what belongs to them. The fleet has their definitions and machines. The store has, for each scale
// set, a resource with its provisioning state and with notes, and one for each instance that a client has changed.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/azure/emulator/document.h"
#include "io/azure/emulator/ids.h"
#include "io/azure/emulator/resource_types.h"
#include "io/azure/emulator/simulated_fleet.h"

namespace sluice::emulator {

inline const std::string kScaleSetPattern = kGroupPattern + "/providers/Microsoft.Compute/virtualMachineScaleSets/*";
inline const std::string kInstancePattern = kScaleSetPattern + "/virtualMachines/*";
inline constexpr size_t kInstanceDepth = kResourceDepth + 2;
inline constexpr std::string_view kModelPath = "properties.virtualMachineProfile";
inline constexpr std::string_view kModelExtensionsPath = "properties.virtualMachineProfile.extensionProfile.extensions";

// The kind of operation that only waits for the fleet.
inline constexpr const char* kFleetKind = "fleet";

// What the handlers work on. Both outlive them.
struct Compute {
  Cloud& cloud;
  SimulatedFleet& machines;

  void route(const std::string& method, const std::string& pattern,
             std::function<https::Response(const Compute&, const Call&)> handler) const {
    cloud.route(method, pattern,
                [compute = *this, handler = std::move(handler)](const Call& call) { return handler(compute, call); });
  }
};

// A scale set, as the store and the fleet have it.
struct ScaleSet {
  const Resource& resource;
  const pools::ScaleSet& machines;
};

// In scale_sets.cpp. The first two take the id of the scale set or of a child, and throw Azure's 404 or 409.
ScaleSet scale_set_at(const Compute& compute, std::string_view id);
ScaleSet scale_set_to_change(const Compute& compute, std::string_view id);
// Makes a PUT or a PATCH of the call's scale set, and starts its operation.
const AsyncOperation& change_scale_set(const Compute& compute, const Call& call, const std::string& method,
                                       Document body);
// The scale set is `Updating` until the operation ends, which is once its present instances run. Those whose actions
// were begun under the operation are settled with it.
const AsyncOperation& start_updating(const Compute& compute, const ScaleSet& set);
void set_note(const Compute& compute, const ScaleSet& set, std::string_view name, std::string_view text);

// In instance_views.cpp.
// The instance's resource in the store, or else the one that it would start with.
Resource instance_resource(const Compute& compute, const ScaleSet& set, const pools::Machine& machine);
// The same, but still being created or started if its machine is.
Resource instance_as_shown(const Compute& compute, const ScaleSet& set, const pools::Machine& machine);
// `definition` is the scale set's view. The first gives what an instance would show if nobody had changed it.
Document inherited_view(const ScaleSet& set, const Document& definition, const pools::Machine& machine);
std::vector<Resource> inherited_extensions(const Document& definition, const Resource& instance);
std::string instance_json(const Compute& compute, const Call& call, const ScaleSet& set, const Document& definition,
                          const pools::Machine& machine);
std::string instance_status_json(const Compute& compute, const ScaleSet& set, const pools::Machine& machine);
std::string scale_set_status_json(const Compute& compute, const ScaleSet& set);

// In instance_changes.cpp. An instance's notes hold only where it differs from what it inherits, so that it follows the
// scale set in all else. The first takes the body of a PUT, and throws if that asks for what an instance cannot have.
void note_changes(Document& notes, Document body, const Document& inherited);
void apply_changes(const Document& notes, Document& inherited);
// The instance gets back the disks of the model that it has changed or detached.
void restore_model_disks(Document& notes);

// In scale_set_upgrades.cpp. An instance falls behind when the model changes under a policy of manual upgrades.
void note_new_model(const Compute& compute, const ScaleSet& set, uint64_t last_old_instance_id);
bool has_latest_model(const ScaleSet& set, const pools::Machine& machine, const Resource& instance);
void apply_latest_model(const ScaleSet& set, Resource& instance);

// In scale_set_instances.cpp. The first throws Azure's 404.
const pools::Machine& machine_in(const ScaleSet& set, const Call& call);
https::Response delete_instance(const Compute& compute, const Call& call);
// Erases what the store has of the instances that have left the scale set.
void forget_gone_instances(const Compute& compute, const ScaleSet& set);

// In autoscale_settings.cpp. Throws if a setting that is enabled scales the scale set.
void require_no_autoscale(const Cloud& cloud, const std::string& scale_set_id);

// add_scale_sets() calls these.
void add_scale_set_instances(const Compute& compute);
void add_scale_set_actions(const Compute& compute);
void add_scale_set_extensions(const Compute& compute);
void add_scale_set_upgrades(const Compute& compute);
void add_standby_pools(const Compute& compute);
void add_autoscale_settings(const Compute& compute);

}  // namespace sluice::emulator
