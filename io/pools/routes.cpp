#include "io/pools/routes.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/pools/bodies.h"
#include "io/pools/names.h"
#include "io/pools/views.h"
#include "tables/hash.h"

namespace sluice::pools {
namespace {

// Every order carries its model, so a lease stops early once its answer is this long.
constexpr size_t kLeaseAnswerBytes = 16 << 20;
constexpr uint64_t kLeaseStep = 64;

// A request, with the segments that stood at its route's `*`s.
struct Call : RouteContext {
  const AdminRequest& request;
  std::vector<std::string> parts;

  [[nodiscard]] ResourceId id() const { return checked_id(parts[0], parts[1], parts[2]); }
  [[nodiscard]] const ScaleSet& scale_set() const { return fleet.scale_set(id()); }
  [[nodiscard]] const ScaleSet& pool() const { return fleet.pool(id()); }
};

AdminResponse json(std::string body, unsigned status = 200) { return {status, std::move(body) + '\n'}; }
Reply answer(std::string body, unsigned status = 200) { return {json(std::move(body), status)}; }

AdminResponse error_for(const Refusal& refusal) {
  constexpr unsigned kStatuses[] = {400, 404, 409};
  return admin_error(kStatuses[static_cast<size_t>(refusal.kind)], refusal.code, refusal.what());
}

Reply register_subscription(const Call& call) {
  call.fleet.register_subscription(checked_id(call.parts[0], {}, {}).subscription);
  return answer(R"({"namespace":"Microsoft.StandbyPool","registrationState":"Registered"})");
}

// Those of a subscription, or of one of its resource groups.
template <bool kPools>
Reply list_resources(const Call& call) {
  std::map<std::string, const ScaleSet*> found;
  for (const auto& [serial, set] : call.fleet.books().scale_sets()) {
    const ResourceId& id = kPools ? set.pool.id : set.spec.id;
    if ((kPools ? set.has_pool : !set.deleted) && equal_folded(id.subscription, call.parts[0]) &&
        (call.parts.size() == 1 || equal_folded(id.group, call.parts[1]))) {
      found.emplace(id.key(), &set);
    }
  }
  std::vector<std::string> views;
  views.reserve(found.size());
  for (const auto& [key, set] : found) views.push_back(kPools ? pool_view(*set) : scale_set_view(*set));
  return answer(list_view("value", views));
}

Reply list_every_pool(const Call& call) {
  const std::vector<const ScaleSet*> sets = call.fleet.books().pools_by_name();
  std::vector<std::string> views;
  views.reserve(sets.size());
  for (const ScaleSet* set : sets) {
    views.push_back(
        fmt::format(R"({{"pool":{},"runtimeView":{}}})", pool_view(*set), runtime_view(*set, call.fleet.books())));
  }
  return answer(list_view("value", views));
}

Reply write_scale_set(const Call& call) {
  const bool is_new = call.fleet.books().scale_set_named(call.id()) == nullptr;
  const std::string patched = call.request.method == "PATCH" ? call.scale_set().spec.document : "";
  ScaleSetBody body = read_scale_set(call.id(), call.request.body, patched);
  return answer(scale_set_view(call.fleet.put_scale_set(std::move(body.spec), body.capacity)), is_new ? 201 : 200);
}

Reply write_pool(const Call& call) {
  const bool is_new = call.fleet.books().scale_set_with_pool(call.id()) == nullptr;
  const std::string patched = call.request.method == "PATCH" ? call.pool().pool.document : "";
  PoolBody body = read_pool(call.id(), call.request.body, patched);
  return answer(pool_view(call.fleet.put_pool(std::move(body.spec), body.scale_set)), is_new ? 201 : 200);
}

Reply get_scale_set(const Call& call) { return answer(scale_set_view(call.scale_set())); }
Reply get_pool(const Call& call) { return answer(pool_view(call.pool())); }
Reply get_runtime_view(const Call& call) { return answer(runtime_view(call.pool(), call.fleet.books())); }

Reply get_instance(const Call& call) {
  return answer(instance_view(call.scale_set(), Fleet::instance(call.scale_set(), call.parts[3])));
}

Reply list_instances(const Call& call) {
  const ScaleSet& set = call.scale_set();
  std::map<uint64_t, const Machine*> by_id;
  for (const auto& [name, machine] : set.instances) by_id.emplace(machine->instance.id, machine);
  std::vector<std::string> views;
  views.reserve(by_id.size());
  for (const auto& [id, machine] : by_id) views.push_back(instance_view(set, *machine));
  return answer(list_view("value", views));
}

Reply list_pooled_machines(const Call& call) {
  const ScaleSet& set = call.pool();
  std::vector<std::string> views;
  for (const Machine* machine : set.pooled_machines()) views.push_back(pooled_machine_view(set, *machine));
  return answer(list_view("value", views));
}

Reply delete_scale_set(const Call& call) {
  call.fleet.delete_scale_set(call.scale_set());
  return answer("{}");
}

Reply delete_pool(const Call& call) {
  call.fleet.delete_pool(call.pool());
  return answer("{}");
}

Reply delete_instance(const Call& call) {
  call.fleet.delete_instance(call.scale_set(), call.parts[3]);
  return answer("{}");
}

Reply report_dead(const Call& call) {
  call.fleet.report_dead(call.pool(), call.parts[3]);
  return answer("{}");
}

Reply claim(const Call& call) {
  const ScaleSet& claimed_from = call.scale_set();
  const ClaimBody body = read_claim(call.request.body, call.request.idempotency_key);
  const uint64_t name_serial = call.fleet.claim(claimed_from, body.claim).instance.name_serial;
  const auto poll = [serial = claimed_from.serial, name_serial](const RouteContext& context, bool time_is_up) {
    const auto set = context.fleet.books().scale_sets().find(serial);
    if (set == context.fleet.books().scale_sets().end() || !set->second.instances.contains(name_serial)) {
      return std::optional(admin_error(409, "ClaimEnded", "the instance was deleted before it ran"));
    }
    const Machine& machine = *set->second.instances.at(name_serial);
    const bool settled = time_is_up || set->second.state_of(machine) == State::running;
    return settled ? std::optional(json(instance_view(set->second, machine))) : std::nullopt;
  };
  return {poll(call, body.wait_ms == 0), body.wait_ms, poll, true};
}

bool is_named(const ResourceId& id, std::string_view type, const std::optional<std::string>& name_or_id) {
  if (!name_or_id) return true;
  return equal_folded(*name_or_id, name_or_id->starts_with('/') ? id_text(id, type) : id.name);
}

Reply lease(const Call& call) {
  const LeaseBody body = read_lease(call.request.body);
  if (call.stand_in) {
    throw Refusal("MachinesAreSimulated",
                  "the stand-in takes every order; serve with --state and no --simulate-machines",
                  Refusal::Kind::conflict);
  }
  // A deleted scale set or pool still answers to its name, so that its provisioner gets the deletes.
  const auto wanted = [body](const ScaleSet& set) {
    return is_named(set.spec.id, kScaleSetType, body.scale_set) && is_named(set.pool.id, kPoolType, body.pool);
  };
  const auto& sets = call.fleet.books().scale_sets();
  if ((body.scale_set || body.pool) &&
      std::none_of(sets.begin(), sets.end(), [&](const auto& entry) { return wanted(entry.second); })) {
    throw Refusal(body.pool ? "PoolNotFound" : "ScaleSetNotFound",
                  body.pool ? "there is no pool " + *body.pool : "there is no scaleSet " + *body.scale_set,
                  Refusal::Kind::not_found);
  }
  const auto poll = [max = body.max, max_deletes = body.max_deletes, wanted](const RouteContext& context,
                                                                             bool time_is_up) {
    std::vector<std::string> views;
    LeaseRequest request{.max_deletes = max_deletes, .wanted = std::cref(wanted)};
    for (size_t bytes = 0; views.size() < max && bytes < kLeaseAnswerBytes;) {
      request.max = std::min<uint64_t>(max - views.size(), kLeaseStep);
      const std::vector<Order> orders = context.fleet.lease(request, context.throttle);
      if (orders.empty()) break;
      for (const Order& order : orders) {
        if (order.action() == Action::remove) --request.max_deletes;
        bytes += views.emplace_back(order_view(order, kLeaseMs / 1000.0 / context.time_scale)).size();
      }
    }
    return views.empty() && !time_is_up ? std::nullopt : std::optional(json(list_view("orders", views)));
  };
  return {poll(call, body.wait_ms == 0), body.wait_ms, poll};
}

Reply renew(const Call& call) {
  call.fleet.renew(order_id_in(call.parts[0]));
  return answer("{}");
}

Reply report(const Call& call) {
  const bool first = call.fleet.report(order_id_in(call.parts[0]), read_result(call.request.body));
  return answer(fmt::format(R"({{"first":{}}})", first));
}

struct Route {
  std::string pattern;
  std::map<std::string_view, Reply (*)(const Call&)> methods;
};

const std::vector<Route>& routes() {
  static const std::string set = id_text({"*", "*", "*"}, kScaleSetType);
  static const std::string pool = id_text({"*", "*", "*"}, kPoolType);
  static const std::vector<Route> table = {
      {"/v1/orders/lease", {{"POST", lease}}},
      {"/v1/orders/*/renew", {{"POST", renew}}},
      {"/v1/orders/*/result", {{"POST", report}}},
      {"/v1/pools", {{"GET", list_every_pool}}},
      {set + "/claim", {{"POST", claim}}},
      {set + "/virtualMachines/*", {{"GET", get_instance}, {"DELETE", delete_instance}}},
      {set + "/virtualMachines", {{"GET", list_instances}}},
      {set,
       {{"PUT", write_scale_set}, {"PATCH", write_scale_set}, {"GET", get_scale_set}, {"DELETE", delete_scale_set}}},
      {pool, {{"PUT", write_pool}, {"PATCH", write_pool}, {"GET", get_pool}, {"DELETE", delete_pool}}},
      {pool + "/runtimeViews/latest", {{"GET", get_runtime_view}}},
      {pool + "/standbyVirtualMachines", {{"GET", list_pooled_machines}}},
      {pool + "/standbyVirtualMachines/*", {{"DELETE", report_dead}}},
      {fmt::format("/subscriptions/*/resourceGroups/*/providers/{}", kScaleSetType), {{"GET", list_resources<false>}}},
      {fmt::format("/subscriptions/*/resourceGroups/*/providers/{}", kPoolType), {{"GET", list_resources<true>}}},
      {fmt::format("/subscriptions/*/providers/{}", kScaleSetType), {{"GET", list_resources<false>}}},
      {fmt::format("/subscriptions/*/providers/{}", kPoolType), {{"GET", list_resources<true>}}},
      {"/subscriptions/*/providers/Microsoft.StandbyPool/register", {{"POST", register_subscription}}},
  };
  return table;
}

}  // namespace

bool is_pool_path(std::string_view path) {
  const std::vector<std::string> segments = segments_of(path, true);
  return std::any_of(routes().begin(), routes().end(),
                     [&](const Route& known) { return match(known.pattern, segments).has_value(); });
}

AdminResponse no_such_route(std::string_view path) {
  return admin_error(404, "NotFound", fmt::format("the admin port has no route {}", path.substr(0, 300)));
}

Reply route(const RouteContext& context, const AdminRequest& request) {
  const std::vector<std::string> segments = segments_of(request.path, true);
  for (const Route& known : routes()) {
    std::optional<std::vector<std::string>> parts = match(known.pattern, segments);
    if (!parts) continue;
    if (!known.methods.contains(request.method)) {
      std::string methods;
      for (const auto& method : known.methods) methods += fmt::format(" {}", method.first);
      return {admin_error(405, "MethodNotAllowed", "this route takes" + methods)};
    }
    try {
      return known.methods.at(request.method)(Call{context, request, std::move(*parts)});
    } catch (const Refusal& refusal) {
      return {error_for(refusal)};
    }
  }
  return {no_such_route(request.path)};
}

}  // namespace sluice::pools
