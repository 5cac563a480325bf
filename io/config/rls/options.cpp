#include "io/config/rls/options.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "io/base/text.h"
#include "io/config/config_file.h"

namespace sluice {
namespace {

constexpr size_t kMaxHeaderNameBytes = 64;

bool is_header_name(std::string_view name) {
  return !name.empty() && name.size() <= kMaxHeaderNameBytes &&
         lower_case(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string::npos;
}

// The key of a setting that means nothing without the rules, or else an empty text.
std::string dependent_key_in(const ServerSettings& settings) {
  const auto port = settings.ports.find("rls_port");
  if (port != settings.ports.end() && port->second && lower_case(*port->second) != "off") return "rls_port";
  if (settings.rls_refusals) return "rls_refusals";
  if (settings.rls_headers.value_or(false)) return "rls_headers";
  if (settings.rls_header_names) return "rls_header_names";
  if (settings.rls_near_limit) return "rls_near_limit";
  if (settings.rls_merge_domains.value_or(false)) return "rls_merge_domains";
  return {};
}

void refuse_dependent_settings(const ServerSettings& flags, const ServerSettings& file) {
  if (std::string flag = dependent_key_in(flags); !flag.empty()) {
    std::ranges::replace(flag, '_', '-');
    throw std::invalid_argument("--" + flag + " needs --rls-config DIR, the folder of the rate-limit service's YAML");
  }
  if (const std::string key = dependent_key_in(file); !key.empty()) {
    throw std::invalid_argument(key + " under [server] needs rls_config there, or the flag --rls-config, to name the " +
                                "folder of the rate-limit service's YAML");
  }
}

}  // namespace

RlsHeaderNames parse_rls_header_names(std::string_view text, std::string_view setting) {
  std::vector<std::string> names;
  for (size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find(',', start), text.size());
    names.emplace_back(trimmed(text.substr(start, end - start)));
  }
  if (names.size() != 3 || !std::ranges::all_of(names, is_header_name)) {
    throw std::invalid_argument(
        fmt::format("{} takes three header names, as in RateLimit-Limit,RateLimit-Remaining,RateLimit-Reset; each has "
                    "up to {} letters, digits, dots, hyphens and underscores",
                    setting, kMaxHeaderNameBytes));
  }
  if (equal_folded(names[0], names[1]) || equal_folded(names[0], names[2]) || equal_folded(names[1], names[2])) {
    throw std::invalid_argument(fmt::format("{} has a name twice; give three different ones", setting));
  }
  return {names[0], names[1], names[2]};
}

std::optional<RlsOptions> rls_options_of(const ServerSettings& flags, const ServerSettings& file) {
  using Settings = ServerSettings;
  const auto given = [&](auto setting) { return flags.*setting ? flags.*setting : file.*setting; };
  const std::optional<std::string> path = given(&Settings::rls_config);
  if (!path) {
    refuse_dependent_settings(flags, file);
    return std::nullopt;
  }
  if (path->empty()) throw std::invalid_argument("--rls-config is empty; give the folder of the YAML files");

  RlsOptions options{*path, given(&Settings::rls_merge_domains).value_or(false)};
  options.settings.refusals_are_free = given(&Settings::rls_refusals) == "free";
  if (const std::optional<std::string> names = given(&Settings::rls_header_names)) {
    options.settings.headers = parse_rls_header_names(*names, "--rls-header-names");
  } else if (given(&Settings::rls_headers).value_or(false)) {
    options.settings.headers.emplace();
  }
  const uint64_t percent = given(&Settings::rls_near_limit).value_or(options.settings.near_limit_percent);
  if (percent > 100) throw std::invalid_argument("--rls-near-limit takes a percentage from 0 to 100");
  options.settings.near_limit_percent = static_cast<uint8_t>(percent);
  return options;
}

}  // namespace sluice
