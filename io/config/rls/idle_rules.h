// Private to this folder.
#pragma once

#include <string>

#include "io/config/rls/warnings.h"
#include "tables/rls/configuration.h"

namespace sluice {

// Warns of what only a whole domain shows to have no effect: a `replaces` that names no rule, and a descriptor that a
// pattern hides. `folder` is what must go before a node's place to make it a path.
void warn_of_idle_rules(const RlsDomain& domain, const std::string& folder, RlsWarnings& warnings);

}  // namespace sluice
