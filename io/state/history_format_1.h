// The records of a history file in format 1, which kept the versions as a tree:
//
//   each version:     capacity, refill, period_ms, mode, first_code, parent_code, since_ms, dropped_ms
//   each assignment:  level_hash, subscription_hash, version_code
//
// A version's parent is the one that was in force before it, so the path from a root to a scope's version is that
// scope's timeline. The codes mean the same in both formats, and the table file is used as it is.
#pragma once

#include "io/state/history_words.h"

namespace sluice {

inline constexpr size_t kFormat1VersionWords = 8;
inline constexpr size_t kFormat1AssignmentWords = 3;

// Throws DamagedState, or std::invalid_argument as LimitHistory does.
LimitHistory decode_format_1(uint64_t seed, Words version_words, Words assignment_words);

}  // namespace sluice
