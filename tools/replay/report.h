#pragma once

#include <string>

#include "tools/replay/run.h"

namespace sluice {

// Summarises a replay, after Replay::decide, as text for a terminal.
std::string summary_text(const Replay& replay);

// The part of that summary that lists the commonest unmatched paths. It is empty if any request was judged.
std::string unmatched_text(const Replay& replay);

// The same summary as one HTML page, with plots over time.
std::string summary_html(const Replay& replay, const std::string& log_name);

}  // namespace sluice
