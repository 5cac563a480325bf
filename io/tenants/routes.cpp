#include "io/tenants/routes.h"

#include <fmt/format.h>

#include "io/admin/page.h"
#include "io/base/contain.h"
#include "io/base/log.h"
#include "io/base/percent_encoding.h"
#include "io/base/text.h"
#include "io/tenants/bad_request.h"
#include "io/tenants/bodies.h"
#include "io/tenants/naming.h"
#include "io/tenants/views.h"

namespace sluice {
namespace {

constexpr std::string_view kPlansPath = "/v1/plans";
constexpr std::string_view kNamingPath = "/v1/naming";
constexpr std::string_view kListPath = "/v1/tenants";
constexpr std::string_view kTenantPrefix = "/v1/tenants/";

AdminResponse ok(std::string body) { return {200, std::move(body) + '\n'}; }

// `object` is JSON that has members already.
AdminResponse ok_with_warning(std::string object, const std::string& warning) {
  if (!warning.empty()) object.insert(object.size() - 1, R"(,"warning":)" + json_string(warning));
  return ok(std::move(object));
}

AdminResponse list(const TenantService& tenants, const Naming& naming, const AdminRequest& request) {
  const TenantEdit filter = read_filter(request.query);
  if (!request.is_from_operator && naming.has_credentials) {
    return admin_error(
        403, "AuthorizationFailed",
        "a route counts by a credential, so tenants' names may be secret; list them with the operator's token");
  }
  Page page(request);
  tenants.store().scan(page.after(), [&](const NamedTenant& tenant) {
    const TenantSettings& has = tenant.settings;
    const TenantSettings wanted = filter.applied_to(has);
    const bool is_wanted =
        equal_folded(wanted.plan, has.plan) && wanted.blocked == has.blocked && wanted.exempt == has.exempt;
    return !is_wanted || page.add(tenant.name, settings_view(tenant));
  });
  return ok(page.finish());
}

// Throws if the mistake is certain.
std::string warning_of(const NameMistake& mistake) {
  if (!mistake.cause.empty() && mistake.is_certain) throw BadTenantRequest("InvalidTenantName", mistake.cause);
  return mistake.cause;
}

// Otherwise an operator who blocks a name that `sluice stats` lists would believe that it is blocked.
std::string with_rls_caveat(std::string warning, const TenantService& tenants) {
  if (tenants.host().rules().rls == nullptr) return warning;
  return warning + (warning.empty() ? "" : "; and ") +
         "this does not cover the descriptors of --rls-config: `sluice check --rls` shows one, `sluice refund --rls` "
         "lowers its count, and a rule with requests_per_unit: 0 blocks it";
}

void add_under_counted_names(const Naming& naming, TenantEdit edit, std::vector<TenantEdit>& edits) {
  if (edit.name.size() <= kMaxNameBytes) return edits.push_back(std::move(edit));
  for (const std::string& name : naming.counted_names(edit.name)) edits.emplace_back(edit).name = name;
}

AdminResponse change_many(TenantService& tenants, const Naming& naming, const AdminRequest& request) {
  std::vector<TenantEdit> edits;
  std::string first_warning;
  size_t number = 0;
  for (TenantEdit& edit : read_edits(request.body)) {
    ++number;
    if (NameMistake mistake = naming.mistake_in(edit.name); !mistake.cause.empty()) {
      mistake.cause = fmt::format("tenant {} of the array: {}", number, mistake.cause);
      std::string warning = warning_of(mistake);
      if (first_warning.empty()) first_warning = std::move(warning);
    }
    add_under_counted_names(naming, std::move(edit), edits);
  }
  const size_t changed_count = tenants.change(std::move(edits));
  return ok_with_warning(json_object([&](JsonWriter& json) { json.member("changed", changed_count); }),
                         with_rls_caveat(first_warning, tenants));
}

TenantSettings stored_settings(const TenantService& tenants, const std::string& name) {
  for (const NamedTenant& each : tenants.store().spellings_of(name)) {
    if (each.name == name) return each.settings;
  }
  return {};
}

AdminResponse change_one(TenantService& tenants, const Naming& naming, const TenantEdit& edit, std::string warning) {
  std::vector<TenantEdit> edits;
  add_under_counted_names(naming, edit, edits);
  tenants.change(edits);
  const NamedTenant tenant{edits.front().name, stored_settings(tenants, edits.front().name)};
  if (const std::optional<NamedTenant> other = overruling_spelling(tenants, tenant)) {
    warning +=
        fmt::format("{}policies that ignore case go by the settings of {}, and not by these; change that spelling too",
                    warning.empty() ? "" : "; and ", in_quotes(naming.shown(other->name)));
  }
  return ok_with_warning(settings_view(tenant), warning);
}

std::string reset(const TenantService& tenants, const Naming& naming, const UsageScope& scope) {
  const std::vector<std::string> policies = reset_scope(tenants, scope);
  const auto write_members = [&](JsonWriter& json) {
    write_tenant_name(json, naming.counted_names(scope.subscription).front());
    json.begin_array("reset");
    for (const std::string& policy : policies) json.value(policy);
    json.end_array();
    if (!scope.resource.empty()) return;
    json.begin_array("resources_left_alone");
    for (const std::string& policy : policies) {
      if (tenants.host().rules().policies.find(policy)->has_resource_level) json.value(policy);
    }
    json.end_array();
  };
  return json_object(write_members, JsonEscapes::ascii);
}

AdminResponse route(TenantService& tenants, const AdminRequest& request) {
  const std::string& method = request.method;
  if (request.path == kPlansPath) return method == "GET" ? ok(plans_view(tenants)) : method_not_allowed({"GET"});
  const Naming naming = naming_of(tenants.host().rules());
  if (request.path == kNamingPath) return method == "GET" ? ok(naming_view(naming)) : method_not_allowed({"GET"});
  if (request.path == kListPath) {
    if (method == "GET") return list(tenants, naming, request);
    return method == "POST" ? change_many(tenants, naming, request) : method_not_allowed({"GET", "POST"});
  }
  const std::string_view rest = std::string_view(request.path).substr(kTenantPrefix.size());
  const std::string_view segment = rest.substr(0, rest.find('/'));
  const std::string_view action = rest.substr(segment.size());
  if (!action.empty() && action != "/reset") {
    return admin_error(404, "NotFound",
                       "the routes are /v1/tenants/NAME and /v1/tenants/NAME/reset; write a slash in a name as %2F");
  }
  const std::string name = percent_decoded(segment);
  // Settings that a change of the routes has stranded can still be dropped.
  const bool drops_settings = method == "DELETE" && stored_settings(tenants, name) != TenantSettings{};
  const std::string warning = with_rls_caveat(drops_settings ? "" : warning_of(naming.mistake_in(name)), tenants);
  const auto answer = [&](std::string object) { return ok_with_warning(std::move(object), warning); };
  if (!action.empty())
    return method == "POST" ? answer(reset(tenants, naming, read_scope(name, request))) : method_not_allowed({"POST"});
  if (method == "GET") return answer(usage_view(tenants, naming, read_scope(name, request)));
  if (method == "PUT") return change_one(tenants, naming, read_edit(name, request.body), warning);
  if (method == "DELETE") return change_one(tenants, naming, {name, "", false, false}, warning);
  return method_not_allowed({"GET", "PUT", "DELETE"});
}

AdminResponse route_or_refuse(TenantService& tenants, const AdminRequest& request) {
  try {
    return route(tenants, request);
  } catch (const BadTenantRequest& error) {
    return admin_error(400, error.code, error.what());
  } catch (const BadSkipToken& error) {
    return admin_error(400, "InvalidParameter", error.what());
  } catch (const TenantStoreError& error) {
    log_warning(error.what());
    const char* const outcome = request.method == "GET" ? "" : "; the change was not made";
    return admin_error(error.is_full ? 507 : 503, "TenantStoreFailed", error.what() + std::string(outcome));
  }
}

}  // namespace

bool is_tenant_path(std::string_view path) {
  return path == kPlansPath || path == kNamingPath || path == kListPath || path.starts_with(kTenantPrefix);
}

bool changes_tenants(const AdminRequest& request) {
  if (request.path == kListPath) return request.method == "POST";
  return request.path.starts_with(kTenantPrefix) && (request.method == "PUT" || request.method == "DELETE");
}

void answer_tenant_request(TenantService& tenants, const AdminRequest& request, const Respond& respond) {
  respond(route_or_refuse(tenants, request));
  run_contained("making room for more tenants", [&] { tenants.prepare_for_next_change(); });
}

}  // namespace sluice
