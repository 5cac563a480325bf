#include "io/pools/routes.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/admin/query.h"
#include "io/base/json_writer.h"
#include "io/pools/azure_routes.h"
#include "io/pools/bodies.h"
#include "io/pools/health_routes.h"
#include "io/pools/names.h"
#include "io/pools/resource_routes.h"
#include "io/pools/unknown_properties.h"
#include "io/pools/views.h"
#include "tables/ascii_case.h"

namespace sluice::pools {
namespace {

// Every order includes its scale set's machine model, which can be large. So a lease takes orders a few at a time, and
// stops early once its answer is this long.
constexpr size_t kLeaseAnswerBytes = 16 << 20;
constexpr uint64_t kLeaseStep = 64;
constexpr size_t kLongestOrderBytes = 288 << 10;  // a model of 256 KiB, details of 16 KiB, and the rest

RouteResult claim(const Call& call) {
  const ScaleSet& claimed_from = call.scale_set();
  const ClaimBody body = read_claim(call.request.body, call.request.idempotency_key);
  const std::string warning = unknown_properties_in(call.request.body, BodyKind::claim);
  const uint64_t name_serial = call.fleet.claim(claimed_from, body.claim).instance.name_serial;
  const auto poll = [serial = claimed_from.serial, name_serial, warning](const RouteContext& context, bool time_is_up) {
    const auto set = context.fleet.fleet_state().scale_sets().find(serial);
    if (set == context.fleet.fleet_state().scale_sets().end() || !set->second.instances.contains(name_serial)) {
      return std::optional(admin_error(409, "ClaimEnded", "the instance was deleted before it ran"));
    }
    const Machine& machine = *set->second.instances.at(name_serial);
    const bool settled = time_is_up || set->second.state_of(machine) == State::running;
    if (!settled) return std::optional<AdminResponse>();
    std::string view = views_for(context).instance(set->second, machine);
    if (!warning.empty()) view = merged(view, json_object([&](JsonWriter& json) { json.member("warning", warning); }));
    return std::optional(json_answer(std::move(view)));
  };
  return {poll(call, body.wait_ms == 0), body.wait_ms, poll, true};
}

bool is_named(const ResourceId& id, std::string_view type, const std::optional<std::string>& name_or_id) {
  if (!name_or_id) return true;
  return equal_folded(*name_or_id, name_or_id->starts_with('/') ? id_text(id, type) : id.name);
}

RouteResult lease(const Call& call) {
  const LeaseBody body = read_lease(call.request.body);
  if (call.simulates_machines) {
    throw Refusal("MachinesAreSimulated",
                  "the stand-in takes every order; serve with --state and no --simulate-machines",
                  Refusal::Kind::conflict);
  }
  // A scale set or pool that was deleted still matches by name, so that its provisioner receives the orders to delete
  // its machines.
  const auto wanted = [body](const ScaleSet& set) {
    return is_named(set.spec.id, kScaleSetType, body.scale_set) && is_named(set.pool.id, kPoolType, body.pool);
  };
  const bool names_any = body.scale_set || body.pool;
  std::vector<uint64_t> named;
  if (names_any) {
    for (const auto& [serial, set] : call.fleet.fleet_state().scale_sets()) {
      if (wanted(set)) named.push_back(serial);
    }
  }
  if (names_any && named.empty()) {
    throw Refusal(body.pool ? "PoolNotFound" : "ScaleSetNotFound",
                  body.pool ? "there is no pool " + *body.pool : "there is no scaleSet " + *body.scale_set,
                  Refusal::Kind::not_found);
  }
  const auto poll = [body, wanted, named](const RouteContext& context, bool time_is_up) {
    const auto& sets = context.fleet.fleet_state().scale_sets();
    for (const uint64_t serial : named) {
      if (sets.contains(serial)) context.fleet.note_poll(sets.at(serial), body.max_probes.has_value());
    }
    std::vector<std::string> views;
    LeaseRequest request{.max_deletes = body.max_deletes, .holder = body.holder, .holder_name = body.holder_name};
    if (!named.empty()) request.wanted = std::cref(wanted);
    uint64_t others_left = body.max;
    uint64_t probes_left = body.max_probes.value_or(0);
    for (size_t bytes = 0; bytes < kLeaseAnswerBytes;) {
      const uint64_t step = std::min<uint64_t>(kLeaseStep, (kLeaseAnswerBytes - bytes) / kLongestOrderBytes + 1);
      request.max = std::min(others_left, probes_left == 0 ? step : (step + 1) / 2);
      if (body.max_probes) request.max_probes = std::min(probes_left, (step + 1) / 2);
      const std::vector<Order> orders = context.fleet.lease(request, context.throttle);
      if (orders.empty()) break;
      for (const Order& order : orders) {
        --(order.action() == Action::probe ? probes_left : others_left);
        if (order.action() == Action::remove) --request.max_deletes;
        bytes += views.emplace_back(order_view(order, kLeaseMs / 1000.0 / context.time_scale)).size();
      }
    }
    return views.empty() && !time_is_up ? std::nullopt : std::optional(json_answer(list_view("orders", views)));
  };
  return {poll(call, body.wait_ms == 0), body.wait_ms, poll};
}

RouteResult renew(const Call& call) {
  call.fleet.renew(order_id_in(call.parts[0]), read_renewal(call.request.body));
  return answer("{}");
}

RouteResult report(const Call& call) {
  const OrderResult result = read_result(call.request.body);
  const bool first = call.fleet.report(order_id_in(call.parts[0]), result);
  RouteResult reply = answer(json_object([&](JsonWriter& body) { body.member("first", first); }));
  reply.is_order_success = first && result.ok;
  return reply;
}

const RouteTable& routes() {
  static const std::string set = id_text({"*", "*", "*"}, kScaleSetType);
  static const std::string pool = id_text({"*", "*", "*"}, kPoolType);
  static const RouteTable table({
      {"/v1/orders/lease", {{"POST", lease}}},
      {"/v1/orders/*/renew", {{"POST", renew}}},
      {"/v1/orders/*/result", {{"POST", report}}},
      {"/v1/orders", {{"GET", list_every_order}}},
      {"/v1/pools", {{"GET", list_every_pool}}},
      {set + "/claim", {{"POST", claim}}},
      {set + "/virtualMachines/*", {{"GET", get_instance}, {"DELETE", delete_instance}}},
      {set + "/virtualMachines", {{"GET", list_instances}}},
      {set,
       {{"PUT", write_scale_set}, {"PATCH", write_scale_set}, {"GET", get_scale_set}, {"DELETE", delete_scale_set}}},
      {pool, {{"PUT", write_pool}, {"PATCH", write_pool}, {"GET", get_pool}, {"DELETE", delete_pool}}},
      {pool + "/rollback", {{"POST", roll_back}}},
      {pool + "/ages", {{"GET", list_ages}}},
      {pool + "/events", {{"GET", list_events}}},
      {pool + "/orders", {{"GET", list_orders}}},
      {pool + "/waits", {{"GET", get_waits}}},
      {pool + "/runtimeViews/latest", {{"GET", get_runtime_view}}},
      {pool + "/standbyVirtualMachines", {{"GET", list_pooled_machines}}},
      {pool + "/standbyVirtualMachines/*", {{"DELETE", report_dead}}},
      {fmt::format("/subscriptions/*/resourceGroups/*/providers/{}", kScaleSetType), {{"GET", list_scale_sets}}},
      {fmt::format("/subscriptions/*/resourceGroups/*/providers/{}", kPoolType), {{"GET", list_pools}}},
      {fmt::format("/subscriptions/*/providers/{}", kScaleSetType), {{"GET", list_scale_sets}}},
      {fmt::format("/subscriptions/*/providers/{}", kPoolType), {{"GET", list_pools}}},
      {"/subscriptions/*/providers/Microsoft.StandbyPool/register", {{"POST", register_subscription}}},
  });
  return table;
}

}  // namespace

bool is_pool_path(std::string_view path, bool azure_shapes) {
  return routes().has(path) || (azure_shapes && azure_routes().has(path));
}

AdminResponse no_such_route(std::string_view path) {
  return admin_error(404, "NotFound", fmt::format("the admin port has no route {}", path.substr(0, 300)));
}

RouteResult route(const RouteContext& context, const AdminRequest& request) {
  if (context.azure_shapes && !query_value(request.query, "$filter").value_or("").empty()) {
    return {
        admin_error(400, "FilterNotSupported", "this port applies no $filter; list everything, and choose from that")};
  }
  std::optional<RouteResult> result = context.azure_shapes ? azure_routes().answer(context, request) : std::nullopt;
  if (!result) result = routes().answer(context, request);
  return result ? std::move(*result) : RouteResult{no_such_route(request.path)};
}

}  // namespace sluice::pools
