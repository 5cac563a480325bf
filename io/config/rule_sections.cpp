#include "io/config/rule_sections.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "io/base/duration_text.h"
#include "io/base/text.h"
#include "io/config/likely_mistakes.h"
#include "tables/limits/policy_rules.h"
#include "tables/routes/route_pattern.h"
#include "tables/routes/route_table.h"

namespace sluice {
namespace {

std::optional<Limit> read_limit(const TomlSection& owner, std::string_view level, const Policy& policy) {
  const std::optional<TomlSection> section = owner.section(level, {"refill", "capacity"});
  if (!section) return std::nullopt;
  section->require({"refill", "capacity"});
  const Limit limit{static_cast<uint32_t>(section->whole_number("refill", 1, kMaxTokens).value()),
                    static_cast<uint32_t>(section->whole_number("capacity", 1, kMaxTokens).value())};
  if (const std::string fault = fault_in_limit(limit, policy); !fault.empty()) section->fail(fault);
  return limit;
}

uint32_t read_period_ms(const TomlSection& section, uint32_t period_ms) {
  if (section.find("period") == nullptr) return period_ms;
  if (!section.find("period")->is_string()) section.fail("period", R"(period needs quotes and a unit, as in "60s")");
  try {
    const uint64_t given_ms = parse_duration_ms(section.text("period").value());
    if (given_ms < kMinPeriodMs || given_ms > kMaxPeriodMs) section.fail("period", "period must be from 1 s to 24 h");
    return given_ms;
  } catch (const std::invalid_argument& fault) {
    section.fail("period", fault.what());
  }
}

void read_policy(const TomlSection& section, Policy& policy) {
  policy.period_ms = read_period_ms(section, policy.period_ms);
  if (const auto refill = section.choice("refill", {"stepped", "smooth"})) policy.refill = static_cast<Refill>(*refill);
  policy.shadow = section.flag("shadow").value_or(policy.shadow);
  policy.ignore_case = section.flag("ignore_case").value_or(policy.ignore_case);
  if (section.find("resource") != nullptr || section.find("subscription") != nullptr) {
    policy.resource = read_limit(section, "resource", policy);
    policy.subscription = read_limit(section, "subscription", policy);
  }
  if (const std::string fault = fault_in_policy(policy); !fault.empty()) {
    section.fail(fmt::format("policy {}: {}", policy.name, fault));
  }
}

Route read_route(const TomlSection& section) {
  section.require({"path", "policy", "subscription"});
  Route route{.name = section.text("name").value_or(""),
              .methods = section.texts("methods"),
              .path = section.text("path").value(),
              .subscription = section.text("subscription").value(),
              .resource = section.text("resource").value_or(""),
              .cost = section.whole_number("cost", 0, kMaxTokens).value_or(1)};
  if (section.find("methods") != nullptr && route.methods.empty()) {
    section.fail("methods", "methods is empty; leave it out to fit all");
  }
  // The route table checks these too, but cannot tell which key is at fault.
  std::string_view key = "path";
  try {
    const PathPattern pattern = parse_path(route.path);
    key = "subscription";
    parse_template(route.subscription, pattern);
    key = "resource";
    parse_template(route.resource, pattern);
    key = "methods";
    for (std::string& method : route.methods) method = parse_method(method);
  } catch (const std::invalid_argument& fault) {
    section.fail(key, fault.what());
  }
  return route;
}

void warn_about_route(const TomlSection& section, const Route& route, ConfigWarnings& warnings) {
  const PathPattern pattern = parse_path(route.path);
  warnings.add(section, "path", mistake_in_path(route.path));
  warnings.add(section, "subscription", mistake_in_template(route.subscription, pattern));
  warnings.add(section, "resource", mistake_in_template(route.resource, pattern));
  for (const std::string& method : route.methods) warnings.add(section, "methods", mistake_in_method(method));
}

// Removes each route of the catalogue that one of the user's own routes replaces, by having a path of the same shape
// and naming the same method. Every route of the catalogue has exactly one method.
void drop_replaced(std::vector<Route>& catalogue, const std::vector<Route>& own) {
  std::vector<PathPattern> patterns(own.size());
  std::transform(own.begin(), own.end(), patterns.begin(), [](const Route& route) { return parse_path(route.path); });
  std::erase_if(catalogue, [&](const Route& built_in) {
    const PathPattern pattern = parse_path(built_in.path);
    for (size_t at = 0; at < own.size(); ++at) {
      const std::vector<std::string>& methods = own[at].methods;
      if (same_shape(patterns[at], pattern) && std::count(methods.begin(), methods.end(), built_in.methods[0]) > 0) {
        return true;
      }
    }
    return false;
  });
}

class RuleReader {
 public:
  RuleReader(const TomlSection& file, Configuration& configuration, ConfigWarnings& warnings)
      : file_(file), policies_(configuration.limits.policies), routes_(configuration.routes), warnings_(warnings) {
    for (size_t at = 0; at < policies_.size(); ++at) known_[lower_case(policies_[at].name)].index = at;
  }

  void read_policies() {
    const toml::node* tables = file_.find("policy");
    if (tables == nullptr) return;
    if (!tables->is_table()) file_.fail("policy", "write each policy under [policy.NAME]");
    for (const auto& [name, table] : *tables->as_table()) {
      const TomlSection section(table, fmt::format("[policy.{}]", name.str()),
                                {"period", "refill", "resource", "subscription", "shadow", "ignore_case"});
      const auto [found, is_new] = known_.try_emplace(lower_case(name.str()), KnownPolicy{policies_.size()});
      KnownPolicy& known = found->second;
      if (known.place != nullptr) {
        section.fail(
            fmt::format("policy {} is also at line {}; names ignore case", name.str(), known.place->begin.line));
      }
      if (is_new) policies_.push_back({.name = std::string(name.str())});
      if (policies_.size() > kMaxPolicies) section.fail("there are more than 4,096 policies");
      known.place = &section.place();
      read_policy(section, policies_[known.index]);
      warnings_.add(section, "period", mistake_in_period(section.text("period").value_or("")));
    }
  }

  void read_overrides() {
    for (const TomlSection& section : file_.sections("override", {"policy", "for", "resource", "subscription"})) {
      section.require({"policy", "for"});
      KnownPolicy& known = policy_named_in(section);
      Policy& policy = policies_[known.index];
      Override an_override{.resource = read_limit(section, "resource", policy),
                           .subscription = read_limit(section, "subscription", policy)};
      for (std::string& name : section.texts("for")) {
        const auto [earlier, is_new] =
            known.overridden.try_emplace(policy.ignore_case ? lower_case(name) : name, &section.place());
        if (is_new) {
          an_override.subscriptions.push_back(std::move(name));
        } else if (earlier->second != &section.place()) {
          section.fail("for", fmt::format("subscription {} already has an override of {}, at line {}", name,
                                          policy.name, earlier->second->begin.line));
        }
      }
      if (const std::string fault = fault_in_override(an_override, policy); !fault.empty())
        section.fail("override: " + fault);
      for (const std::string& name : an_override.subscriptions) {
        warnings_.add(section, "for", mistake_in_overridden_name(name));
      }
      policy.overrides.push_back(std::move(an_override));
    }
  }

  void read_routes() {
    const std::vector<TomlSection> sections =
        file_.sections("route", {"name", "methods", "path", "policy", "subscription", "resource", "cost"});
    std::vector<Route> own;
    for (const TomlSection& section : sections) {
      Route& route = own.emplace_back(read_route(section));
      const Policy& policy = policies_[policy_named_in(section).index];
      route.policy = policy.name;
      warn_about_route(section, route, warnings_);
      if (route.resource.empty() && !policy.subscription) {
        section.fail(fmt::format("policy {} limits only resources, so this route needs a resource", policy.name));
      }
    }
    drop_replaced(routes_, own);
    require_catalogue_levels();
    const size_t first_own = routes_.size();
    routes_.insert(routes_.end(), std::make_move_iterator(own.begin()), std::make_move_iterator(own.end()));
    try {
      const RouteTable trial(routes_);
    } catch (const RouteError& fault) {
      const auto section_of = [&](size_t index) -> const TomlSection& { return sections.at(index - first_own); };
      if (!fault.rival_index) section_of(fault.route_index).fail(fault.what());
      section_of(fault.route_index)
          .fail(fmt::format("{} at line {}", fault.what(), section_of(*fault.rival_index).place().begin.line));
    }
  }

 private:
  struct KnownPolicy {
    size_t index = 0;
    // Where the file defines the policy. Null for a policy of the catalogue that the file does not change.
    const toml::source_region* place = nullptr;
    // Where each subscription was given its override.
    std::unordered_map<std::string, const toml::source_region*> overridden = {};
  };

  KnownPolicy& policy_named_in(const TomlSection& section) {
    if (section.find("policy")->is_array()) section.fail("policy", "policy must be one name, not a list");
    const std::string name = section.text("policy").value();
    const auto found = known_.find(lower_case(name));
    if (found == known_.end()) section.fail("policy", fmt::format("unknown policy \"{0}\"; add [policy.{0}]", name));
    return found->second;
  }

  // A file can redefine a policy of the catalogue, but must leave it a limit that the catalogue's routes can charge.
  void require_catalogue_levels() const {
    for (const Route& route : routes_) {
      const KnownPolicy& known = known_.at(lower_case(route.policy));
      if (!route.resource.empty() || policies_[known.index].subscription) continue;
      fail_at(*known.place,
              fmt::format("policy {} needs a subscription limit, for the catalogue's route {} has no resource",
                          route.policy, route.name));
    }
  }

  const TomlSection& file_;
  std::vector<Policy>& policies_;
  std::vector<Route>& routes_;
  ConfigWarnings& warnings_;
  std::unordered_map<std::string, KnownPolicy> known_;  // by name in lower case
};

}  // namespace

void read_rule_sections(const TomlSection& file, Configuration& configuration, ConfigWarnings& warnings) {
  RuleReader reader(file, configuration, warnings);
  reader.read_policies();
  reader.read_overrides();
  reader.read_routes();
}

}  // namespace sluice
