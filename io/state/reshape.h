#pragma once

#include <cstdint>

#include "io/state/table_file.h"

namespace sluice {

// Copies the buckets of `from`, which does not change, into the empty `to`, as they stand at `now_ns`. Full buckets,
// which hold only their rhythm, come along where there is room. If the owed ones do not fit it throws
// std::runtime_error, naming a --buckets that is enough.
void reshape(const TableFile& from, const TableFile& to, const LimitBook& book, uint64_t now_ns);

}  // namespace sluice
