#pragma once

#include <string>

#include "tools/replay/run.h"
#include "tools/replay/spending_report.h"

namespace sluice {

// Summarises a replay, after Replay::decide, as text for a terminal. `spending` may be null.
std::string summary_text(const Replay& replay, const Spending* spending);

// The part of that summary that lists the commonest unmatched paths. It is empty if any request was judged.
std::string unmatched_text(const Replay& replay);

// The same summary as one HTML page, with plots over time.
std::string summary_html(const Replay& replay, const Spending* spending, const std::string& log_name);

// The same as one JSON object.
std::string summary_json(const Replay& replay, const Spending* spending);

}  // namespace sluice
