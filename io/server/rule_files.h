#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "io/config/config_file.h"
#include "io/config/rls/folder.h"
#include "io/config/rls/options.h"
#include "tables/limits/limit_history.h"

namespace sluice {

// All that a server's rules are made from, as it was read. A cluster's leader sends this to its followers.
struct RuleFiles {
  std::string config_path;  // empty: there is no file
  std::string config_text = {};
  bool has_shadow_flag = false;
  std::optional<RlsOptions> rls_options = {};
  RlsFolder rls_folder = {};

  // Throws, naming the cause.
  void read_config();
  // The TOML file's part, with --shadow applied. Throws as parse_config() does.
  [[nodiscard]] ConfigFile parse() const;
  // Equal for the same contents and flags, wherever the files lie.
  [[nodiscard]] uint64_t digest() const;
};

// The history comes first, so that a node which cannot use the rest still learns the seed. The last two throw
// std::runtime_error.
std::string publish_rules(const RuleFiles& files, const LimitHistory& history);
LimitHistory history_in(std::string_view published);
RuleFiles files_in(std::string_view published);

}  // namespace sluice
