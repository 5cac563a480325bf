#include "io/config/route_sections.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/config/likely_mistakes.h"
#include "tables/limits/policy_rules.h"
#include "tables/routes/route_pattern.h"
#include "tables/routes/route_table.h"

namespace sluice {
namespace {

const Words kLimitKeys{"policy", "subscription", "resource", "cost", "if_missing"};

std::string needs_an_end(const Policy& policy) {
  return fmt::format(
      "policy {} limits how many run at once, and a route cannot use it, because a proxy never tells Sluice that a "
      "request has ended; have the application acquire and release a hold, or use sluice run",
      policy.name);
}

// Calls `parse` with each item of a key, and fails at the line of the one that it throws for. The route table checks
// these too, but cannot tell which line is at fault.
template <class Parse>
void check_each(const TomlSection& section, std::string_view key, const std::vector<std::string>& items,
                const Parse& parse) {
  for (size_t at = 0; at < items.size(); ++at) {
    try {
      parse(items[at]);
    } catch (const std::invalid_argument& fault) {
      section.fail(key, at, fault.what());
    }
  }
}

// Removes each route of the catalogue that one of the user's own routes replaces, by having a path of the same shape
// and naming the same method, for every host. Every route of the catalogue has exactly one method.
void drop_replaced(std::vector<Route>& catalogue, const std::vector<Route>& own) {
  std::vector<PathPattern> patterns(own.size());
  std::transform(own.begin(), own.end(), patterns.begin(), [](const Route& route) { return parse_path(route.path); });
  std::erase_if(catalogue, [&](const Route& built_in) {
    const PathPattern pattern = parse_path(built_in.path);
    for (size_t at = 0; at < own.size(); ++at) {
      if (!own[at].hosts.empty()) continue;
      const std::vector<std::string>& methods = own[at].methods;
      if (same_shape(patterns[at], pattern) && std::count(methods.begin(), methods.end(), built_in.methods[0]) > 0) {
        return true;
      }
    }
    return false;
  });
}

class RouteReader {
 public:
  RouteReader(KnownPolicies& policies, ConfigWarnings& warnings) : policies_(policies), warnings_(warnings) {}

  Route read_route(const TomlSection& section) {
    section.require({"path"});
    Route route{.name = section.text("name").value_or(""),
                .methods = section.some_texts("methods", "leave it out to fit all"),
                .path = section.text("path").value(),
                .hosts = section.some_texts("hosts", "leave it out to fit all"),
                .region = section.text("region").value_or("")};
    check_each(section, "path", {route.path}, parse_path);
    check_each(section, "hosts", route.hosts, parse_host);
    check_each(section, "methods", route.methods, parse_method);
    warnings_.add(section, "path", mistake_in_path(route.path));
    for (std::string& method : route.methods) {
      method = parse_method(method);
      warnings_.add(section, "methods", mistake_in_method(method));
    }
    const PathPattern pattern = parse_path(route.path);
    if (!route.region.empty()) {
      check_each(section, "region", {route.region}, [&](const std::string& text) { parse_region(text, pattern); });
    }
    if (section.has("limits")) {
      route.limits = read_limits(section, pattern);
    } else {
      if (!section.has("policy")) section.fail("[[route]] needs the key policy, or a list of limits");
      set_only_limit(read_limit(section, pattern), route);
    }
    return route;
  }

 private:
  static void set_only_limit(RouteLimit limit, Route& route) {
    if (limit.subscription.size() > 1 || limit.resource.size() > 1 || limit.if_missing != IfMissing::error) {
      return route.limits.push_back(std::move(limit));
    }
    route.policy = limit.policy;
    route.subscription = limit.subscription.front();
    route.resource = limit.resource.empty() ? "" : limit.resource.front();
    route.cost = limit.cost;
  }

  std::vector<RouteLimit> read_limits(const TomlSection& route, const PathPattern& pattern) {
    for (const std::string_view key : kLimitKeys) {
      if (route.has(key)) route.fail(key, fmt::format("a route with limits takes no {}; move it into the list", key));
    }
    const toml::array* list = route.find("limits")->as_array();
    if (list == nullptr || list->empty()) {
      route.fail("limits",
                 R"(limits must be a list of one or more, as in [{ policy = "p", subscription = "{client}" }])");
    }
    if (list->size() > kMaxGroupSize) {
      route.fail("limits", fmt::format("a route can have at most {} limits, and this one has {}; remove some, or split "
                                       "the route by path or method",
                                       kMaxGroupSize, list->size()));
    }
    std::vector<RouteLimit> limits;
    for (const toml::node& node : *list)
      limits.push_back(read_limit(TomlSection(node, "a limit", kLimitKeys), pattern));
    return limits;
  }

  RouteLimit read_limit(const TomlSection& section, const PathPattern& pattern) {
    section.require({"policy", "subscription"});
    RouteLimit limit{.subscription = read_templates(section, "subscription", pattern),
                     .resource = read_templates(section, "resource", pattern),
                     .cost = section.whole_number("cost", 0, kMaxTokens).value_or(1),
                     .if_missing = static_cast<IfMissing>(section.choice("if_missing", {"error", "skip"}).value_or(0))};
    if (limit.subscription.empty()) section.fail("subscription", R"(a route needs a subscription, such as "{tenant}")");
    const Policy& policy = policies_.named_in(section);
    limit.policy = policy.name;
    if (policy.kind() == PolicyKind::concurrency) section.fail("policy", needs_an_end(policy));
    if (limit.resource.empty() && !policy.subscription) {
      section.fail(fmt::format("policy {} limits only resources, so this route needs a resource", policy.name));
    }
    return limit;
  }

  // A lone "" is the same as leaving the key out.
  std::vector<std::string> read_templates(const TomlSection& section, std::string_view key,
                                          const PathPattern& pattern) {
    std::vector<std::string> templates = section.some_texts(key, R"(give it a template, such as "{client}")");
    if (templates.size() == 1 && templates.front().empty()) return {};
    check_each(section, key, templates, [&](const std::string& text) {
      if (parse_template(text, pattern).empty()) {
        throw std::invalid_argument(R"(a template in a list cannot be empty; to do without, set if_missing = "skip")");
      }
      warnings_.add(section, key, mistake_in_template(text, pattern));
    });
    warnings_.add(section, key, mistake_in_order(templates, pattern));
    return templates;
  }

  KnownPolicies& policies_;
  ConfigWarnings& warnings_;
};

// A file can redefine a policy of the catalogue, but must leave it a limit that the catalogue's routes can charge.
void require_catalogue_levels(const std::vector<Route>& catalogue, KnownPolicies& policies) {
  for (const Route& route : catalogue) {
    const Policy& policy = *policies.find(route.policy);
    if (policy.kind() == PolicyKind::concurrency) fail_at(policies.place_of(policy), needs_an_end(policy));
    if (!route.resource.empty() || policy.subscription) continue;
    fail_at(policies.place_of(policy),
            fmt::format("policy {} needs a subscription limit, for the catalogue's route {} has no resource",
                        route.policy, route.name));
  }
}

}  // namespace

void read_routes(const TomlSection& file, KnownPolicies& policies, std::vector<Route>& routes,
                 ConfigWarnings& warnings) {
  Words keys{"name", "methods", "hosts", "path", "region", "limits"};
  keys.insert(keys.end(), kLimitKeys.begin(), kLimitKeys.end());
  const std::vector<TomlSection> sections = file.sections("route", keys);
  RouteReader reader(policies, warnings);
  std::vector<Route> own;
  own.reserve(sections.size());
  for (const TomlSection& section : sections) own.push_back(reader.read_route(section));
  drop_replaced(routes, own);
  require_catalogue_levels(routes, policies);
  const size_t first_own = routes.size();
  routes.insert(routes.end(), std::make_move_iterator(own.begin()), std::make_move_iterator(own.end()));
  try {
    const RouteTable trial(routes);
  } catch (const RouteError& fault) {
    const auto section_of = [&](size_t index) -> const TomlSection& { return sections.at(index - first_own); };
    if (!fault.rival_index) section_of(fault.route_index).fail(fault.what());
    section_of(fault.route_index)
        .fail(fmt::format("{} at line {}; to apply both, give one route a list of limits", fault.what(),
                          section_of(*fault.rival_index).place().begin.line));
  }
}

}  // namespace sluice
