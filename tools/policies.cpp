#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <span>

#include "io/base/duration_text.h"
#include "io/base/text.h"
#include "io/config/config_file.h"
#include "io/config/policy_keys.h"
#include "io/config/rls/reader.h"
#include "io/config/setting_names.h"
#include "tools/commands.h"
#include "tools/config_warnings.h"
#include "tools/report/output_file.h"
#include "tools/report/text_table.h"
#include "tools/rls_table.h"

namespace sluice {
namespace {

constexpr Align kRight = Align::right;
constexpr size_t kMostNetworksShown = 8;

std::string limit_text(const std::optional<Limit>& limit, const Policy& policy) {
  if (!limit) return "-";
  if (policy.kind() == PolicyKind::quota) return "quota " + with_commas(limit->quota);
  if (policy.kind() == PolicyKind::concurrency) return with_commas(limit->concurrent) + " at once";
  const std::string overdraft = limit->overdraft > 0 ? ", overdraft " + with_commas(limit->overdraft) : "";
  return fmt::format("{} (+{}){}", with_commas(limit->capacity), with_commas(limit->refill), overdraft);
}

// The two levels as they are under an override or a plan, which keeps the policy's where it gives none.
template <class Levels>
std::vector<std::string> limit_cells(const Levels& levels, const Policy& policy) {
  return {policy.name, limit_text(levels.resource ? levels.resource : policy.resource, policy),
          limit_text(levels.subscription ? levels.subscription : policy.subscription, policy)};
}

std::string period_text(const Policy& policy) {
  if (policy.kind() == PolicyKind::quota) return std::string(name_of(policy.window));
  return format_duration(policy.kind() == PolicyKind::concurrency ? policy.hold_ms : policy.period_ms);
}

std::string options_text(const Policy& policy) {
  std::string options = policy.refill == Refill::smooth ? "smooth" : "stepped";
  if (policy.kind() != PolicyKind::bucket) options = policy.kind() == PolicyKind::quota ? "window in UTC" : "hold";
  if (policy.ignore_case) options += ", ignore_case";
  if (policy.shadow) options += ", shadow";
  return options;
}

std::string names_text(std::vector<std::string> names, const PolicyKeys& keys) {
  if (names.size() > 3) return fmt::format("{} and {} more", keys.shown(names[0]), with_commas(names.size() - 1));
  for (std::string& name : names) name = keys.shown(name);
  return fmt::to_string(fmt::join(names, ", "));
}

TextTable policy_table(const std::vector<Policy>& policies) {
  TextTable table{{{"policy"}, {"resource", kRight}, {"subscription", kRight}, {"period"}, {"options"}}};
  for (const Policy& policy : policies) {
    std::vector<std::string>& row = table.rows.emplace_back(limit_cells(policy, policy));
    row.insert(row.end(), {period_text(policy), options_text(policy)});
  }
  return table;
}

TextTable plan_table(const PolicySet& set) {
  TextTable table{{{"plan"}, {"policy"}, {"resource", kRight}, {"subscription", kRight}}};
  for (const Plan& plan : set.plans) {
    if (plan.limits.empty()) table.rows.push_back({plan.name, "-", "-", "-"});
    for (const PlanLimits& limits : plan.limits) {
      const Policy& policy = *std::ranges::find(set.policies, limits.policy, &Policy::name);
      std::vector<std::string>& row = table.rows.emplace_back(limit_cells(limits, policy));
      row.insert(row.begin(), plan.name);
    }
  }
  return table;
}

TextTable override_table(const Configuration& configuration) {
  TextTable table{{{"override of"}, {"resource", kRight}, {"subscription", kRight}, {"for"}}};
  std::map<std::string, PolicyKeys> keys_by_policy = keys_of_policies(configuration.routes);
  for (const Policy& policy : configuration.limits.policies) {
    for (const Override& special : policy.overrides) {
      table.rows.emplace_back(limit_cells(special, policy))
          .push_back(names_text(special.subscriptions, keys_by_policy[policy.name]));
    }
  }
  return table;
}

std::string templates_text(const std::vector<std::string>& templates) {
  return templates.empty() ? "-" : fmt::to_string(fmt::join(templates, " or "));
}

// A route's later limits get a row each, which starts with a plus.
TextTable route_table(const std::vector<Route>& routes) {
  TextTable table{{{"route to"}, {"cost", kRight}, {"subscription"}, {"resource"}, {"methods"}, {"path"}}};
  for (const Route& route : routes) {
    const std::string methods = route.methods.empty() ? "all" : fmt::to_string(fmt::join(route.methods, ","));
    const std::string hosts = route.hosts.empty() ? "" : fmt::format(" on {}", fmt::join(route.hosts, ", "));
    const std::string place = route.path + hosts + (route.region.empty() ? "" : " in the region " + route.region);
    bool is_first = true;
    for (const RouteLimit& limit : route.all_limits()) {
      table.rows.push_back(
          {(is_first ? "" : "+ ") + limit.policy, with_commas(limit.cost),
           templates_text(limit.subscription) + (limit.if_missing == IfMissing::skip ? " or skip" : ""),
           templates_text(limit.resource), is_first ? methods : "", is_first ? place : ""});
      is_first = false;
    }
  }
  return table;
}

std::string headers_text(const Configuration& configuration) {
  const std::string_view name = kHeaderNames[static_cast<size_t>(configuration.headers)];
  if (!configuration.x_ratelimit_headers) return in_quotes(name);
  return configuration.headers == LimitHeaders::none ? R"("x-ratelimit")"
                                                     : fmt::format(R"(["x-ratelimit", "{}"])", name);
}

std::string networks_line(std::string_view key, const IpNetworks& set) {
  if (set.empty()) return {};
  std::vector<std::string> texts;
  for (const IpNetwork& network :
       std::span(set.networks()).first(std::min(set.networks().size(), kMostNetworksShown))) {
    IpText buffer;
    texts.emplace_back(format_ip_network(network, buffer));
  }
  const size_t left_out = set.networks().size() - texts.size();
  return fmt::format("{}: {}{}\n", key, fmt::join(texts, ", "),
                     left_out > 0 ? fmt::format(" and {} more", with_commas(left_out)) : "");
}

// A line for each setting of the proxy routes that is not at its default.
std::string proxy_settings_text(const Configuration& configuration) {
  const ClientRules& clients = configuration.clients;
  std::string text =
      networks_line("trusted_proxies", clients.trusted_proxies) + networks_line("exempt", clients.exempt);
  if (clients.ipv6_prefix_bits != ClientRules{}.ipv6_prefix_bits) {
    text += fmt::format("ipv6_prefix: {}\n", clients.ipv6_prefix_bits);
  }
  if (clients.free_preflight) text += "preflight: free\n";
  std::string body;
  for (const RefusalBody::Piece& piece : configuration.refusal_body.pieces) body += piece.text;
  return body.empty() ? text : fmt::format("{}refusal_body: {}\n", text, printable_message(body));
}

std::string policies_text(const Configuration& configuration) {
  const PolicySet& limits = configuration.limits;
  std::string text = fmt::format(
      "Policies: {}. Routes: {}. A bucket is shown as capacity (+refill per period).\n"
      "region = {}, unmatched = \"{}\", on_full = \"{}\", headers = {}\n{}",
      with_commas(limits.policies.size()), with_commas(configuration.routes.size()), in_quotes(limits.region),
      configuration.unmatched == Unmatched::admit ? "admit" : "deny",
      limits.on_full == OnFull::admit ? "admit" : "deny", headers_text(configuration),
      proxy_settings_text(configuration));
  for (const TextTable& table : {policy_table(limits.policies), plan_table(limits), override_table(configuration),
                                 route_table(configuration.routes)}) {
    if (!table.rows.empty()) text += '\n' + to_text(table);
  }
  return text;
}

struct PoliciesArguments {
  std::string config;
  ServerSettings flags;
  bool rls_merge_domains = false;
};

int print_policies(PoliciesArguments& given) {
  if (given.rls_merge_domains) given.flags.rls_merge_domains = true;
  ConfigFile file = load_config(given.config);
  // The file's other keys may be meant for a server that gets --rls-config as a flag.
  const std::optional<RlsOptions> rls =
      rls_options_of(given.flags, given.flags.rls_config || file.server.rls_config ? file.server : ServerSettings{});
  std::string text = rls && given.config.empty() ? "" : policies_text(file.configuration);
  if (rls) {
    const LoadedRls loaded = load_rls(*rls);
    text += (text.empty() ? "" : "\n") + rls_rules_text(*loaded.configuration);
    file.warnings.insert(file.warnings.end(), loaded.warnings.begin(), loaded.warnings.end());
  }
  write_file("-", text);
  print_config_warnings(file.warnings);
  return kExitSuccess;
}

}  // namespace

Command policies_command() {
  const auto given = std::make_shared<PoliciesArguments>();
  return {"policies",
          "Validate a configuration, and print its policies, plans and routes",
          {{"--config", &given->config, "The file to read; without one, the Azure catalogue", "FILE"},
           {"--rls-config", &given->flags.rls_config, "The YAML files of Envoy's rate-limit service", "DIR"},
           {.name = "--rls-refusals",
            .target = &given->flags.rls_refusals,
            .help = "As the server will have it, for the warnings (default charged)",
            .choices = {"charged", "free"}},
           {"--rls-merge-domains", &given->rls_merge_domains, "Let several YAML files add to one domain"}},
          [given] { return print_policies(*given); }};
}

}  // namespace sluice
