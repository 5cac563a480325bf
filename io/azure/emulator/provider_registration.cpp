#include <fmt/format.h>

#include <map>

#include "io/azure/emulator/ids.h"
#include "io/azure/emulator/page.h"
#include "io/azure/emulator/resource_types.h"
#include "io/base/json_writer.h"
#include "io/base/text.h"

namespace sluice::emulator {
namespace {

// The store has a resource of this id for each provider that a subscription has changed. Its document is one of these.
constexpr std::string_view kRegistered = R"({"registrationState":"Registered"})";
constexpr std::string_view kUnregistered = R"({"registrationState":"Unregistered"})";

std::string id_of(const std::string& subscription, const Provider& provider) {
  return fmt::format("/subscriptions/{}/providers/{}", subscription, provider.name);
}

std::string_view state_of(const Cloud& cloud, const std::string& subscription, const Provider& provider) {
  const Resource* changed = cloud.resources.find(id_of(subscription, provider));
  if (changed == nullptr) return provider.starts_registered ? "Registered" : "NotRegistered";
  return changed->document == kRegistered ? "Registered" : "Unregistered";
}

const Provider* find_provider(const Cloud& cloud, std::string_view name) {
  for (const Provider& provider : cloud.providers) {
    if (equal_folded(provider.name, name)) return &provider;
  }
  return nullptr;
}

const Provider& provider_in(const Cloud& cloud, const Call& call) {
  if (const Provider* provider = find_provider(cloud, call.names[1])) return *provider;
  throw ArmError(404, "InvalidResourceNamespace",
                 fmt::format("The resource namespace '{}' is not one that the emulator models.", call.names[1]));
}

std::string provider_json(const Cloud& cloud, const std::string& subscription, const Provider& provider) {
  return json_object([&](JsonWriter& json) {
    json.member("id", id_of(subscription, provider));
    json.member("namespace", provider.name);
    json.member("registrationState", state_of(cloud, subscription, provider));
    json.member("registrationPolicy", "RegistrationRequired");
    json.begin_array("resourceTypes");
    for (const std::string& type : provider.resource_types) {
      json.begin_object();
      json.member("resourceType", type);
      json.end_object();
    }
    json.end_array();
  });
}

https::Response set_registration(Cloud& cloud, const Call& call, std::string_view document) {
  const Provider& provider = provider_in(cloud, call);
  const Resource registration{.id = id_of(call.names[0], provider), .document = std::string(document)};
  cloud.resources.require_room(registration);
  cloud.resources.put(registration);
  return https::json_response(200, provider_json(cloud, call.names[0], provider));
}

https::Response list_providers(const Cloud& cloud, const Call& call) {
  std::map<std::string, const Provider*> by_name;
  for (const Provider& provider : cloud.providers) by_name[provider.name] = &provider;
  Page page(call, cloud.options.config.emulator.page_size);
  auto at = by_name.upper_bound(page.after());
  while (at != by_name.end() && page.add(at->first, provider_json(cloud, call.names[0], *at->second))) ++at;
  return page.response();
}

}  // namespace

void require_registered(const Cloud& cloud, const std::string& subscription, std::string_view provider) {
  const Provider* known = find_provider(cloud, provider);
  if (known == nullptr || state_of(cloud, subscription, *known) == "Registered") return;
  // The SDKs register the provider by themselves, and take its name from between the quotes.
  throw ArmError(409, "MissingSubscriptionRegistration",
                 fmt::format("The subscription is not registered to use namespace '{}'.", known->name));
}

void add_provider_registration(Cloud& cloud) {
  const std::string pattern = "/subscriptions/*/providers";
  cloud.route("GET", pattern, [&](const Call& call) { return list_providers(cloud, call); });
  cloud.route("GET", pattern + "/*", [&](const Call& call) {
    return https::json_response(200, provider_json(cloud, call.names[0], provider_in(cloud, call)));
  });
  cloud.route("POST", pattern + "/*/register",
              [&](const Call& call) { return set_registration(cloud, call, kRegistered); });
  cloud.route("POST", pattern + "/*/unregister",
              [&](const Call& call) { return set_registration(cloud, call, kUnregistered); });
}

}  // namespace sluice::emulator
