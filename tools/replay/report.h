#pragma once

#include <string>

#include "tools/replay_run.h"

namespace sluice {

// What a decided replay came to, for a terminal.
std::string summary_text(const Replay& replay);

// The same with plots over time, as one page.
std::string summary_html(const Replay& replay, const std::string& log_name);

}  // namespace sluice
