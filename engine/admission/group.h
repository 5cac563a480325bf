// Checks that are admitted together or not at all, on whatever shards they lie. docs/throttling.md has the rules.
#pragma once

#include <cstdint>
#include <span>

#include "engine/admission/shard.h"

namespace sluice {

inline constexpr size_t kMaxLevelsInGroup = 2 * kMaxGroupSize;

// All of a server's shards, by number. Those on which no task lies may be null; the caller holds the others, and they
// have the same policies.
using HeldShards = std::span<Shard* const>;

inline Shard& shard_for(HeldShards shards, const Task& task) {
  return *shards[shard_of(task.subscription_key, shards.size())];
}

// Decides the tasks in order, each group as one. `answers` is as long as `tasks`.
void decide_with_groups(HeldShards shards, std::span<const Task> tasks, std::span<Answer> answers, uint64_t now_ns);
// The same for checks that all lie on one shard, whose clock has been advanced.
void decide_with_groups(Shard& shard, TaskMaker& maker, std::span<const Check> checks, std::span<Answer> answers,
                        uint64_t now_ns);

// Decides one group at its shards' present time. It handles every kind of policy and of tenant, so a shard also gives
// it the lone checks that are not plain charges or refunds of buckets.
void decide_group(HeldShards shards, std::span<const Task> tasks, std::span<Answer> answers);

}  // namespace sluice
