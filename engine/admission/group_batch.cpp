// A batch that has groups, and whose tasks may lie on several shards.
#include <algorithm>
#include <array>

#include "engine/admission/block.h"
#include "engine/admission/group.h"
#include "engine/admission/hit_counter.h"
#include "engine/admission/known_charge.h"

namespace sluice {
namespace {

// The commonest group: checks of different names that each take the short path. For any other it charges nothing, and
// returns false.
template <class ShardAt>
bool admit_known_group(const Block& block, const Task* tasks, Answer* answers, size_t begin, size_t end,
                       ShardAt shard_at) {
  std::array<KnownCharge, kMaxGroupSize> charges;
  KnownCharge* charge = charges.data();
  for (size_t at = begin; at < end; ++at, ++charge) {
    if (!charge->work_out(shard_at(at), tasks[at], block.limits[at], &block.probes[2 * at], answers[at])) return false;
  }
  for (const Task* task = tasks + begin + 1; task < tasks + end; ++task) {
    if (task->group_size > 0) return false;
    for (const Task* earlier = tasks + begin; earlier < task; ++earlier) {
      if (earlier->subscription_key == task->subscription_key) return false;
    }
  }
  charge = charges.data();
  for (size_t at = begin; at < end; ++at, ++charge) charge->make(shard_at(at), tasks[at]);
  return true;
}

// `fetched_count` leaves out only tasks of a group of over kMaxGroupSize, which does not use the block.
template <class ShardAt, class Locate>
[[gnu::flatten, gnu::noinline]] void decide_block(HeldShards shards, std::span<const Task> tasks,
                                                  std::span<Answer> answers, size_t fetched_count, uint64_t now_ns,
                                                  ShardAt shard_at, Locate locate) {
  Block block;
  block.fetch(
      shard_at(0), fetched_count, [&](size_t at) -> const Task& { return tasks[at]; }, locate);
  for (size_t begin = 0, count = 0; begin < tasks.size(); begin += count) {
    const size_t group_size = tasks[begin].group_size;
    count = count_with(tasks, begin);
    const bool has_usual_size = group_size <= std::min(kMaxGroupSize, count);
    if (has_usual_size && admit_known_group(block, tasks.data(), answers.data(), begin, begin + count, shard_at))
        [[likely]]
      continue;
    if (group_size == 0) {
      shard_at(begin).decide(tasks.subspan(begin, 1), answers.subspan(begin, 1), now_ns);
    } else if (group_size == count && are_all_counting(tasks.subspan(begin, count))) {
      count_hits_together(shards, tasks.subspan(begin, count), answers.subspan(begin, count));
    } else if (has_usual_size) {
      decide_group(shards, tasks.subspan(begin, count), answers.subspan(begin, count));
    } else {
      std::fill_n(&answers[begin], count, Answer{.verdict = Verdict::error, .fault = Fault::bad_group});
    }
  }
}

}  // namespace

void decide_with_groups(HeldShards shards, std::span<const Task> tasks, std::span<Answer> answers, uint64_t now_ns) {
  assert(tasks.size() == answers.size());
  for (Shard* const shard : shards) {
    if (shard != nullptr) shard->advance_clock(now_ns);
  }
  for (size_t count = 0; !tasks.empty(); tasks = tasks.subspan(count), answers = answers.subspan(count)) {
    count = tasks.size() <= kMaxBlockSize ? tasks.size() : first_block_size(tasks);
    const size_t fetched_count = std::min(count, kMaxBlockSize);
    if (shards.size() == 1) {
      Shard& only = *shards.front();
      decide_block(
          shards, tasks.first(count), answers, fetched_count, now_ns, [&](size_t) -> Shard& { return only; },
          [&](std::span<Probe> probes) { only.table().locate(probes); });
      continue;
    }
    std::array<Shard*, kMaxBlockSize> shard_of_task;
    for (size_t at = 0; at < fetched_count; ++at) shard_of_task[at] = &shard_for(shards, tasks[at]);
    const auto table_at = [&](size_t probe) -> const BucketTable& { return shard_of_task[probe / 2]->table(); };
    decide_block(
        shards, tasks.first(count), answers, fetched_count, now_ns,
        [&](size_t at) -> Shard& { return *shard_of_task[at]; },
        [&](std::span<Probe> probes) { BucketTable::locate_in(probes, table_at); });
  }
}

}  // namespace sluice
