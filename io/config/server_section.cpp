#include "io/config/server_section.h"

#include <fmt/format.h>

#include "io/base/text.h"
#include "io/config/rls/options.h"
#include "io/config/setting_ranges.h"
#include "io/net/networks.h"
#include "io/net/socket_access.h"
#include "io/protocol/protocols.h"
#include "tables/read_integer.h"

namespace sluice {
namespace {

constexpr uint64_t kMaxSetting = 1'000'000'000'000;  // `sluice serve` narrows each further, as it does for its flags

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

}  // namespace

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

}  // namespace sluice
