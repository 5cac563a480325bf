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
#include "io/config/route_sections.h"
#include "io/config/server_section.h"
#include "io/config/setting_names.h"
#include "tables/azure/catalogue.h"
#include "tables/limits/policy_table.h"

namespace sluice {
namespace {

[[noreturn]] void fail_file(const std::string& path, std::string_view cause) {
  throw std::runtime_error(printable(fmt::format("{}: {}", path, cause)));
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
