// Standby pools are the fleet's alone, and its routes answer for them. This adds Resource Manager's part.
#include <fmt/format.h>

#include "io/azure/emulator/definitions.h"
#include "io/azure/emulator/ids.h"
#include "io/azure/emulator/page.h"
#include "io/azure/emulator/scale_set_types.h"
#include "io/pools/azure_views.h"
#include "io/pools/names.h"

namespace sluice::emulator {
namespace {

https::Response forward(const Compute& compute, const Call& call) {
  return https::json_response(200, compute.machines.ask("GET", call.id).body);
}

const AsyncOperation& start_waiting(const Compute& compute, const Call& call, const std::string& location,
                                    const pools::Operation& wait) {
  compute.machines.advance();
  return compute.cloud.start({kFleetKind, call.id, location, 0, SimulatedFleet::argument_for(wait)});
}

https::Response write_pool(const Compute& compute, const Call& call) {
  const bool is_put = call.request.method == "PUT";
  Document body(call.request.body);
  if (is_put || body.has("location")) body.set("location", checked_location(body.text("location")));
  body.normalise_tags();
  const std::string attached = body.text("properties.attachedVirtualMachineScaleSetId");
  if (const std::optional<pools::ResourceId> id = pools::scale_set_id_in(attached)) {
    if (const Resource* set = compute.cloud.resources.find(pools::id_text(*id, pools::kScaleSetType))) {
      require_not_deleting(*set);
      require_not_deleting(compute.cloud.resources.at(ancestor_of(set->id, kGroupDepth)));
      require_no_autoscale(compute.cloud, set->id);
    }
  }
  // Resource Manager has let the PUT through, so the provider is registered.
  if (is_put)
    compute.machines.ask("POST",
                         fmt::format("/subscriptions/{}/providers/{}/register", call.names[0], pools::kPoolNamespace));
  SimulatedFleet::RouteOutcome outcome = compute.machines.ask(call.request.method, call.id, body.json());
  if (!is_put) return https::json_response(outcome.status, std::move(outcome.body));
  const AsyncOperation& operation = start_waiting(compute, call, body.text("location"), outcome.operation);
  return compute.cloud.in_progress(call, operation, outcome.status, std::move(outcome.body));
}

https::Response delete_pool(const Compute& compute, const Call& call) {
  const pools::ScaleSet* set = compute.machines.state().scale_set_with_pool(resource_id_of(call.id));
  if (set == nullptr) return https::json_response(204, "");
  const pools::Operation wait = compute.machines.ask("DELETE", call.id).operation;
  return compute.cloud.accepted(call, start_waiting(compute, call, set->spec.location, wait));
}

https::Response roll_back(const Compute& compute, const Call& call) {
  const std::string pool_id = ancestor_of(call.id, kResourceDepth);
  const pools::ScaleSet* served = compute.machines.state().scale_set_with_pool(resource_id_of(pool_id));
  std::optional<ScaleSet> set;
  if (served != nullptr)
    set.emplace(scale_set_to_change(compute, pools::id_text(served->spec.id, pools::kScaleSetType)));
  std::string view = compute.machines.ask("POST", pool_id + "/rollback").body;
  if (set) note_new_model(compute, *set, set->machines.activity.last_instance_id);
  compute.machines.advance();
  return https::json_response(200, std::move(view));
}

// Of a subscription, or of one of its groups.
https::Response list_pools(const Compute& compute, const Call& call) {
  const std::string prefix = lower_case(fmt::format("{}/", fmt::join(call.names, "/")));
  const pools::FleetState::Names& names = compute.machines.state().pools_by_name();
  Page page(call, compute.cloud.options.config.emulator.page_size);
  for (auto at = names.upper_bound(std::max(prefix, page.after())); at != names.end(); ++at) {
    if (!at->first.starts_with(prefix) || !page.add(at->first, pools::azure_pool_view(*at->second))) break;
  }
  return page.response();
}

https::Response list_pooled_machines(const Compute& compute, const Call& call) {
  const pools::ScaleSet* set = compute.machines.state().scale_set_with_pool(resource_id_of(call.id));
  if (set == nullptr) return forward(compute, call);  // for its error
  Page page(call, compute.cloud.options.config.emulator.page_size);
  const uint64_t after = page.after_number();
  for (const pools::Machine* machine : set->pooled_machines()) {
    if (machine->serial <= after) continue;
    if (!page.add(std::to_string(machine->serial), pools::azure_pooled_machine_view(*set, *machine))) break;
  }
  return page.response();
}

}  // namespace

void add_standby_pools(const Compute& compute) {
  compute.cloud.add_provider({std::string(pools::kPoolNamespace),
                              false,
                              {"standbyVirtualMachinePools", "standbyVirtualMachinePools/runtimeViews",
                               "standbyVirtualMachinePools/standbyVirtualMachines"}});
  const std::string list = fmt::format("{}/providers/{}", kGroupPattern, pools::kPoolType);
  const std::string pool = list + "/*";
  for (const char* method : {"PUT", "PATCH"}) compute.route(method, pool, write_pool);
  compute.route("DELETE", pool, delete_pool);
  compute.route("POST", pool + "/rollback", roll_back);
  for (const char* child :
       {"", "/runtimeViews", "/runtimeViews/*", "/standbyVirtualMachines/*", "/events", "/waits", "/ages"}) {
    compute.route("GET", pool + child, forward);
  }
  compute.route("GET", pool + "/standbyVirtualMachines", list_pooled_machines);
  compute.route("GET", list, list_pools);
  compute.route("GET", fmt::format("/subscriptions/*/providers/{}", pools::kPoolType), list_pools);
  compute.route("GET", "/providers/Microsoft.StandbyPool/operations", forward);
}

}  // namespace sluice::emulator
