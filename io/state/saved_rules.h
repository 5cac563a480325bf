// Makes rules whose limit history the store has saved, so that shards may use them. Each function throws
// std::invalid_argument if the configuration is at fault, and std::runtime_error if the disk is.
#pragma once

#include <cstdint>
#include <memory>

#include "io/state/bucket_store.h"
#include "tables/rules.h"

namespace sluice {

// For a reload. `history` is the one in force, and `take_survey` surveys the store's tables.
std::unique_ptr<const Rules> make_revised_rules(BucketStore& store, const Configuration& configuration,
                                                const LimitHistory& history, uint64_t now_ms,
                                                const TakeSurvey& take_survey, const Warn& warn);

// For a start, before any shard uses the store's tables. Whatever limits were saved, it accepts every configuration
// that an empty store would.
std::unique_ptr<const Rules> make_first_rules(BucketStore& store, uint32_t shard_count,
                                              const Configuration& configuration, const Warn& warn);

}  // namespace sluice
