#include "io/azure/emulator/definitions.h"

#include <fmt/format.h>

#include "io/azure/emulator/ids.h"
#include "io/azure/emulator/page.h"

namespace sluice::emulator {

void require_not_deleting(const Resource& resource) {
  if (resource.provisioning != Provisioning::deleting) return;
  throw ArmError(409, type_of(resource.id).empty() ? "ResourceGroupBeingDeleted" : "OperationNotAllowed",
                 fmt::format("The operation is not allowed, since '{}' is marked for deletion.", name_of(resource.id)));
}

Definition read_definition(Cloud& cloud, const Call& call, std::string_view parent_location) {
  const bool is_patch = call.request.method == "PATCH";
  const Resource* old = is_patch ? &cloud.resources.at(call.id) : cloud.resources.find(call.id);
  Document body(call.request.body);
  const bool is_group = type_of(call.id).empty();
  const std::string_view home = old != nullptr ? old->location : parent_location;
  const bool may_omit_location = is_patch || !parent_location.empty();
  const std::string given = body.text("location");
  const std::string location = given.empty() && may_omit_location ? std::string(home) : checked_location(given);
  if (!home.empty() && location != home) {
    throw ArmError(409, is_group ? "InvalidResourceGroupLocation" : "InvalidResourceLocation",
                   fmt::format("'{}' cannot be in '{}', since {} in '{}'.", name_of(call.id), location,
                               old != nullptr ? "it already exists" : "its parent is", home));
  }
  if (old != nullptr) require_not_deleting(*old);

  // A client may write back what it read.
  for (const char* path :
       {"id", "name", "type", "location", "etag", "properties.provisioningState", "properties.instanceView"}) {
    body.erase(path);
  }
  body.normalise_types();
  const bool is_top_level = !is_group && parent_location.empty();
  Definition definition{
      old != nullptr
          ? *old
          : Resource{.id = call.id, .location = location, .serial = is_top_level ? call.serial : cloud.new_serial()},
      Document(is_patch ? old->document : ""), old == nullptr};
  if (is_patch) {
    definition.document.patch(std::move(body));
  } else {
    definition.document = std::move(body);
  }
  definition.document.normalise_tags();
  return definition;
}

https::Response Definition::provision(Cloud& cloud, const Call& call,
                                      const std::function<std::string(const Resource&)>& view) {
  resource.document = document.json();
  const AsyncOperation& operation = cloud.provision(resource, is_new ? Provisioning::creating : Provisioning::updating);
  return cloud.in_progress(call, operation, is_new ? 201 : 200, view(cloud.resources.at(resource.id)));
}

Document view_of(const Resource& resource) {
  Document view(resource.document);
  const std::string type = type_of(resource.id);
  view.set("id", resource.id);
  view.set("name", name_of(resource.id));
  view.set("type", type.empty() ? "Microsoft.Resources/resourceGroups" : type);
  view.set("location", resource.location);
  view.set("properties.provisioningState", name_of(resource.provisioning));
  return view;
}

https::Response delete_resource(Cloud& cloud, const Call& call) {
  const Resource* resource = cloud.resources.find(call.id);
  if (resource == nullptr) return https::json_response(204, "");
  if (resource->provisioning != Provisioning::deleting) {
    return cloud.accepted(call, cloud.provision(*resource, Provisioning::deleting));
  }
  // Deleting again must not put off the first deletion, whose client is told when it is done.
  return cloud.accepted(call, cloud.start({kProvisionKind, resource->id, resource->location, resource->serial}));
}

https::Response list_resources(const Cloud& cloud, const Call& call, std::string_view scope, std::string_view type,
                               const std::function<std::string(const Resource&)>& view, std::string_view location) {
  Page page(call, cloud.options.config.emulator.page_size);
  const auto offer = [&](const Resource& resource) {
    const bool fits = type_of(resource.id) == type && (location.empty() || resource.location == location);
    return !fits || page.add(resource.id, view(resource));
  };
  cloud.resources.visit_below(scope, offer, page.after());
  return page.response();
}

}  // namespace sluice::emulator
