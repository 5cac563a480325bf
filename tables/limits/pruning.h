// Takes out of a limit history what no entry needs any more. limit_history.h explains the terms.
#pragma once

#include <cstddef>
#include <vector>

#include "tables/limits/limit_history.h"

namespace sluice {

// How many changes of one level's limits an entry of a split version is carried through exactly, counting only those
// that can affect it. After that it is taken to belong to the version's main timeline. This is what bounds the history,
// and the time of a check, when buckets outlive any number of reloads.
inline constexpr size_t kMaxRememberedChanges = 256;

// The history's timelines, in the same order, with only the steps that the surveyed entries can still need. The
// timelines of a dropped level that has no entries come back empty.
std::vector<LimitChanges> pruned_timelines(const LimitHistory& history, const LimitSurvey& survey);

}  // namespace sluice
