// Which instances have the latest model, and the rolling upgrades that give it to all of them.
#include <fmt/format.h>

#include "io/azure/emulator/ids.h"
#include "io/azure/emulator/scale_set_types.h"
#include "io/base/json_writer.h"
#include "tables/read_integer.h"

namespace sluice::emulator {
namespace {

constexpr const char* kUpgradeKind = "rolling upgrade";

// The notes of a scale set. The instances up to the first one's id have an older model, unless they have the second.
constexpr std::string_view kLastOldId = "lastOldInstanceId";
constexpr std::string_view kModelVersion = "modelVersion";

// The store has the latest upgrade of a scale set, and its latest one of the operating system, under these ids.
std::string latest_id(std::string_view id) { return ancestor_of(id, kResourceDepth) + "/rollingUpgrades/latest"; }
std::string latest_os_id(std::string_view id) { return ancestor_of(id, kResourceDepth) + "/rollingUpgrades/os"; }

constexpr std::string_view kCodePath = "runningStatus.code";
constexpr std::string_view kRolling = "RollingForward";

bool is_rolling(const Resource* upgrade) {
  return upgrade != nullptr && Document(upgrade->document).text(kCodePath) == kRolling;
}

std::string progress_json(uint64_t successful, uint64_t in_progress, uint64_t pending) {
  return json_object([&](JsonWriter& json) {
    json.member("successfulInstanceCount", successful);
    json.member("failedInstanceCount", 0);
    json.member("inProgressInstanceCount", in_progress);
    json.member("pendingInstanceCount", pending);
  });
}

void end_upgrade(const Compute& compute, const ScaleSet& set, bool is_complete) {
  ResourceStore& store = compute.cloud.resources;
  const uint64_t count = set.machines.instances.size();
  for (const std::string& id : {latest_id(set.resource.id), latest_os_id(set.resource.id)}) {
    if (!is_rolling(store.find(id))) continue;
    Resource upgrade = store.at(id);
    Document status(upgrade.document);
    status.set(kCodePath, is_complete ? "Completed" : "Cancelled");
    status.set_json("progress", is_complete ? progress_json(count, 0, 0) : progress_json(0, 0, count));
    status.set("runningStatus.endTime", time_text(compute.cloud.now_ms));
    if (!is_complete) status.set("runningStatus.lastAction", "Cancel");
    if (!is_complete) status.set("runningStatus.lastActionTime", time_text(compute.cloud.now_ms));
    upgrade.document = status.json();
    store.put(std::move(upgrade));
  }
}

https::Response start_upgrade(const Compute& compute, const Call& call, bool is_of_os) {
  Cloud& cloud = compute.cloud;
  const ScaleSet set = scale_set_to_change(compute, call.id);
  if (is_rolling(cloud.resources.find(latest_id(call.id)))) {
    throw ArmError(409, "OperationNotAllowed", "A rolling upgrade of this scale set is already in progress.");
  }
  Document status;
  status.set(kCodePath, kRolling);
  status.set("runningStatus.lastAction", "Start");
  for (const char* path : {"runningStatus.startTime", "runningStatus.lastActionTime"}) {
    status.set(path, time_text(cloud.now_ms));
  }
  status.set_json("progress", progress_json(0, set.machines.instances.size(), 0));
  Resource upgrade{latest_id(set.resource.id), set.resource.location, status.json(), cloud.new_serial()};
  cloud.resources.require_room(upgrade);
  cloud.resources.put(upgrade);
  if (is_of_os) {
    upgrade.id = latest_os_id(set.resource.id);
    cloud.resources.put(upgrade);
  }
  return cloud.accepted(call, cloud.start({kUpgradeKind, set.resource.id, upgrade.location, upgrade.serial}));
}

Outcome finish_upgrade(const Compute& compute, const AsyncOperation& operation) {
  const Resource* upgrade = compute.cloud.resources.find(latest_id(operation.resource_id));
  if (!is_rolling(upgrade) || upgrade->serial != operation.resource_serial) {
    return {"", "OperationPreempted", "The rolling upgrade was cancelled, or its scale set was deleted."};
  }
  const ScaleSet set = scale_set_at(compute, operation.resource_id);
  set_note(compute, set, kLastOldId, "0");
  end_upgrade(compute, set, true);
  return {};
}

https::Response cancel_upgrade(const Compute& compute, const Call& call) {
  const ScaleSet set = scale_set_to_change(compute, call.id);
  if (!is_rolling(compute.cloud.resources.find(latest_id(call.id)))) {
    throw ArmError(409, "OperationNotAllowed", "The scale set has no rolling upgrade in progress to cancel.");
  }
  end_upgrade(compute, set, false);
  return compute.cloud.accepted(call, start_updating(compute, set));
}

https::Response get_latest_upgrade(const Compute& compute, const Call& call) {
  const ScaleSet set = scale_set_at(compute, call.id);
  const Resource& upgrade = compute.cloud.resources.at(call.id);
  Document view;
  view.set("id", upgrade.id);
  view.set("name", "latest");
  view.set("type", type_of(upgrade.id));
  view.set("location", upgrade.location);
  view.set_json("properties", upgrade.document);
  view.erase("properties.runningStatus.endTime");
  const std::string policy = Document(set.machines.spec.document).json("properties.upgradePolicy.rollingUpgradePolicy");
  view.set_json("properties.policy", policy.empty() ? "{}" : policy);
  return https::json_response(200, view.json());
}

https::Response get_os_upgrade_history(const Compute& compute, const Call& call) {
  std::ignore = scale_set_at(compute, call.id);
  const Resource* upgrade = compute.cloud.resources.find(latest_os_id(call.id));
  if (upgrade == nullptr) return https::json_response(200, R"({"value":[]})");
  Document entry;
  entry.set("type", type_of(upgrade->id));
  entry.set("location", upgrade->location);
  entry.set_json("properties", upgrade->document);
  entry.set("properties.startedBy", "User");
  for (const char* path : {"properties.runningStatus.lastAction", "properties.runningStatus.lastActionTime"}) {
    entry.erase(path);
  }
  return https::json_response(200, R"({"value":[)" + entry.json() + "]}");
}

}  // namespace

void note_new_model(const Compute& compute, const ScaleSet& set, uint64_t last_old_instance_id) {
  const std::string mode = lower_case(Document(set.machines.spec.document).text("properties.upgradePolicy.mode"));
  set_note(compute, set, kLastOldId,
           std::to_string(mode == "automatic" || mode == "rolling" ? 0 : last_old_instance_id));
  set_note(compute, set, kModelVersion, std::to_string(compute.cloud.new_serial()));
}

bool has_latest_model(const ScaleSet& set, const pools::Machine& machine, const Resource& instance) {
  const Document notes(set.resource.document);
  uint64_t last_old_id = 0;
  return !read_integer(notes.text(kLastOldId), last_old_id) || machine.instance.id > last_old_id ||
         Document(instance.document).text(kModelVersion) == notes.text(kModelVersion);
}

void apply_latest_model(const ScaleSet& set, Resource& instance) {
  Document notes(instance.document);
  notes.set(kModelVersion, Document(set.resource.document).text(kModelVersion));
  restore_model_disks(notes);
  instance.document = notes.json();
}

void add_scale_set_upgrades(const Compute& compute) {
  compute.cloud.operations.define(kUpgradeKind,
                                  [compute](const AsyncOperation& due) { return finish_upgrade(compute, due); });
  compute.route("POST", kScaleSetPattern + "/osRollingUpgrade",
                [](const Compute& on, const Call& call) { return start_upgrade(on, call, true); });
  compute.route("POST", kScaleSetPattern + "/extensionRollingUpgrade",
                [](const Compute& on, const Call& call) { return start_upgrade(on, call, false); });
  compute.route("POST", kScaleSetPattern + "/rollingUpgrades/cancel", cancel_upgrade);
  compute.route("GET", kScaleSetPattern + "/rollingUpgrades/latest", get_latest_upgrade);
  compute.route("GET", kScaleSetPattern + "/osUpgradeHistory", get_os_upgrade_history);
}

}  // namespace sluice::emulator
