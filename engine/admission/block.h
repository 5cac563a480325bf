// A batch is decided a block at a time, in several short loops: hash the names, locate the entries, find the limits,
// decide. Two blocks are under way at once, so that the processor works on one while memory answers for the other.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "engine/admission/shard.h"
#include "tables/buckets/locator.h"

namespace sluice {

inline constexpr size_t kBlockSize = 64;
// A block takes in the whole of its last group, and the last few tasks of a batch. A small block would wait for memory
// as long as a full one.
inline constexpr size_t kMaxBlockSize = kBlockSize + kMaxGroupSize;
static_assert(2 * kMaxBlockSize <= BucketTable::kMaxProbes, "a task has two probes");

constexpr size_t lone_block_size(size_t count_left) { return count_left <= kMaxBlockSize ? count_left : kBlockSize; }

// How many checks or tasks are decided together with the one at `at`, itself included.
template <class Item>
size_t count_with(std::span<const Item> items, size_t at) {
  return std::clamp<size_t>(items[at].group_size, 1, items.size() - at);
}

// The size of the first block. It is over kMaxBlockSize only if the block ends in a group of over kMaxGroupSize.
template <class Item>
size_t first_block_size(std::span<const Item> items) {
  if (items.size() <= kMaxBlockSize) return items.size();
  size_t size = 0;
  // Stepping from group to group would be slower, since each step would wait for the load before it.
  for (size_t at = 0; at < kBlockSize; ++at) {
    if (at == size) size += count_with(items, at);
  }
  return size;
}

// What has been fetched for the tasks of one part of a batch. A part has a size(), and gives each task(), its
// shard() and its table() by the task's place in the part. The three steps are those of Locator.
class Block {
 public:
  template <class Part>
  void start(const Part part) {
    for (size_t at = 0; at < part.size(); ++at) {
      const Task& task = part.task(at);
      Fetched& fetched = fetched_[at];
      fetched.limits = task.policy != nullptr ? &task.policy->common : nullptr;
      if (task.resource_key != 0) [[likely]] {
        Locator::start(part.table(at), task.resource_key, fetched.resource);
      } else {
        fetched.resource.key = 0;
      }
      Locator::start(part.table(at), task.subscription_key, fetched.subscription);
    }
  }

  // All shards have the same policies and tenants, so this and finish() may ask any.
  template <class Part>
  void search_first_lines(const Part part) {
    const Shard& shard = part.shard(0);
    // Not for_each_with_policy(): g++ may drop the call of a lambda that only prefetches.
    for (size_t at = 0, count = shard.policies().has_limits_by_subscription() ? part.size() : 0; at < count; ++at) {
      const Task& task = part.task(at);
      if (task.policy != nullptr) task.policy->limits_by_subscription.prefetch(task.subscription_hash);
    }
    for (size_t at = 0, count = shard.has_tenants() ? part.size() : 0; at < count; ++at) {
      if (part.task(at).policy != nullptr) shard.prefetch_tenant(part.task(at));
    }
    const auto for_each_probe = [&](auto search) {
#pragma GCC unroll 2
      for (Fetched& fetched : std::span(fetched_).first(part.size())) {
        if (fetched.resource.key != 0) [[likely]]
          search(fetched.resource);
        search(fetched.subscription);
      }
    };
    locator_.search_first_lines(for_each_probe, table_of_probe(part));
  }

  template <class Part>
  void finish(const Part part) {
    locator_.search_second_lines(table_of_probe(part));
    const Shard& shard = part.shard(0);
    if (shard.has_tenants()) {
      for_each_with_policy(part, [&](size_t at, const Task& task) {
        const Tenant tenant = shard.tenant_of(task);
        const bool is_limited_as_usual = !tenant.is_blocked() && !tenant.is_exempt();
        fetched_[at].limits =
            is_limited_as_usual ? &task.policy->limits_for(task.subscription_hash, tenant.plan_hash()) : nullptr;
      });
    } else if (shard.policies().has_limits_by_subscription()) {
      for_each_with_policy(part, [&](size_t at, const Task& task) {
        fetched_[at].limits = &task.policy->limits_for(task.subscription_hash);
      });
    }
  }

  const Fetched& operator[](size_t at) const { return fetched_[at]; }

 private:
  template <class Part, class Visit>
  static void for_each_with_policy(const Part& part, Visit visit) {
    for (size_t at = 0; at < part.size(); ++at) {
      if (part.task(at).policy != nullptr) visit(at, part.task(at));
    }
  }

  template <class Part>
  [[nodiscard]] auto table_of_probe(const Part& part) const {
    return [this, &part](const Probe& probe) -> const BucketTable& {
      const auto offset = reinterpret_cast<const char*>(&probe) - reinterpret_cast<const char*>(fetched_.data());
      return part.table(offset / sizeof(Fetched));
    };
  }

  std::array<Fetched, kMaxBlockSize> fetched_;
  Locator locator_;
};

// Calls `decide` with each part of a batch, and its block. `next_part` returns the parts in order, and then an empty
// one. Its argument is 0 and 1 by turns: whatever it keeps under one number must last until that number comes again.
template <class NextPart, class Decide>
void for_each_block(NextPart next_part, Decide decide) {
  std::array<Block, 2> blocks;
  auto part = next_part(0);
  blocks[0].start(part);
  for (size_t turn = 0; part.size() > 0; turn = 1 - turn) {
    const auto next = next_part(1 - turn);
    blocks[turn].search_first_lines(part);
    blocks[1 - turn].start(next);
    blocks[turn].finish(part);
    decide(blocks[turn], part);
    part = next;
  }
}

// Removes the first `count` items, and returns them.
template <class Item>
std::span<Item> take_first(std::span<Item>& items, size_t count) {
  return std::exchange(items, items.subspan(count)).first(count);
}

}  // namespace sluice
