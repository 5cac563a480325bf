#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tables/rls/configuration.h"

namespace sluice {

struct ServerSettings;

// Where the rules of Envoy's rate-limit service are, and how to take them.
struct RlsOptions {
  std::string path = {};  // a folder, or one file
  bool merges_domains = false;
  RlsSettings settings = {};
};

// A flag beats the file. Without --rls-config the result is empty. Throws std::invalid_argument, naming the setting at
// fault, which includes any that is given without --rls-config.
std::optional<RlsOptions> rls_options_of(const ServerSettings& flags, const ServerSettings& file);

// Reads "LIMIT,REMAINING,RESET". Throws std::invalid_argument, with a message that starts with `setting`.
RlsHeaderNames parse_rls_header_names(std::string_view text, std::string_view setting);

}  // namespace sluice
