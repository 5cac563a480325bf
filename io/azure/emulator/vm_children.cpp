// Extensions and run commands.
#include <fmt/format.h>

#include "io/azure/emulator/definitions.h"
#include "io/azure/emulator/ids.h"
#include "io/azure/emulator/resource_types.h"
#include "io/azure/emulator/vm_views.h"

namespace sluice::emulator {
namespace {

struct ChildType {
  std::string_view collection;
  size_t most_per_parent;
  std::vector<std::string_view> texts;  // that its views read
  std::vector<std::string_view> secrets;
  std::string (*view)(const Resource&, bool has_instance_view);
};

const ChildType kExtension{"extensions",
                           64,
                           {"properties.publisher", "properties.type", "properties.typeHandlerVersion"},
                           {"properties.protectedSettings"},
                           extension_json};
const ChildType kRunCommand{"runCommands",
                            25,
                            {"properties.source.script"},
                            {"properties.protectedParameters", "properties.runAsPassword"},
                            run_command_json};

// The call as if it had spelled the parent's id as the parent does.
Call below(const Parent& parent, const ChildType& type, Call call) {
  call.id = fmt::format("{}/{}/{}", parent.id, type.collection, call.names.back());
  return call;
}

void require_room(const Cloud& cloud, const Parent& parent, const ChildType& type) {
  size_t count = 0;
  cloud.resources.visit_below(fmt::format("{}/{}", parent.id, type.collection),
                              [&](const Resource&) { return ++count < type.most_per_parent; });
  if (count < type.most_per_parent) return;
  throw ArmError(
      400, "BadRequest",
      fmt::format("'{}' has {} {}, which is the most. Delete one first.", name_of(parent.id), count, type.collection));
}

https::Response write_child(Cloud& cloud, const Call& call, const Parent& parent, const ChildType& type) {
  Definition definition = read_definition(cloud, below(parent, type, call), parent.location);
  if (definition.is_new) require_room(cloud, parent, type);
  for (const std::string_view path : type.texts) std::ignore = definition.document.text(path);
  for (const std::string_view path : type.secrets) definition.document.erase(path);
  return definition.provision(cloud, call, [&](const Resource& child) { return type.view(child, false); });
}

void add_children(Cloud& cloud, const std::string& parent_pattern, const FindParent& find_parent,
                  const ChildType& type) {
  const std::string list = fmt::format("{}/{}", parent_pattern, type.collection);
  for (const char* method : {"PUT", "PATCH"}) {
    cloud.route(method, list + "/*",
                [&, find_parent](const Call& call) { return write_child(cloud, call, find_parent(call), type); });
  }
  cloud.route("DELETE", list + "/*", [&, find_parent](const Call& call) {
    return delete_resource(cloud, below(find_parent(call), type, call));
  });
  cloud.route("GET", list + "/*", [&, find_parent](const Call& call) {
    const Resource& child = cloud.resources.at(below(find_parent(call), type, call).id);
    return https::json_response(200, type.view(child, call.expands("instanceView")));
  });
  cloud.route("GET", list, [&, find_parent](const Call& call) {
    const std::string scope = fmt::format("{}/{}", find_parent(call).id, type.collection);
    return list_resources(cloud, call, scope, type_of(scope),
                          [&](const Resource& child) { return type.view(child, call.expands("instanceView")); });
  });
}

}  // namespace

void add_extensions(Cloud& cloud, const std::string& parent_pattern, const FindParent& find_parent) {
  add_children(cloud, parent_pattern, find_parent, kExtension);
}

void add_run_commands(Cloud& cloud, const std::string& parent_pattern, const FindParent& find_parent) {
  add_children(cloud, parent_pattern, find_parent, kRunCommand);
}

}  // namespace sluice::emulator
