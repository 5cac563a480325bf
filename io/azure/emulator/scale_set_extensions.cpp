// A scale set's extensions are the elements of an array in its model, so changing one changes the model.
#include <fmt/format.h>

#include <algorithm>

#include "io/azure/emulator/ids.h"
#include "io/azure/emulator/page.h"
#include "io/azure/emulator/scale_set_types.h"

namespace sluice::emulator {
namespace {

struct Extension {
  std::string name;
  std::string json;
};
using Extensions = std::vector<Extension>;

Extensions extensions_of(const ScaleSet& set) {
  const Document definition(set.machines.spec.document);
  Extensions extensions;
  for (size_t at = 0; at < definition.array_size(kModelExtensionsPath); ++at) {
    const std::string path = fmt::format("{}.{}", kModelExtensionsPath, at);
    extensions.push_back({definition.text(path + ".name"), definition.json(path)});
  }
  return extensions;
}

Extensions::iterator find_in(Extensions& extensions, const Call& call) {
  return std::find_if(extensions.begin(), extensions.end(),
                      [&](const Extension& extension) { return equal_folded(extension.name, call.names[3]); });
}

std::string extension_view(const ScaleSet& set, const Extension& extension, Provisioning state) {
  Document view(extension.json);
  const std::string id = fmt::format("{}/extensions/{}", set.resource.id, extension.name);
  view.set("id", id);
  view.set("type", "Microsoft.Compute/virtualMachineScaleSets/extensions");
  view.set("properties.provisioningState", name_of(state));
  return view.json();
}

https::Response answer_with(const Compute& compute, const Call& call, std::optional<Provisioning> state = {}) {
  const ScaleSet set = scale_set_at(compute, call.id);
  Extensions extensions = extensions_of(set);
  const auto found = find_in(extensions, call);
  if (found == extensions.end()) throw not_found(call.id);
  return https::json_response(200, extension_view(set, *found, state.value_or(set.resource.provisioning)));
}

const AsyncOperation& put_in_model(const Compute& compute, const Call& call, const Extensions& extensions) {
  std::string array;
  for (const Extension& extension : extensions) array.append(array.empty() ? "" : ",").append(extension.json);
  Document patch;
  patch.set_json(kModelExtensionsPath, '[' + array + ']');
  return change_scale_set(compute, call, "PATCH", std::move(patch));
}

https::Response write_extension(const Compute& compute, const Call& call) {
  Extensions extensions = extensions_of(scale_set_to_change(compute, call.id));
  auto found = find_in(extensions, call);
  const bool is_new = found == extensions.end();
  const bool is_patch = call.request.method == "PATCH";
  if (is_new && is_patch) throw not_found(call.id);
  if (is_new) found = extensions.insert(found, {call.names[3], ""});
  Document extension(is_patch ? found->json : "");
  extension.patch(Document(call.request.body));
  for (const char* path : {"id", "type", "properties.provisioningState"}) extension.erase(path);
  extension.set("name", found->name);
  found->json = extension.json();
  const AsyncOperation& operation = put_in_model(compute, call, extensions);
  const Provisioning state = is_new ? Provisioning::creating : Provisioning::updating;
  return compute.cloud.in_progress(call, operation, is_new ? 201 : 200, answer_with(compute, call, state).body);
}

https::Response delete_extension(const Compute& compute, const Call& call) {
  Extensions extensions = extensions_of(scale_set_to_change(compute, call.id));
  const auto found = find_in(extensions, call);
  if (found == extensions.end()) return https::json_response(204, "");
  extensions.erase(found);
  return compute.cloud.accepted(call, put_in_model(compute, call, extensions));
}

https::Response list_extensions(const Compute& compute, const Call& call) {
  const ScaleSet set = scale_set_at(compute, call.id);
  std::map<std::string, Extension> by_key;
  for (const Extension& extension : extensions_of(set)) by_key.emplace(lower_case(extension.name), extension);
  Page page(call, compute.cloud.options.config.emulator.page_size);
  auto at = by_key.upper_bound(page.after());
  while (at != by_key.end() && page.add(at->first, extension_view(set, at->second, set.resource.provisioning))) ++at;
  return page.response();
}

}  // namespace

void add_scale_set_extensions(const Compute& compute) {
  const std::string list = kScaleSetPattern + "/extensions";
  for (const char* method : {"PUT", "PATCH"}) compute.route(method, list + "/*", write_extension);
  compute.route("DELETE", list + "/*", delete_extension);
  compute.route("GET", list + "/*", [](const Compute& on, const Call& call) { return answer_with(on, call); });
  compute.route("GET", list, list_extensions);
}

}  // namespace sluice::emulator
