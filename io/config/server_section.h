// Private to this folder.
#pragma once

#include <string>

#include "io/config/config_file.h"
#include "io/config/config_warnings.h"
#include "io/config/toml_section.h"

namespace sluice {

// Reads the [server] table. Relative paths in it start from the folder of `config_path`.
ServerSettings read_server(const TomlSection& file, const std::string& config_path, ConfigWarnings& warnings);

}  // namespace sluice
