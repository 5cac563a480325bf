// Private to this folder.
#pragma once

#include "io/config/config_warnings.h"
#include "io/config/toml_section.h"
#include "tables/configuration.h"

namespace sluice {

// Applies a file's [policy.NAME], [[override]] and [[route]] tables to `configuration`, which starts out empty or holds
// the Azure catalogue. Throws std::runtime_error, naming the line at fault.
void read_rule_sections(const TomlSection& file, Configuration& configuration, ConfigWarnings& warnings);

}  // namespace sluice
