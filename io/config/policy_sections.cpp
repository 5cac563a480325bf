#include "io/config/policy_sections.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "io/base/duration_text.h"
#include "io/base/text.h"
#include "io/config/likely_mistakes.h"
#include "io/config/policy_keys.h"
#include "io/config/setting_names.h"
#include "sluice/check.h"
#include "tables/counted_name.h"
#include "tables/limits/policy_rules.h"
#include "tables/name_digest.h"

namespace sluice {
namespace {

// The keys of a limit, each with the kind of policy that takes it.
constexpr std::pair<std::string_view, PolicyKind> kLimitKeys[] = {{"refill", PolicyKind::bucket},
                                                                  {"capacity", PolicyKind::bucket},
                                                                  {"overdraft", PolicyKind::bucket},
                                                                  {"quota", PolicyKind::quota},
                                                                  {"concurrent", PolicyKind::concurrency}};

std::string wrong_kind(std::string_view key, PolicyKind kind_of_key, const Policy& policy) {
  constexpr std::string_view kHas[] = {"neither a window nor a hold, so it takes refill and capacity",
                                       "a window, so it takes only a quota", "a hold, so it takes only concurrent"};
  constexpr std::string_view kNeeds[] = {"a policy with a period",
                                         R"(a policy with a window, such as window = "month")",
                                         R"(a policy with a hold, such as hold = "2m")"};
  return fmt::format("{} needs {}; policy {} has {}. To apply limits of two kinds, give each its own policy", key,
                     kNeeds[static_cast<size_t>(kind_of_key)], policy.name, kHas[static_cast<size_t>(policy.kind())]);
}

std::optional<Limit> read_limit(const TomlSection& owner, std::string_view level, const Policy& policy) {
  const std::optional<TomlSection> section =
      owner.section(level, {"refill", "capacity", "overdraft", "quota", "concurrent"});
  if (!section) return std::nullopt;
  for (const auto& [key, kind] : kLimitKeys) {
    if (kind != policy.kind() && section->has(key)) section->fail(key, wrong_kind(key, kind, policy));
  }
  for (const auto& [key, kind] : kLimitKeys) {
    if (kind == policy.kind() && key != "overdraft") section->require({key});
  }
  const auto number = [&](std::string_view key, uint32_t least, uint32_t most) {
    return static_cast<uint32_t>(section->whole_number(key, least, most).value_or(0));
  };
  const Limit limit{number("refill", 1, kMaxTokens), number("capacity", 1, kMaxTokens),
                    number("overdraft", 0, kMaxTokens), section->whole_number("quota", 0, kMaxQuota).value_or(0),
                    number("concurrent", 0, kMaxConcurrent)};
  if (const std::string fault = fault_in_limit(limit, policy); !fault.empty()) section->fail(fault);
  return limit;
}

void require_one_kind(const TomlSection& section) {
  constexpr std::pair<std::string_view, std::string_view> kRivals[] = {
      {"period", "window"}, {"refill", "window"}, {"period", "hold"}, {"refill", "hold"}, {"hold", "window"}};
  for (const auto& [key, rival] : kRivals) {
    if (!section.has(key) || !section.has(rival)) continue;
    section.fail(key, fmt::format("a policy cannot have both {} and {}; remove one, or make two policies", key, rival));
  }
}

void read_policy(const TomlSection& section, Policy& policy) {
  require_one_kind(section);
  policy.period_ms =
      read_duration_ms(section, "period", kMinPeriodMs, kMaxPeriodMs,
                       R"(period must be from 1 s to 24 h; for longer, write window = "month" and a quota)")
          .value_or(policy.period_ms);
  policy.hold_ms =
      read_duration_ms(section, "hold", kMinHoldMs, kMaxHoldMs, "hold must be from 100 ms to 24 h").value_or(0);
  if (const auto window = section.choice("window", Words(std::begin(kWindowNames), std::end(kWindowNames)))) {
    policy.window = static_cast<Window>(*window + 1);
  }
  if (const auto refill = section.choice("refill", {"stepped", "smooth"})) policy.refill = static_cast<Refill>(*refill);
  policy.shadow = section.flag("shadow").value_or(policy.shadow);
  policy.ignore_case = section.flag("ignore_case").value_or(policy.ignore_case);
  if (section.has("resource") || section.has("subscription")) {
    policy.resource = read_limit(section, "resource", policy);
    policy.subscription = read_limit(section, "subscription", policy);
  }
  if (const std::string fault = fault_in_policy(policy); !fault.empty()) {
    section.fail(fmt::format("policy {}: {}", policy.name, fault));
  }
}

// The tables that are written as [key.NAME].
const toml::table& named_tables(const TomlSection& file, std::string_view key) {
  static const toml::table none;
  if (!file.has(key)) return none;
  if (!file.find(key)->is_table()) file.fail(key, fmt::format("write each {0} under [{0}.NAME]", key));
  for (const auto& [name, value] : *file.find(key)->as_table()) {
    if (!value.is_table()) fail_if_top_level(name, fmt::format("[{}] takes only tables", key));
  }
  return *file.find(key)->as_table();
}

std::string unknown_policy(std::string_view name) {
  return fmt::format("unknown policy \"{0}\"; add [policy.{0}]", name);
}

// The first use of each name is remembered, for the message about a second.
using FirstPlaces = std::unordered_map<std::string, const toml::source_region*>;

void require_new(std::string_view what, std::string_view name, const toml::source_region& place, FirstPlaces& places) {
  const auto [first, is_new] = places.try_emplace(lower_case(name), &place);
  if (is_new) return;
  fail_at(place, fmt::format("{} {} is also at line {}; names ignore case", what, name, first->second->begin.line));
}

Plan read_plan(std::string_view name, const toml::node& node, KnownPolicies& policies) {
  Plan plan{std::string(name)};
  if (const std::string fault = fault_in_plan_name(plan.name); !fault.empty()) fail_at(node.source(), fault);
  if (!node.is_table()) fail_at(node.source(), "write each plan under [plan.NAME]");
  FirstPlaces places;
  for (const auto& [policy_name, table] : *node.as_table()) {
    const Policy* const policy = policies.find(policy_name.str());
    if (!table.is_table()) fail_if_top_level(policy_name, fmt::format("each key of [plan.{}] names a policy", name));
    if (policy == nullptr) {
      fail_at(policy_name.source(), fmt::format("{}, or correct the name: each key of [plan.{}] names a policy",
                                                unknown_policy(policy_name.str()), name));
    }
    require_new("policy", policy_name.str(), table.source(), places);
    const TomlSection section(table, fmt::format("{} in [plan.{}]", policy->name, name), {"resource", "subscription"});
    const PlanLimits& limits = plan.limits.emplace_back(PlanLimits{
        policy->name, read_limit(section, "resource", *policy), read_limit(section, "subscription", *policy)});
    if (const std::string fault = fault_in_plan_limits(limits, *policy); !fault.empty()) {
      section.fail(fmt::format("plan {}, policy {}: {}", name, policy->name, fault));
    }
  }
  return plan;
}

// The name with the word Bearer in it, and the blanks after that, as {header:Authorization} spells them.
std::string with_usual_scheme(std::string name) {
  constexpr std::string_view kWord = "bearer";
  const std::string folded = lower_case(name);
  const size_t word = std::min(folded.find("bearer "), folded.find("bearer\t"));
  if (word == name.npos) return name;
  return name.replace(word, name.find_first_not_of(" \t", word + kWord.size()) - word, kBearerScheme);
}

// An override that is written for "bearer x" has to fit the "Bearer x" that the routes make of that header.
struct RespeltName {
  Policy* policy;
  size_t override_index;
  const TomlSection* section;
  std::string name;
};

}  // namespace

std::optional<uint32_t> read_duration_ms(const TomlSection& section, std::string_view key, uint32_t least_ms,
                                         uint32_t most_ms, std::string_view range) {
  if (!section.has(key)) return std::nullopt;
  if (!section.find(key)->is_string())
    section.fail(key, fmt::format(R"({} needs quotes and a unit, as in "60s")", key));
  try {
    const uint64_t given_ms = parse_duration_ms(section.text(key).value());
    if (given_ms < least_ms || given_ms > most_ms) section.fail(key, range);
    return given_ms;
  } catch (const std::invalid_argument& fault) {
    section.fail(key, fault.what());
  }
}

KnownPolicies::KnownPolicies(const TomlSection& file, std::vector<Policy>& policies, ConfigWarnings& warnings)
    : policies_(policies) {
  for (size_t at = 0; at < policies_.size(); ++at) known_[lower_case(policies_[at].name)].index = at;
  FirstPlaces places;
  for (const auto& [name, table] : named_tables(file, "policy")) {
    const TomlSection section(
        table, fmt::format("[policy.{}]", name.str()),
        {"period", "refill", "window", "hold", "resource", "subscription", "shadow", "ignore_case"});
    require_new("policy", name.str(), section.place(), places);
    const auto [known, is_new] = known_.try_emplace(lower_case(name.str()), Known{policies_.size()});
    if (is_new) policies_.push_back({.name = std::string(name.str())});
    if (policies_.size() > kMaxPolicies) section.fail("there are more than 4,096 policies");
    known->second.place = &section.place();
    read_policy(section, policies_[known->second.index]);
    warnings.add(section, "period", mistake_in_period(section.text("period").value_or("")));
  }
}

Policy* KnownPolicies::find(std::string_view name) {
  const auto found = known_.find(lower_case(name));
  return found != known_.end() ? &policies_[found->second.index] : nullptr;
}

Policy& KnownPolicies::named_in(const TomlSection& section) {
  if (section.find("policy")->is_array()) {
    section.fail("policy", "policy must be one name, not a list; a route applies several with its key limits");
  }
  const std::string name = section.text("policy").value();
  Policy* const policy = find(name);
  if (policy == nullptr) section.fail("policy", unknown_policy(name));
  return *policy;
}

const toml::source_region& KnownPolicies::place_of(const Policy& policy) const {
  return *known_.at(lower_case(policy.name)).place;
}

std::vector<Plan> read_plans(const TomlSection& file, KnownPolicies& policies) {
  std::vector<Plan> plans;
  FirstPlaces places;
  for (const auto& [name, table] : named_tables(file, "plan")) {
    require_new("plan", name.str(), table.source(), places);
    plans.push_back(read_plan(name.str(), table, policies));
  }
  return plans;
}

void read_overrides(const TomlSection& file, KnownPolicies& policies, const Configuration& configuration,
                    ConfigWarnings& warnings) {
  if (!file.has("override")) return;
  std::map<std::string, PolicyKeys> keys_by_policy = keys_of_policies(configuration.routes);
  std::map<const Policy*, FirstPlaces> places_by_policy;
  std::vector<RespeltName> respelt_names;
  const std::vector<TomlSection> sections = file.sections("override", {"policy", "for", "resource", "subscription"});
  for (const TomlSection& section : sections) {
    section.require({"policy", "for"});
    Policy& policy = policies.named_in(section);
    const PolicyKeys& keys = keys_by_policy[policy.name];
    FirstPlaces& places = places_by_policy[&policy];
    Override an_override{.resource = read_limit(section, "resource", policy),
                         .subscription = read_limit(section, "subscription", policy)};
    for (std::string& name : section.texts("for")) {
      if (keys.authorization && with_usual_scheme(name) != name) {
        respelt_names.push_back(
            {&policy, policy.overrides.size(), &section, counted_name(with_usual_scheme(name), policy.ignore_case)});
      }
      if (keys.credential) name = counted_name(name, policy.ignore_case);
      const auto [earlier, is_new] = places.try_emplace(policy.ignore_case ? lower_case(name) : name, &section.place());
      if (is_new) {
        an_override.subscriptions.push_back(std::move(name));
      } else if (earlier->second != &section.place()) {
        section.fail("for", fmt::format("subscription {} already has an override of {}, at line {}", keys.shown(name),
                                        policy.name, earlier->second->begin.line));
      }
    }
    if (const std::string fault = fault_in_override(an_override, policy); !fault.empty()) {
      section.fail("override: " + fault);
    }
    for (const std::string& name : an_override.subscriptions) {
      warnings.add(section, "for", mistake_in_overridden_name(name, keys, configuration.clients));
    }
    policy.overrides.push_back(std::move(an_override));
  }
  // These come last, so that an override in the usual spelling wins wherever it stands.
  for (const auto& [policy, override_index, section, name] : respelt_names) {
    const auto [rival, is_new] =
        places_by_policy[policy].try_emplace(policy->ignore_case ? lower_case(name) : name, &section->place());
    if (is_new) policy->overrides[override_index].subscriptions.push_back(name);
    if (rival->second == &section->place()) continue;
    warnings.add(
        *section, "for",
        fmt::format("{{header:Authorization}} gives one name, {}, to all spellings of Bearer, and the override "
                    "at line {} applies to it; keep one of the two",
                    CredentialDigest(name).text(), rival->second->begin.line));
  }
}

}  // namespace sluice
