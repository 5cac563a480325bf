#pragma once

#include "io/state/bucket_store.h"
#include "io/state/table_file.h"

namespace sluice {

// The store behind --live-state: a file store in that folder, and a thread that copies it to --state. See
// docs/state.md. It waits for the disk of --state only while it opens, renumbers or is destroyed, and in keep_copy() if
// the live folder has no room.
std::unique_ptr<BucketStore> open_live_store(const StoreOptions& options, TableShape shape);

}  // namespace sluice
