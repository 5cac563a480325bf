#include "io/config/config_file.h"

#include <fmt/format.h>
#include <malloc.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <memory>

#include "io/config/rule_sections.h"
#include "io/formats/line_reader.h"
#include "io/formats/text.h"
#include "tables/azure_catalogue.h"
#include "tables/policy_table.h"

namespace sluice {
namespace {

constexpr uint64_t kMaxSetting = 1'000'000'000'000;  // `sluice serve` narrows each further, as it does for its flags

[[noreturn]] void fail_file(const std::string& path, std::string_view cause) {
  throw std::runtime_error(printable(fmt::format("{}: {}", path, cause)));
}

std::string read_whole_file(const std::string& path) {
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
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), port);
  if (lower_case(text) != "off" && (error != std::errc{} || end != text.data() + text.size())) {
    section.fail(key, fmt::format(R"({} must be a number from 0 to 65535, "off" or "unix:PATH")", key));
  }
  return lower_case(text);
}

ServerSettings read_server(const TomlSection& file, const std::string& config_path) {
  const std::optional<TomlSection> server =
      file.section("server", {"bind", "port", "http_port", "resp_port", "admin_bind", "admin_port", "shards", "buckets",
                              "max_connections", "state", "io", "shadow", "time_scale", "simulate_machines", "allow",
                              "allowed_hosts", "operator_token_file", "reader_token_file", "provisioner_token_file"});
  if (!server) return {};
  const auto path = [&](std::string_view key) {
    const std::optional<std::string> text = server->text(key);
    return text ? std::optional(beside(config_path, *text)) : std::nullopt;
  };
  const bool has_io = server->choice("io", {"auto", "uring", "epoll"}).has_value();
  return {.bind = server->text("bind"),
          .admin_bind = server->text("admin_bind"),
          .port = read_port(*server, "port", config_path),
          .http_port = read_port(*server, "http_port", config_path),
          .resp_port = read_port(*server, "resp_port", config_path),
          .admin_port = read_port(*server, "admin_port", config_path),
          .shards = server->whole_number("shards", 1, kMaxSetting),
          .buckets = server->whole_number("buckets", 1, kMaxSetting),
          .max_connections = server->whole_number("max_connections", 1, kMaxSetting),
          .time_scale = server->whole_number("time_scale", 1, kMaxSetting),
          .state = path("state"),
          .io = has_io ? std::optional(lower_case(server->text("io").value())) : std::nullopt,
          .shadow = server->flag("shadow"),
          .simulate_machines = server->flag("simulate_machines"),
          .operator_token_file = path("operator_token_file"),
          .reader_token_file = path("reader_token_file"),
          .provisioner_token_file = path("provisioner_token_file"),
          .allow = server->texts("allow"),
          .allowed_hosts = server->texts("allowed_hosts")};
}

Prices read_prices(const TomlSection& file) {
  const Prices defaults;
  const std::optional<TomlSection> pools = file.section("pools", {"prices"});
  const auto prices = pools ? pools->section("prices", {"compute", "storage", "network"}) : std::nullopt;
  if (!prices) return defaults;
  return {prices->amount("compute").value_or(defaults.compute), prices->amount("storage").value_or(defaults.storage),
          prices->amount("network").value_or(defaults.network)};
}

Configuration read_configuration(const TomlSection& file) {
  Configuration read = file.flag("azure_catalogue").value_or(true) ? default_config().configuration : Configuration{};
  read.limits.region = file.text("region").value_or(read.limits.region);
  if (read.limits.region.empty() || read.limits.region.size() > kMaxNameBytes) {
    file.fail("region", "region must have 1 to 512 bytes");
  }
  // The choices are in their enums' order, and the first is the default.
  read.limits.on_full = static_cast<OnFull>(file.choice("on_full", {"deny", "admit"}).value_or(0));
  read.unmatched = static_cast<Unmatched>(file.choice("unmatched", {"admit", "deny"}).value_or(0));
  read.headers = static_cast<LimitHeaders>(file.choice("headers", {"azure", "ietf", "both"}).value_or(0));
  read_rule_sections(file, read);
  return read;
}

}  // namespace

ConfigFile default_config() { return {{.limits = {.policies = azure_policies()}, .routes = azure_routes()}}; }

ConfigFile parse_config(std::string_view text, const std::string& path) {
  require_plain_text(path, text);
  try {
    const toml::table document = toml::parse(text, std::string_view(path));
    const TomlSection file(document, "the top of the file",
                           {"region", "azure_catalogue", "on_full", "unmatched", "headers", "policy", "route",
                            "override", "server", "pools"});
    ConfigFile read{read_configuration(file), read_server(file, path), read_prices(file)};
    // What is left to find belongs to no one line: limits that together need more than a bucket can encode.
    const PolicyTable trial(read.configuration.limits, LimitBook::with_random_seed(), 0);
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
  return parse_config(read_whole_file(path), path);
}

}  // namespace sluice
