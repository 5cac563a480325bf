// Private to this folder. Reads the tables that hold limits: [policy.NAME], [plan.NAME] and [[override]].
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "io/config/config_warnings.h"
#include "io/config/toml_section.h"
#include "tables/configuration.h"

namespace sluice {

// A configuration's policies by name, for the tables that refer to one.
class KnownPolicies {
 public:
  // Applies the file's [policy.NAME] tables to `policies`, which is empty or holds the Azure catalogue's.
  KnownPolicies(const TomlSection& file, std::vector<Policy>& policies, ConfigWarnings& warnings);

  // Null if there is none of that name, in any case.
  [[nodiscard]] Policy* find(std::string_view name);
  // The one that the section's key `policy` names. Fails if there is none.
  [[nodiscard]] Policy& named_in(const TomlSection& section);
  // Where the file defines or changes the policy, which it must do.
  [[nodiscard]] const toml::source_region& place_of(const Policy& policy) const;

 private:
  struct Known {
    size_t index = 0;
    const toml::source_region* place = nullptr;  // null for a policy of the catalogue that the file does not change
  };

  std::vector<Policy>& policies_;
  std::unordered_map<std::string, Known> known_;  // by name in lower case
};

// `range` is the message for a duration outside the bounds.
std::optional<uint32_t> read_duration_ms(const TomlSection& section, std::string_view key, uint32_t least_ms,
                                         uint32_t most_ms, std::string_view range);

std::vector<Plan> read_plans(const TomlSection& file, KnownPolicies& policies);

// Adds each override to its policy. The configuration's routes and client rules must have been read.
void read_overrides(const TomlSection& file, KnownPolicies& policies, const Configuration& configuration,
                    ConfigWarnings& warnings);

}  // namespace sluice
