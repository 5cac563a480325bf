// A batch is decided a block at a time, in several short loops: hash the names, locate the entries, find the limits,
// decide. That lets the fetches from memory overlap, where one long loop would wait for each.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "engine/admission/shard.h"

namespace sluice {

inline constexpr size_t kBlockSize = 64;
// A block takes in the whole of its last group. Stopping short would leave a small block over at the end of a batch,
// which waits for memory as long as a full one.
inline constexpr size_t kMaxBlockSize = kBlockSize + kMaxGroupSize;
static_assert(2 * kMaxBlockSize <= BucketTable::kMaxProbes, "a task has two probes");

// How many checks or tasks are decided together with the one at `at`, itself included.
template <class Item>
size_t count_with(std::span<const Item> items, size_t at) {
  return std::clamp<size_t>(items[at].group_size, 1, items.size() - at);
}

// The size of the first block. It is over kMaxBlockSize only if the block ends in a group of over kMaxGroupSize.
template <class Item>
size_t first_block_size(std::span<const Item> items) {
  size_t size = 0;
  while (size < std::min(kBlockSize, items.size())) size += count_with(items, size);
  return size;
}

// What has been fetched for each task of a block.
struct Block {
  // `task_at` gives a task by its place in the block, and `locate` does BucketTable::locate(). All shards have the same
  // policies and tenants, so `shard` may be any.
  template <class TaskAt, class Locate>
  void fetch(const Shard& shard, size_t count, TaskAt task_at, Locate locate) {
    const bool with_tenants = shard.has_tenants();
    const bool limits_vary = with_tenants || shard.policies().has_limits_by_subscription();
#pragma GCC unroll 4
    for (size_t at = 0; at < count; ++at) {
      const Task& task = task_at(at);
      probes[2 * at].key = task.resource_key;
      probes[2 * at + 1].key = task.subscription_key;
      limits[at] = task.policy != nullptr ? &task.policy->common : nullptr;
    }
    for (size_t at = 0; limits_vary && at < count; ++at) shard.prefetch_limits(task_at(at), with_tenants);
    locate(std::span(probes).first(2 * count));
    for (size_t at = 0; limits_vary && at < count; ++at) {
      const Task& task = task_at(at);
      if (task.policy == nullptr) continue;
      const Tenant tenant = with_tenants ? shard.tenant_of(task) : Tenant{};
      const bool is_limited_as_usual = !tenant.is_blocked() && !tenant.is_exempt();
      limits[at] = is_limited_as_usual ? &task.policy->limits_for(task.subscription_hash, tenant.plan_hash()) : nullptr;
    }
  }

  std::array<Probe, 2 * kMaxBlockSize> probes;  // a task's resource, and then its subscription
  // Null for a task without a policy, and for a tenant that is blocked or exempt.
  std::array<const SubscriptionLimits*, kMaxBlockSize> limits;
};

}  // namespace sluice
