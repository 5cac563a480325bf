// What the handlers of all resource types do alike, with the resources of the store.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "io/azure/emulator/cloud.h"
#include "io/azure/emulator/document.h"

namespace sluice::emulator {

// Throws Azure's 409.
void require_not_deleting(const Resource& resource);

// What a PUT or a PATCH asks for.
struct Definition {
  Resource resource;  // the stored one, or a new one; its `document` is the caller's to set
  Document document;  // the body, or the stored document with the body merged in; without what only Azure may write
  bool is_new;

  // Puts the resource with the document, starts its operation, and answers with `view` of it.
  https::Response provision(Cloud& cloud, const Call& call, const std::function<std::string(const Resource&)>& view);
};

// Throws if the body is bad, the location is missing or has changed, or the resource is being deleted or, for a PATCH,
// is absent. A child gives its parent's location, which the body then need not repeat.
Definition read_definition(Cloud& cloud, const Call& call, std::string_view parent_location = {});

// The document with `id`, `name`, `type`, `location` and `properties.provisioningState`.
Document view_of(const Resource& resource);

// Answers a DELETE of the call's resource: 202 with an operation, or 204 if it is absent.
https::Response delete_resource(Cloud& cloud, const Call& call);

// A page of the resources below `scope` that have that type, in that location if one is given.
https::Response list_resources(const Cloud& cloud, const Call& call, std::string_view scope, std::string_view type,
                               const std::function<std::string(const Resource&)>& view, std::string_view location = {});

}  // namespace sluice::emulator
