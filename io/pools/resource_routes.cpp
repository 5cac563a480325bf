#include "io/pools/resource_routes.h"

#include "engine/pools/rollouts.h"
#include "io/admin/page.h"
#include "io/admin/query.h"
#include "io/base/json_writer.h"
#include "io/base/log.h"
#include "io/pools/azure_views.h"
#include "io/pools/bodies.h"
#include "io/pools/settings_changes.h"
#include "io/pools/unknown_properties.h"
#include "io/pools/views.h"
#include "tables/ascii_case.h"

namespace sluice::pools {
namespace {

using View = std::function<std::string(const ScaleSet&)>;

// Lists the scale sets of `names` whose keys start with the parts of `scope`, and that are in the location if one is
// given.
RouteResult list_by_name(const Call& call, const FleetState::Names& names, std::span<const std::string> scope,
                         const View& view, const std::optional<std::string>& location = {}) {
  Page page(call.request);
  std::string prefix;
  for (const std::string& part : scope) {
    if (part.find('/') != std::string::npos) return answer(page.finish());  // no name has a slash
    prefix += lower_case(part) + '/';
  }
  auto next = page.after() < prefix ? names.lower_bound(prefix) : names.upper_bound(page.after());
  for (; next != names.end() && next->first.starts_with(prefix); ++next) {
    if (location && next->second->spec.location != *location) continue;
    if (!page.add(next->first, view(*next->second))) break;
  }
  return answer(page.finish());
}

// Lets a client create a resource with no risk of replacing one that another client has just made.
void require_new_if_asked(const Call& call, bool is_new) {
  if (is_new || query_value(call.request.query, "createOnly") != "true") return;
  throw Refusal("AlreadyExists", call.id().name + " exists already", Refusal::Kind::conflict);
}

Edit edit_of(const AdminRequest& request) {
  if (request.method == "PUT") return Edit::put;
  return query_value(request.query, "replaceModel") == "true" ? Edit::patch_replacing_model : Edit::patch;
}

// The document that the request's body is laid over.
std::string base_of(const Call& call, const std::string& stored) {
  return call.azure_shapes ? without_tags_replaced_by(stored, call.request.body) : stored;
}

void log_unknown_properties(const Call& call, BodyKind kind) {
  const std::string warning = unknown_properties_in(call.request.body, kind);
  if (!warning.empty())
    log_warning((kind == BodyKind::pool ? "pool " : "scale set ") + call.id().name + ": " + warning);
}

void record_settings(const Call& call, const ScaleSet& set, std::string changes) {
  if (!changes.empty()) call.fleet.record(set, "settings", std::move(changes));
}

}  // namespace

const Views& views_for(const RouteContext& context) {
  static constexpr Views kOwn{scale_set_view, pool_view, runtime_view, instance_view, pooled_machine_view};
  static constexpr Views kAzure{azure_scale_set_view, azure_pool_view, azure_runtime_view, azure_instance_view,
                                azure_pooled_machine_view};
  return context.azure_shapes ? kAzure : kOwn;
}

RouteResult register_subscription(const Call& call) {
  call.fleet.register_subscription(checked_id(call.parts[0], {}, {}).subscription);
  return answer(R"({"namespace":"Microsoft.StandbyPool","registrationState":"Registered"})");
}

RouteResult list_scale_sets(const Call& call) {
  return list_by_name(call, call.fleet.fleet_state().scale_sets_by_name(), call.parts, views_for(call).scale_set);
}

RouteResult list_pools(const Call& call) {
  return list_by_name(call, call.fleet.fleet_state().pools_by_name(), call.parts, views_for(call).pool);
}

RouteResult list_scale_sets_in_location(const Call& call) {
  return list_by_name(call, call.fleet.fleet_state().scale_sets_by_name(), {call.parts.data(), 1},
                      views_for(call).scale_set, plain_location(call.parts[1]));
}

RouteResult list_every_pool(const Call& call) {
  const FleetState& state = call.fleet.fleet_state();
  FleetState::Names with_deleting;
  for (const ScaleSet* set : state.deleting_pools()) {
    // A later pool may have the same name.
    with_deleting.emplace(set->pool.id.key() + '/' + std::to_string(set->serial), const_cast<ScaleSet*>(set));
  }
  if (!with_deleting.empty()) with_deleting.insert(state.pools_by_name().begin(), state.pools_by_name().end());
  return list_by_name(
      call, with_deleting.empty() ? state.pools_by_name() : with_deleting, {}, [&](const ScaleSet& set) {
        return json_object([&](JsonWriter& entry) {
          entry.member("pool", JsonRaw{views_for(call).pool(set)});
          entry.member("runtimeView", JsonRaw{views_for(call).runtime(set, state, call.trouble_of(set))});
        });
      });
}

RouteResult list_instances(const Call& call) {
  const ScaleSet& set = call.scale_set();
  Page page(call.request);
  for (auto next = set.instances_by_id.upper_bound(page.after_number()); next != set.instances_by_id.end(); ++next) {
    if (!page.add(std::to_string(next->first), views_for(call).instance(set, *next->second))) break;
  }
  return answer(page.finish());
}

RouteResult list_pooled_machines(const Call& call) {
  const ScaleSet& set = call.pool();
  Page page(call.request);
  const uint64_t after = page.after_number();
  for (const Machine* machine : set.pooled_machines()) {
    if (machine->serial <= after) continue;
    if (!page.add(std::to_string(machine->serial), views_for(call).pooled_machine(set, *machine))) break;
  }
  return answer(page.finish());
}

RouteResult write_scale_set(const Call& call) {
  const bool is_new = call.fleet.fleet_state().scale_set_named(call.id()) == nullptr;
  require_new_if_asked(call, is_new);
  const Edit edit = edit_of(call.request);
  const std::string stored = is_new && edit == Edit::put ? "" : base_of(call, call.scale_set().spec.document);
  ScaleSetBody body = read_scale_set(call.id(), call.request.body, stored, edit);
  const std::string old_document = is_new ? "" : call.scale_set().spec.document;
  const ScaleSet& set = call.fleet.put_scale_set(std::move(body.spec), body.capacity);
  if (set.has_pool) record_settings(call, set, scale_set_changes_text(old_document, set.spec.document));
  log_unknown_properties(call, BodyKind::scale_set);
  return answer(views_for(call).scale_set(set), is_new ? 201 : 200);
}

RouteResult write_pool(const Call& call) {
  const bool is_new = call.fleet.fleet_state().scale_set_with_pool(call.id()) == nullptr;
  require_new_if_asked(call, is_new);
  const std::string patched = call.request.method == "PATCH" ? base_of(call, call.pool().pool.document) : "";
  PoolBody body = read_pool(call.id(), call.request.body, patched, is_new ? "" : call.pool().pool.schedules);
  const std::string old_document = is_new ? "" : call.pool().pool.document;
  const ScaleSet& set = call.fleet.put_pool(std::move(body.spec), body.scale_set);
  record_settings(call, set, is_new ? "the pool was created" : pool_changes_text(old_document, set.pool.document));
  log_unknown_properties(call, BodyKind::pool);
  return answer(views_for(call).pool(set), is_new ? 201 : 200);
}

RouteResult roll_back(const Call& call) {
  const ScaleSet& set = call.pool();
  const std::string document = with_model(set.spec.document, previous_model(set));
  call.fleet.put_scale_set(read_scale_set(set.spec.id, document, "", Edit::put).spec, std::nullopt);
  return get_runtime_view(call);
}

RouteResult get_scale_set(const Call& call) { return answer(views_for(call).scale_set(call.scale_set())); }
RouteResult get_pool(const Call& call) { return answer(views_for(call).pool(call.pool())); }

RouteResult get_runtime_view(const Call& call) {
  return answer(views_for(call).runtime(call.pool(), call.fleet.fleet_state(), call.trouble_of(call.pool())));
}

RouteResult get_instance(const Call& call) {
  return answer(views_for(call).instance(call.scale_set(), Fleet::instance(call.scale_set(), call.parts[3])));
}

RouteResult delete_scale_set(const Call& call) {
  call.fleet.delete_scale_set(call.scale_set());
  return answer("{}");
}

RouteResult delete_pool(const Call& call) {
  call.fleet.delete_pool(call.pool());
  return answer("{}");
}

bool end_instance(const Call& call) {
  if (query_value(call.request.query, "reuse") == "true")
    return call.fleet.release_instance(call.scale_set(), call.parts[3]);
  call.fleet.delete_instance(call.scale_set(), call.parts[3]);
  return false;
}

RouteResult delete_instance(const Call& call) {
  const bool is_reused = end_instance(call);
  return answer(is_reused ? R"({"reused":true})" : "{}");
}

RouteResult report_dead(const Call& call) {
  call.fleet.report_dead(call.pool(), call.parts[3]);
  return answer("{}");
}

}  // namespace sluice::pools
