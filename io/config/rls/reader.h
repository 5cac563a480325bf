// Reads the YAML of envoyproxy/ratelimit. docs/configuration.md says what is accepted, and what is warned of.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/config/rls/folder.h"
#include "io/config/rls/options.h"
#include "tables/rls/configuration.h"

namespace sluice {

struct LoadedRls {
  std::shared_ptr<const RlsConfiguration> configuration;  // never null
  // "FILE:LINE: text" for what has no effect. They hold the user's text, unescaped.
  std::vector<std::string> warnings;
};

// Rules can be made from what these return. Both throw std::runtime_error, with "FILE:LINE: cause" or, for a fault of
// the folder, "PATH: cause". Any thread may call them.
LoadedRls parse_rls_folder(const RlsFolder& folder, const RlsOptions& options);
inline LoadedRls load_rls(const RlsOptions& options) {
  return parse_rls_folder(read_rls_folder(options.path), options);
}

}  // namespace sluice
