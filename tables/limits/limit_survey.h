// A survey is a refill pass that also notes which limit versions the entries use. It tells a reload what the limit
// history can do without. limit_history.h explains the terms.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace sluice {

// What a survey found under one version.
struct VersionUse {
  bool has_entries = false;
  // Whether one of them may be from before the last reload. Only such an entry can belong to a scope that has moved on
  // to another version. The two numbers cover only those entries.
  bool has_earlier_entries = false;
  uint64_t most_spent = 0;
  uint64_t oldest_anchor_ms = UINT64_MAX;
};

struct LimitSurvey {
  // The last resort when the codes run out. A settling survey also moves each entry of a split version along that
  // version's main timeline, which may not be its own, and erases the entries of the levels that have been dropped.
  bool settles = false;
  uint64_t began_ms = 0;
  uint64_t ended_ms = 0;
  std::vector<VersionUse> versions;  // as in LimitHistory::versions()
  std::vector<bool> dropped_levels;  // as in LimitHistory::levels()
};

// Runs the survey on every shard, with Shard::continue_survey, while the history that is being revised is in force.
using TakeSurvey = std::function<void(LimitSurvey&)>;

}  // namespace sluice
