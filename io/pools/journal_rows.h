// A fleet's records as the rows of a cluster's journal; docs/journal.md describes them.
#pragma once

#include "engine/pools/records.h"
#include "io/journal/options.h"

namespace sluice::pools {

// The rows that a whole fleet has, or that its changes alter.
[[nodiscard]] journal::Changes rows_of(const Records& records);
// Adds a row to the records. One with no value is listed as forgotten. Throws journal::Unreadable.
void add_row(Records& records, std::string_view key, std::string_view value);
[[nodiscard]] Records records_in(const journal::Rows& rows);

[[nodiscard]] journal::Subject journal_subject();

}  // namespace sluice::pools
