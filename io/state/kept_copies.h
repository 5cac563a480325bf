// The copies of BucketStore::keep_copy(), which under --live-state wait in memory for the disk.
#pragma once

#include "io/state/state_folder.h"

namespace sluice {

// 0 if the folder has none.
int highest_kept_copy_number(const StateFolder& folder);

// Moves every copy that is whole, overwriting nothing. Throws std::runtime_error.
void move_kept_copies(const StateFolder& live, const StateFolder& state);

}  // namespace sluice
