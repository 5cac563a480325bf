// Extensions and run commands.
#include <fmt/format.h>

#include "io/azure/emulator/definitions.h"
#include "io/azure/emulator/ids.h"
#include "io/azure/emulator/page.h"
#include "io/azure/emulator/resource_types.h"
#include "io/azure/emulator/vm_views.h"
#include "tables/ascii_case.h"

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

const Resource* inherited_at(const Cloud& cloud, const Parent& parent, const std::string& id) {
  if (cloud.resources.find(id) != nullptr) return nullptr;
  for (const Resource& child : parent.inherited) {
    if (equal_folded(child.id, id)) return &child;
  }
  return nullptr;
}

// As below(), for a call that changes the child.
Call to_change(const Cloud& cloud, const Parent& parent, const ChildType& type, const Call& call) {
  Call own = below(parent, type, call);
  if (inherited_at(cloud, parent, own.id) == nullptr) return own;
  throw ArmError(409, "OperationNotAllowed",
                 fmt::format("'{}' comes from the scale set's model. Change or delete it there.", name_of(own.id)));
}

https::Response list_children(const Cloud& cloud, const Call& call, const Parent& parent, const ChildType& type) {
  const auto children =
      children_in(cloud.resources, fmt::format("{}/{}", parent.id, type.collection), parent.inherited);
  Page page(call, cloud.options.config.emulator.page_size);
  auto at = children.upper_bound(page.after());
  while (at != children.end() && page.add(at->first, type.view(*at->second, call.expands("instanceView")))) ++at;
  return page.response();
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
  Definition definition = read_definition(cloud, to_change(cloud, parent, type, call), parent.location);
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
    return delete_resource(cloud, to_change(cloud, find_parent(call), type, call));
  });
  cloud.route("GET", list + "/*", [&, find_parent](const Call& call) {
    const Parent parent = find_parent(call);
    const std::string id = below(parent, type, call).id;
    const Resource* inherited = inherited_at(cloud, parent, id);
    const Resource& child = inherited != nullptr ? *inherited : cloud.resources.at(id);
    return https::json_response(200, type.view(child, call.expands("instanceView")));
  });
  cloud.route("GET", list,
              [&, find_parent](const Call& call) { return list_children(cloud, call, find_parent(call), type); });
}

}  // namespace

void add_extensions(Cloud& cloud, const std::string& parent_pattern, const FindParent& find_parent) {
  add_children(cloud, parent_pattern, find_parent, kExtension);
}

void add_run_commands(Cloud& cloud, const std::string& parent_pattern, const FindParent& find_parent) {
  add_children(cloud, parent_pattern, find_parent, kRunCommand);
}

}  // namespace sluice::emulator
