// The summary of a replay, in its three forms.
#pragma once

#include <optional>
#include <string>

#include "tools/input/read_options.h"
#include "tools/replay/spending_report.h"
#include "tools/replay/totals.h"
#include "tools/replay/unmatched_paths.h"

namespace sluice {

struct Findings {
  const Replay& replay;  // after Replay::decide
  Totals totals;
  const UnmatchedPaths& unmatched;
  const UnusedRows& unused;
  std::string first_error;                // where and why a request got no verdict; empty if all got one
  std::optional<Spending> spending = {};  // with --by
};

std::string summary_text(const Findings& findings);
std::string summary_json(const Findings& findings);
std::string summary_page(const Findings& findings, const Origins& origins, const std::string& log_name);

// The part of the text that lists the commonest unmatched paths. It is empty if any request was judged.
std::string unmatched_text(const Findings& findings);

// The text and the page both have these.
std::string headline(const Findings& findings);
TextTable limit_table(const Replay& replay, const Totals& totals);
TextTable offender_table(const Replay& replay, const Totals& totals);

}  // namespace sluice
