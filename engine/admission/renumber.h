// Work on tables that no shard uses yet, for a start whose limits differ from the saved ones.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tables/buckets/bucket_table.h"
#include "tables/limits/limit_history.h"

namespace sluice {

// For each version in force in `from`, the version of `to` that its entries go to. The common scope's version goes to
// the new common one. Overrides that shared a version go to the largest of their new ones, which forgives nothing.
// It is null where `to` lacks the level.
std::vector<const LimitVersion*> new_versions(const LimitHistory& from, const LimitHistory& to);

// Surveys the tables, whose entries were written under `history`.
void survey_tables(std::span<const BucketTable> tables, const LimitHistory& history, LimitSurvey& survey,
                   uint64_t now_ns);

// Rewrites the entries from the codes of `from` to those of `to`, which has nothing but its seed in common with it.
// That is the last resort when the new limits do not fit in the codes beside the old. What is spent stays spent, up to
// the new capacity, and the buckets of levels that `to` lacks are erased. A kill would leave a table half rewritten, so
// call it on copies.
void renumber(std::span<const BucketTable> tables, const LimitHistory& from, const LimitHistory& to, uint64_t now_ns);

}  // namespace sluice
