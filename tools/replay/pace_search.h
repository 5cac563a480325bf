#pragma once

#include "tools/replay/habits.h"

namespace sluice {

// Slows down habits and streams until no bucket is asked for more than it has, or nothing more can be gained.
//
// Where nothing is throttled, every request pays all its buckets, so each bucket can be looked at alone. Wherever one
// would be overdrawn, its refill is shared fairly among those who drained it: whoever asks for less than an equal share
// is left alone, and the others split the rest. That moves requests, so it takes a few rounds.
//
// The paces are then slowed until every bucket that they pay could keep up with them for ever.
void find_paces(const Replay& replay, Habits& habits);

}  // namespace sluice
