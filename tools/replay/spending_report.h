// The part of a summary that --by adds: who spent the tokens, and what they can change.
#pragma once

#include <string>

#include "io/base/json_writer.h"
#include "tools/replay/advice.h"
#include "tools/replay/ranking.h"
#include "tools/report/html_report.h"

namespace sluice {

struct Spending {
  Ranking ranking;
  Advice advice;
  // Advice names a subscription or a region only if the log has several.
  bool names_subscriptions;
  bool names_regions;
};

// The result points into both arguments.
Spending spending_in(const Replay& replay, const Origins& origins, RankedBy by);

std::string spending_text(const Spending& spending);
void add_ranking(const Ranking& ranking, HtmlReport& report);
void add_advice(const Spending& spending, HtmlReport& report);
void write_spending_members(const Spending& spending, JsonWriter& json);

}  // namespace sluice
