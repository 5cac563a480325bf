#pragma once

#include <string>

#include "tables/rls/configuration.h"

namespace sluice {

// The domains and their rules as `sluice policies` prints them, safe for a terminal.
std::string rls_rules_text(const RlsConfiguration& configuration);

// The words after `sluice check --rls` that reach one of the rules, quoted for a shell. Empty if there is no rule.
std::string rls_sample_words(const RlsConfiguration& configuration);

}  // namespace sluice
