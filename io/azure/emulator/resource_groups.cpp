#include "io/azure/emulator/definitions.h"
#include "io/azure/emulator/ids.h"
#include "io/azure/emulator/resource_types.h"

namespace sluice::emulator {
namespace {

constexpr const char* kDeleteKind = "delete group";

std::string group_json(const Resource& group) { return view_of(group).json(); }

https::Response write_group(Cloud& cloud, const Call& call) {
  Definition definition = read_definition(cloud, call);
  if (definition.is_new) require_name(call.names[1], 90, "!\"#$%&'*+,:;<=>?@[\\]^`{|}~ ", "InvalidResourceGroup");
  definition.resource.document = definition.document.json();
  cloud.resources.require_room(definition.resource);
  return https::json_response(definition.is_new ? 201 : 200, group_json(cloud.resources.put(definition.resource)));
}

https::Response delete_group(Cloud& cloud, const Call& call) {
  Resource group = cloud.resources.at(call.id);
  group.provisioning = Provisioning::deleting;
  cloud.resources.put(group);
  return cloud.accepted(call, cloud.start({kDeleteKind, group.id, group.location, group.serial}));
}

std::optional<Outcome> finish_deleting(Cloud& cloud, const AsyncOperation& operation) {
  const Resource* group = cloud.resources.find(operation.resource_id);
  if (group == nullptr || group->serial != operation.resource_serial) return Outcome{};
  const std::string subscription = name_of(ancestor_of(group->id, kSubscriptionDepth));
  const std::string name = name_of(group->id);
  bool is_empty = true;
  for (const Hooks& hooks : cloud.hooks) is_empty &= !hooks.empty_group || hooks.empty_group(subscription, name);
  if (!is_empty) return std::nullopt;
  cloud.resources.erase(operation.resource_id);
  return Outcome{};
}

}  // namespace

void add_resource_groups(Cloud& cloud) {
  cloud.add_provider({"Microsoft.Resources", true, {"resourceGroups"}});
  cloud.operations.define(kDeleteKind, [&](const AsyncOperation& ended) { return finish_deleting(cloud, ended); });
  for (const char* method : {"PUT", "PATCH"}) {
    cloud.route(method, kGroupPattern, [&](const Call& call) { return write_group(cloud, call); });
  }
  cloud.route("DELETE", kGroupPattern, [&](const Call& call) { return delete_group(cloud, call); });
  cloud.route("GET", kGroupPattern,
              [&](const Call& call) { return https::json_response(200, group_json(cloud.resources.at(call.id))); });
  cloud.route("HEAD", kGroupPattern, [&](const Call& call) {
    return https::json_response(cloud.resources.find(call.id) != nullptr ? 204 : 404, "");
  });
  cloud.route("GET", "/subscriptions/*/resourceGroups",
              [&](const Call& call) { return list_resources(cloud, call, call.id, "", group_json); });
}

}  // namespace sluice::emulator
