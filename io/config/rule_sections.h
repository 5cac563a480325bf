// Private to this folder.
#pragma once

#include "io/config/toml_section.h"
#include "tables/configuration.h"

namespace sluice {

// Applies a file's [policy.NAME], [[override]] and [[route]] tables to a configuration that is empty or the catalogue.
void read_rule_sections(const TomlSection& file, Configuration& configuration);

}  // namespace sluice
