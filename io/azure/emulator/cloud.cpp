#include "io/azure/emulator/cloud.h"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>

#include "io/azure/arm/scaled_clock.h"
#include "io/azure/emulator/ids.h"

namespace sluice::emulator {
namespace {

constexpr uint64_t kLongestPollMs = 10'000;
constexpr uint64_t kOverduePollMs = 5000;  // a little slower than an operation's bucket refills

// Empty for a resource group.
std::string provider_of(const AsyncOperation& operation) {
  const std::string type = type_of(operation.resource_id);
  return type.substr(0, type.find('/'));
}

std::string polling_path(const AsyncOperation& operation) {
  const std::string subscription = ancestor_of(operation.resource_id, kSubscriptionDepth);
  const std::string provider = provider_of(operation);
  if (provider.empty()) return fmt::format("{}/operationresults/{}", subscription, operation.id);
  return fmt::format("{}/providers/{}/locations/{}/{}/{}", subscription, provider, operation.location,
                     provider == "Microsoft.Compute" ? "operations" : "operationStatuses", operation.id);
}

}  // namespace

Cloud::Cloud(const EmulatorOptions& emulator_options)
    : options(emulator_options),
      resources(options.config.emulator.max_resources),
      operations(options.config.emulator.max_operations),
      buckets(options) {
  now_ms = std::max(options.start_ms, buckets.opening_ms());
  // Saved buckets may be named by serials that nothing else has kept.
  last_serial = now_ms * 1000;
  operations.define(kProvisionKind, [this](const AsyncOperation& operation) {
    settle(operation);
    return Outcome{};
  });
}

void Cloud::route(const std::string& method, const std::string& pattern, Handler handler) {
  Handler& place = handlers[pattern][method];
  assert(!place);
  place = std::move(handler);
}

void Cloud::add_provider(Provider provider) {
  for (Provider& known : providers) {
    if (known.name != provider.name) continue;
    known.resource_types.insert(known.resource_types.end(), provider.resource_types.begin(),
                                provider.resource_types.end());
    return;
  }
  providers.push_back(std::move(provider));
}

const AsyncOperation& Cloud::start(AsyncOperation operation, std::optional<uint64_t> duration_ms) {
  operation.id = new_guid();
  operation.serial = new_serial();
  operation.start_ms = now_ms;
  operation.end_ms = now_ms + duration_ms.value_or(options.config.emulator.operation_ms);
  return operations.add(std::move(operation));
}

const AsyncOperation& Cloud::provision(Resource resource, Provisioning state) {
  resources.require_room(resource);
  const AsyncOperation& operation = start({kProvisionKind, resource.id, resource.location, resource.serial});
  resource.provisioning = state;
  resource.provisioning_operation = operation.serial;
  resources.put(std::move(resource));
  return operation;
}

const Resource* Cloud::settle(const AsyncOperation& operation) {
  const Resource* found = resources.find(operation.resource_id);
  if (found == nullptr || found->serial != operation.resource_serial) return nullptr;
  if (found->provisioning_operation != operation.serial) return found;
  if (found->provisioning == Provisioning::deleting) {
    resources.erase(operation.resource_id);
    return nullptr;
  }
  Resource settled = *found;
  settled.provisioning = Provisioning::succeeded;
  return &resources.put(std::move(settled));
}

https::Response Cloud::accepted(const Call& call, const AsyncOperation& operation) const {
  const std::string link = call.link_to(polling_path(operation));
  // Resource Manager's own operations have a Location alone.
  if (provider_of(operation).empty()) return {{{{"Location", link}, retry_after(operation)}}, 202};
  https::Response response = in_progress(call, operation, 202, "");
  response.headers.push_back({"Location", link + "&monitor=true"});
  return response;
}

https::Response Cloud::in_progress(const Call& call, const AsyncOperation& operation, unsigned status,
                                   std::string resource_json) const {
  https::Response response = https::json_response(status, std::move(resource_json));
  response.headers.push_back({"Azure-AsyncOperation", call.link_to(polling_path(operation))});
  response.headers.push_back(retry_after(operation));
  return response;
}

https::Header Cloud::retry_after(const AsyncOperation& operation) const {
  const uint64_t wait_ms =
      operation.end_ms >= now_ms ? std::min(operation.end_ms - now_ms, kLongestPollMs) : kOverduePollMs;
  return {"Retry-After", std::to_string(arm::ScaledClock(options.time_scale).retry_after_s(wait_ms * 1000))};
}

}  // namespace sluice::emulator
