#include "io/config/config_file.h"

#include <fmt/format.h>
#include <malloc.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include "io/base/text.h"
#include "io/config/mismatched_limits.h"
#include "io/config/proxy_settings.h"
#include "io/config/rls/options.h"
#include "io/config/route_sections.h"
#include "io/config/setting_names.h"
#include "io/config/setting_ranges.h"
#include "io/net/networks.h"
#include "io/net/socket_access.h"
#include "io/protocol/protocols.h"
#include "tables/azure/catalogue.h"
#include "tables/limits/policy_table.h"
#include "tables/read_integer.h"

namespace sluice {
namespace {

constexpr uint64_t kMaxSetting = 1'000'000'000'000;  // `sluice serve` narrows each further, as it does for its flags

[[noreturn]] void fail_file(const std::string& path, std::string_view cause) {
  throw std::runtime_error(printable(fmt::format("{}: {}", path, cause)));
}

// A relative path starts from the file's own folder, so that it means the same wherever the server is started.
std::string beside(const std::string& config_path, const std::string& path) {
  return path.empty() || path.starts_with('/') ? path : config_path.substr(0, config_path.rfind('/') + 1) + path;
}

std::optional<std::string> read_port(const TomlSection& section, std::string_view key, const std::string& config_path) {
  constexpr std::string_view kUnix = "unix:";
  const toml::node* node = section.find(key);
  if (node == nullptr) return std::nullopt;
  const std::string text =
      node->is_integer() ? std::to_string(node->as_integer()->get()) : node->value_or(std::string());
  if (text.starts_with(kUnix) && text != kUnix)
    return std::string(kUnix) + beside(config_path, text.substr(kUnix.size()));
  uint16_t port = 0;
  if (lower_case(text) != "off" && !read_integer(text, port)) {
    section.fail(key, fmt::format(R"({} must be a number from 0 to 65535, "off" or "unix:PATH")", key));
  }
  return lower_case(text);
}

auto read_decision_ports(const TomlSection& server, const std::string& config_path) {
  decltype(ServerSettings::ports) ports;
  for (const Protocol& protocol : protocols()) {
    if (auto port = read_port(server, protocol.setting, config_path)) ports.emplace(protocol.setting, std::move(port));
  }
  return ports;
}

std::optional<std::string> read_socket_mode(const TomlSection& server, const std::string& key) {
  // A number is refused, because TOML would read 660 as decimal.
  std::optional<std::string> text = server.text(key);
  try {
    if (text) parse_socket_mode(*text, key);
  } catch (const std::invalid_argument& fault) {
    server.fail(key, fault.what());
  }
  return text;
}

// A list of the three names does as well as one text.
std::optional<std::string> read_rls_header_names(const TomlSection& server) {
  constexpr std::string_view kKey = "rls_header_names";
  if (!server.has(kKey)) return std::nullopt;
  std::string text = fmt::to_string(fmt::join(server.texts(kKey), ","));
  try {
    parse_rls_header_names(text, kKey);
  } catch (const std::invalid_argument& fault) {
    server.fail(kKey, fault.what());
  }
  return text;
}

// These are warnings and not errors, because a flag may replace the value.
void warn_of_refused_settings(const TomlSection& server, ConfigWarnings& warnings) {
  const auto warn = [&](std::string_view key, const std::string& cause) {
    warnings.add(server, key, cause + "; serve will not start with this, unless a flag replaces it");
  };
  for (const auto& [key, most] :
       {std::pair{"shards", kMostShards}, {"max_connections", kMostConnections}, {"time_scale", kMostTimeScale}}) {
    if (server.whole_number(key, 1, kMaxSetting).value_or(1) <= most) continue;
    warn(key, fmt::format("{} takes a number from 1 to {}", key, with_commas(most)));
  }
  try {
    const AllowedNetworks trial(server.texts("allow"));
  } catch (const std::invalid_argument& fault) {
    warn("allow", fault.what());
  }
}

ServerSettings read_server(const TomlSection& file, const std::string& config_path, ConfigWarnings& warnings) {
  Words keys{"bind"};
  for (const Protocol& protocol : protocols()) keys.push_back(protocol.setting);
  keys.insert(keys.end(), {"admin_bind",
                           "admin_port",
                           "shards",
                           "buckets",
                           "max_connections",
                           "state",
                           "io",
                           "shadow",
                           "time_scale",
                           "simulate_machines",
                           "allow",
                           "allowed_hosts",
                           "operator_token_file",
                           "reader_token_file",
                           "provisioner_token_file",
                           "socket_mode",
                           "socket_group",
                           "admin_socket_mode",
                           "admin_socket_group",
                           "azure_shapes"});
  keys.insert(keys.end(),
              {"rls_config", "rls_refusals", "rls_headers", "rls_header_names", "rls_near_limit", "rls_merge_domains"});
  keys.insert(keys.end(), {"live_state", "etcd", "etcd_ca_file", "etcd_cert_file", "etcd_key_file", "cluster",
                           "peer_port", "advertise", "peer_token_file"});
  const std::optional<TomlSection> server = file.section("server", keys);
  if (!server) return {};
  warn_of_refused_settings(*server, warnings);
  const auto path = [&](std::string_view key) {
    const std::optional<std::string> text = server->text(key);
    return text ? std::optional(beside(config_path, *text)) : std::nullopt;
  };
  const auto word = [&](std::string_view key, const Words& choices) {
    const std::optional<size_t> chosen = server->choice(key, choices);
    return chosen ? std::optional<std::string>(choices[*chosen]) : std::nullopt;
  };
  return {.bind = server->text("bind"),
          .admin_bind = server->text("admin_bind"),
          .ports = read_decision_ports(*server, config_path),
          .admin_port = read_port(*server, "admin_port", config_path),
          .shards = server->whole_number("shards", 1, kMaxSetting),
          .buckets = server->whole_number("buckets", 1, kMaxSetting),
          .max_connections = server->whole_number("max_connections", 1, kMaxSetting),
          .time_scale = server->whole_number("time_scale", 1, kMaxSetting),
          .state = path("state"),
          .io = word("io", {"auto", "uring", "epoll"}),
          .shadow = server->flag("shadow"),
          .simulate_machines = server->flag("simulate_machines"),
          .operator_token_file = path("operator_token_file"),
          .reader_token_file = path("reader_token_file"),
          .provisioner_token_file = path("provisioner_token_file"),
          .allow = server->texts("allow"),
          .allowed_hosts = server->texts("allowed_hosts"),
          .socket_mode = read_socket_mode(*server, "socket_mode"),
          .socket_group = server->text("socket_group"),
          .admin_socket_mode = read_socket_mode(*server, "admin_socket_mode"),
          .admin_socket_group = server->text("admin_socket_group"),
          .rls_config = path("rls_config"),
          .rls_refusals = word("rls_refusals", {"charged", "free"}),
          .rls_headers = server->flag("rls_headers"),
          .rls_header_names = read_rls_header_names(*server),
          .rls_near_limit = server->whole_number("rls_near_limit", 0, 100),
          .rls_merge_domains = server->flag("rls_merge_domains"),
          .live_state = path("live_state"),
          .etcd = server->texts("etcd"),
          .etcd_ca_file = path("etcd_ca_file"),
          .etcd_cert_file = path("etcd_cert_file"),
          .etcd_key_file = path("etcd_key_file"),
          .cluster = server->text("cluster"),
          .peer_port = read_port(*server, "peer_port", config_path),
          .advertise = server->text("advertise"),
          .peer_token_file = path("peer_token_file"),
          .azure_shapes = server->flag("azure_shapes")};
}

Prices read_prices(const TomlSection& file) {
  const Prices defaults;
  const std::optional<TomlSection> pools = file.section("pools", {"prices"});
  const auto prices = pools ? pools->section("prices", {"compute", "storage", "network"}) : std::nullopt;
  if (!prices) return defaults;
  return {prices->amount("compute").value_or(defaults.compute), prices->amount("storage").value_or(defaults.storage),
          prices->amount("network").value_or(defaults.network)};
}

Configuration read_configuration(const TomlSection& file, ConfigWarnings& warnings) {
  Configuration read = file.flag("azure_catalogue").value_or(true) ? default_config().configuration : Configuration{};
  read.limits.region = file.text("region").value_or(read.limits.region);
  if (read.limits.region.empty() || read.limits.region.size() > kMaxNameBytes) {
    file.fail("region", "region must have 1 to 512 bytes");
  }
  // The choices are in their enums' order, and the first is the default.
  read.limits.on_full = static_cast<OnFull>(file.choice("on_full", {"deny", "admit"}).value_or(0));
  read.unmatched = static_cast<Unmatched>(file.choice("unmatched", {"admit", "deny"}).value_or(0));
  read.clients = read_client_rules(file, warnings);
  read_answer_settings(file, read, warnings);
  KnownPolicies policies(file, read.limits.policies, warnings);
  read.limits.plans = read_plans(file, policies);
  read_routes(file, policies, read.routes, warnings);
  read_overrides(file, policies, read, warnings);
  warn_of_unpayable_costs(file, policies, read, warnings);
  warn_of_plans_for_fixed_names(file, policies, read, warnings);
  return read;
}

}  // namespace

ConfigFile default_config() { return {{.limits = {.policies = azure_policies()}, .routes = azure_routes()}}; }

std::string read_config_text(const std::string& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) fail_file(path, std::strerror(errno));
  std::string text;
  std::array<char, 1 << 16> block;
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    if (text.append(block.data(), count).size() > kMaxConfigBytes) fail_file(path, "it is larger than 32 MiB");
  }
  if (std::ferror(file.get()) != 0) fail_file(path, std::strerror(errno));
  return text;
}

ConfigFile parse_config(std::string_view text, const std::string& path) {
  require_plain_text(path, text);
  try {
    const toml::table document = toml::parse(text, std::string_view(path));
    Words keys(std::begin(kTopLevelKeys), std::end(kTopLevelKeys));
    keys.insert(keys.end(), {"policy", "plan", "route", "override", "server", "pools", "emulate", "proxy", "caller"});
    const TomlSection file(document, "the top of the file", keys);
    ConfigWarnings warnings;
    ConfigFile read{
        read_configuration(file, warnings), read_server(file, path, warnings), read_prices(file), warnings.lines(path),
        read_emulator_settings(file),       read_pacer_settings(file)};
    // One fault belongs to no single line: all the limits together may need more codes than an entry can hold.
    // Building the policy table once finds it.
    const PolicyTable trial(read.configuration.limits, LimitHistory::with_random_seed(), 0);
    return read;
  } catch (const toml::parse_error& fault) {
    fail_at(fault.source(), fault.description());
  } catch (const std::invalid_argument& fault) {
    fail_file(path, fault.what());
  }
}

ConfigFile load_config(const std::string& path) {
  if (path.empty()) return default_config();
  // toml++ makes many small allocations, which would stay resident, also after a failure.
  const struct TrimOnExit {
    ~TrimOnExit() { malloc_trim(0); }
  } trim;
  return parse_config(read_config_text(path), path);
}

}  // namespace sluice
