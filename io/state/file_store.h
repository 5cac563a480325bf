#pragma once

#include "io/state/bucket_store.h"
#include "io/state/table_file.h"

namespace sluice {

inline constexpr const char* kTableFileName = "buckets.table";
inline constexpr const char* kHistoryFileName = "buckets.limits";

// The store behind --state; see docs/state.md.
std::unique_ptr<BucketStore> open_file_store(const StoreOptions& options, TableShape shape);

}  // namespace sluice
