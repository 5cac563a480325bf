#include "io/pools/azure_routes.h"

#include <fmt/format.h>

#include "io/admin/query.h"
#include "io/base/percent_encoding.h"
#include "io/pools/azure_views.h"
#include "io/pools/bodies.h"
#include "io/pools/resource_routes.h"
#include "io/pools/views.h"

namespace sluice::pools {
namespace {

using Goal = Operation::Goal;

constexpr std::string_view kComputeOperations = "Microsoft.Compute/locations/{}/operations/{}";
constexpr std::string_view kPoolOperations = "Microsoft.StandbyPool/locations/{}/operationStatuses/{}";
constexpr size_t kMaxApiVersionBytes = 64;

RouteResult no_body(unsigned status) { return {AdminResponse{status}}; }

std::string operation_path(std::string_view subscription, std::string_view pattern, std::string_view location,
                           std::string_view id) {
  return fmt::format("/subscriptions/{}/providers/{}", subscription, fmt::format(fmt::runtime(pattern), location, id));
}

RouteResult with_operation(RouteResult result, const Call& call, const ScaleSet& set, Goal goal, uint64_t subject = 0) {
  const Operation operation{goal, set.serial, subject};
  const std::string& subscription = call.parts[0];
  const bool is_of_pool = goal == Goal::none || goal == Goal::pool_gone;
  const std::string version = percent_decoded(query_value(call.request.query, "api-version").value_or(""));
  result.operation = operation;
  result.response.value().operation_link =
      fmt::format("{}{}{}?api-version={}", call.request.host.empty() ? "" : "http://", call.request.host,
                  operation_path(percent_encoded(subscription), is_of_pool ? kPoolOperations : kComputeOperations,
                                 percent_encoded(set.spec.location), operation_id_text(operation, subscription)),
                  percent_encoded(version.substr(0, kMaxApiVersionBytes)));
  return result;
}

RouteResult get_operation(const Call& call) {
  const std::optional<Operation> operation = operation_in(call.parts[2], call.parts[0]);
  if (!operation) throw Refusal("OperationNotFound", "there is no operation with this id", Refusal::Kind::not_found);
  const Progress progress = progress_of(*operation, call.fleet.fleet_state());
  // The Location of a 202 is polled by status alone.
  if (query_value(call.request.query, "monitor") == "true")
    return no_body(progress == Progress::in_progress ? 202 : 204);
  return answer(operation_view(call.request.path, call.parts[2], progress));
}

RouteResult get_compute_provider(const Call& call) {
  return answer(provider_view(checked_id(call.parts[0], {}, {}).subscription, kComputeNamespace, true));
}

RouteResult get_pool_provider(const Call& call) {
  const std::string subscription = checked_id(call.parts[0], {}, {}).subscription;
  return answer(provider_view(subscription, kPoolNamespace, call.fleet.fleet_state().is_registered(subscription)));
}

RouteResult register_pool_provider(const Call& call) {
  register_subscription(call);
  return get_pool_provider(call);
}

RouteResult list_pool_actions(const Call&) { return answer(pool_actions_view()); }

RouteResult start_writing_scale_set(const Call& call) {
  RouteResult result = write_scale_set(call);
  const ScaleSet& set = call.scale_set();
  if (result.response.value().status == 201 && set.pending_count != 0) {
    result = answer(merged(result.response.value().body, R"({"properties":{"provisioningState":"Creating"}})"), 201);
  }
  return with_operation(std::move(result), call, set, Goal::instances_run, set.activity.last_instance_id);
}

// As in Azure, a pool has been made before it has filled.
RouteResult start_putting_pool(const Call& call) {
  RouteResult result = write_pool(call);
  return with_operation(std::move(result), call, call.pool(), Goal::none);
}

RouteResult start_deleting_scale_set(const Call& call) {
  const ScaleSet* const set = call.fleet.fleet_state().scale_set_named(call.id());
  if (set == nullptr) return no_body(204);
  RouteResult result = with_operation(no_body(202), call, *set, Goal::scale_set_gone);
  call.fleet.delete_scale_set(*set);
  return result;
}

RouteResult start_deleting_pool(const Call& call) {
  const ScaleSet* const set = call.fleet.fleet_state().scale_set_with_pool(call.id());
  if (set == nullptr) return no_body(204);
  call.fleet.delete_pool(*set);
  return with_operation(no_body(202), call, *set, Goal::pool_gone);
}

RouteResult start_deleting_instance(const Call& call) {
  const ScaleSet& set = call.scale_set();
  const Machine* const machine = Fleet::find_instance(set, call.parts[3]);
  if (machine == nullptr) return no_body(204);
  RouteResult result = with_operation(no_body(202), call, set, Goal::machine_gone, machine->serial);
  return end_instance(call) ? answer(R"({"reused":true})") : result;
}

std::string runtime_view_of(const Call& call) {
  return azure_runtime_view(call.pool(), call.fleet.fleet_state(), call.trouble_of(call.pool()));
}

RouteResult list_runtime_views(const Call& call) { return answer(list_view("value", {runtime_view_of(call)})); }

RouteResult get_named_runtime_view(const Call& call) {
  std::string view = runtime_view_of(call);
  if (equal_folded(call.parts[3], "latest")) return answer(std::move(view));
  throw Refusal("ResourceNotFound", "a pool's only runtime view is called latest", Refusal::Kind::not_found);
}

RouteResult get_pooled_machine(const Call& call) {
  return answer(azure_pooled_machine_view(call.pool(), call.fleet.pooled_machine(call.pool(), call.parts[3])));
}

AdminResponse azure_error_for(const Refusal& refusal, const Call& call) {
  const std::string_view code = refusal.code;
  if (code == "InstanceNotFound") return admin_error(404, "NotFound", refusal.what());
  if (code == "MachineNotFound") return admin_error(404, "ResourceNotFound", refusal.what());
  if (code != "ScaleSetNotFound" && code != "PoolNotFound") return error_for(refusal);
  // The segments are subscriptions/S/resourceGroups/G/providers/NAMESPACE/TYPE/NAME, and then a child's.
  const std::vector<std::string> segments = segments_of(call.request.path, true);
  // A pool's body names a scale set that does not exist, which is no fault of the path.
  if (code == "ScaleSetNotFound" && equal_folded(segments.at(5), kPoolNamespace)) {
    return admin_error(400, code, refusal.what());
  }
  return admin_error(404, segments.size() > 8 ? "ParentResourceNotFound" : "ResourceNotFound", refusal.what());
}

}  // namespace

const RouteTable& azure_routes() {
  static const std::string set = id_text({"*", "*", "*"}, kScaleSetType);
  static const std::string pool = id_text({"*", "*", "*"}, kPoolType);
  static const RouteTable table(
      {
          {set,
           {{"PUT", start_writing_scale_set},
            {"PATCH", start_writing_scale_set},
            {"GET", get_scale_set},
            {"DELETE", start_deleting_scale_set}}},
          {set + "/virtualMachines", {{"GET", list_instances}}},
          {set + "/virtualMachines/*", {{"GET", get_instance}, {"DELETE", start_deleting_instance}}},
          {pool,
           {{"PUT", start_putting_pool}, {"PATCH", write_pool}, {"GET", get_pool}, {"DELETE", start_deleting_pool}}},
          {pool + "/runtimeViews", {{"GET", list_runtime_views}}},
          {pool + "/runtimeViews/*", {{"GET", get_named_runtime_view}}},
          {pool + "/standbyVirtualMachines", {{"GET", list_pooled_machines}}},
          {pool + "/standbyVirtualMachines/*", {{"GET", get_pooled_machine}, {"DELETE", report_dead}}},
          {"/subscriptions/*/providers/Microsoft.Compute/locations/*/virtualMachineScaleSets",
           {{"GET", list_scale_sets_in_location}}},
          {operation_path("*", kComputeOperations, "*", "*"), {{"GET", get_operation}}},
          {operation_path("*", kPoolOperations, "*", "*"), {{"GET", get_operation}}},
          {"/subscriptions/*/providers/Microsoft.Compute", {{"GET", get_compute_provider}}},
          {"/subscriptions/*/providers/Microsoft.Compute/register", {{"POST", get_compute_provider}}},
          {"/subscriptions/*/providers/Microsoft.StandbyPool", {{"GET", get_pool_provider}}},
          {"/subscriptions/*/providers/Microsoft.StandbyPool/register", {{"POST", register_pool_provider}}},
          {"/providers/Microsoft.StandbyPool/operations", {{"GET", list_pool_actions}}},
      },
      azure_error_for);
  return table;
}

}  // namespace sluice::pools
