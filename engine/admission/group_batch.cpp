// A batch that has groups, and whose tasks may lie on several shards.
#include <algorithm>
#include <array>

#include "engine/admission/block.h"
#include "engine/admission/group.h"
#include "engine/admission/hit_counter.h"
#include "engine/admission/known_charge.h"

namespace sluice {
namespace {

// A part of a batch, for Block. `shard_at` gives a task's shard by the task's place in the part.
template <class ShardAt>
struct GroupedPart {
  std::span<const Task> tasks;
  std::span<Answer> answers;
  ShardAt shard_at;

  // It leaves out only tasks of a group of over kMaxGroupSize, which does not use the block.
  [[nodiscard]] size_t size() const { return std::min(tasks.size(), kMaxBlockSize); }
  [[nodiscard]] const Task& task(size_t at) const { return tasks[at]; }
  [[nodiscard]] Shard& shard(size_t at) const { return shard_at(at); }
  [[nodiscard]] const BucketTable& table(size_t at) const { return shard_at(at).table(); }
};

struct OnlyShard {
  Shard* shard;
  Shard& operator()(size_t) const { return *shard; }
};

struct ListedShards {
  Shard* const* shards;
  Shard& operator()(size_t at) const { return *shards[at]; }
};

// The commonest group: checks of different names that each take the short path. For any other it charges nothing, and
// returns false.
template <size_t kExtent, class ShardAt>
bool admit_known_group(std::span<const Task, kExtent> tasks, const Fetched* fetched, Answer* answers,
                       ShardAt shard_at) {
  const size_t count = tasks.size();
  std::array<KnownCharge, kMaxGroupSize> charges;
#pragma GCC unroll 3
  for (size_t at = 0; at < count; ++at) {
    if (at > 0 && tasks[at].group_size > 0) return false;
    for (size_t earlier = 0; earlier < at; ++earlier) {
      if (tasks[earlier].subscription_key == tasks[at].subscription_key) return false;
    }
    if (!charges[at].work_out(shard_at(at), tasks[at], fetched[at], answers[at])) return false;
  }
#pragma GCC unroll 3
  for (size_t at = 0; at < count; ++at) charges[at].make(shard_at(at), tasks[at]);
  return true;
}

// Most groups are small. With a size that is known when compiling, their loops unroll and the writes stay in registers.
template <class Admit>
bool with_usual_size(std::span<const Task> tasks, Admit admit) {
  const size_t group_size = tasks.front().group_size;
  if (group_size > std::min(kMaxGroupSize, tasks.size())) return false;
  if (group_size <= 1) return admit(tasks.first<1>());
  if (group_size == 2) return admit(tasks.first<2>());
  return group_size == 3 ? admit(tasks.first<3>()) : admit(tasks);
}

// Decides a lone task or a group in full. `shard` is the first task's.
[[gnu::noinline]] void decide_any(HeldShards shards, Shard& shard, std::span<const Task> tasks,
                                  std::span<Answer> answers, uint64_t now_ns) {
  const size_t group_size = tasks.front().group_size;
  if (group_size == 0) {
    shard.decide(tasks, answers, now_ns);
  } else if (group_size == tasks.size() && are_all_counting(tasks)) {
    count_hits_together(shards, tasks, answers);
  } else if (group_size == tasks.size() && group_size <= kMaxGroupSize) {
    decide_group(shards, tasks, answers);
  } else {
    std::fill(answers.begin(), answers.end(), Answer{.verdict = Verdict::error, .fault = Fault::bad_group});
  }
}

template <class Part>
[[gnu::flatten, gnu::noinline]] void decide_block(HeldShards shards, const Block& block, const Part part,
                                                  uint64_t now_ns) {
  for (size_t begin = 0, count = 0; begin < part.tasks.size(); begin += count) {
    count = count_with(part.tasks, begin);
    const std::span<const Task> tasks = part.tasks.subspan(begin, count);
    const auto shard_at = [begin, in_part = part.shard_at](size_t at) -> Shard& { return in_part(begin + at); };
    const auto admit = [&](auto sized) {
      return admit_known_group(sized, &block[begin], &part.answers[begin], shard_at);
    };
    if (with_usual_size(tasks, admit)) [[likely]]
      continue;
    decide_any(shards, shard_at(0), tasks, part.answers.subspan(begin, count), now_ns);
  }
}

template <class NextPart>
[[gnu::flatten]] void decide_parts(HeldShards shards, uint64_t now_ns, NextPart next_part) {
  for_each_block(next_part, [&](const Block& block, const auto& part) { decide_block(shards, block, part, now_ns); });
}

}  // namespace

void decide_with_groups(HeldShards shards, std::span<const Task> tasks, std::span<Answer> answers, uint64_t now_ns) {
  assert(tasks.size() == answers.size());
  for (Shard* const shard : shards) {
    if (shard != nullptr) shard->advance_clock(now_ns);
  }
  if (shards.size() == 1) {
    return decide_parts(shards, now_ns, [&](size_t) {
      const size_t count = first_block_size(tasks);
      return GroupedPart<OnlyShard>{take_first(tasks, count), take_first(answers, count), {shards.front()}};
    });
  }
  std::array<std::array<Shard*, kMaxBlockSize>, 2> shard_of_task;
  decide_parts(shards, now_ns, [&](size_t turn) {
    const size_t count = first_block_size(tasks);
    const GroupedPart<ListedShards> part{
        take_first(tasks, count), take_first(answers, count), {shard_of_task[turn].data()}};
    for (size_t at = 0; at < part.size(); ++at) shard_of_task[turn][at] = &shard_for(shards, part.task(at));
    return part;
  });
}

void decide_with_groups(Shard& shard, TaskMaker& maker, std::span<const Check> checks, std::span<Answer> answers,
                        uint64_t now_ns) {
  Shard* const only = &shard;
  std::array<std::array<Task, kBlockSize + UINT8_MAX>, 2> tasks;
  decide_parts({&only, 1}, now_ns, [&](size_t turn) {
    const size_t count = first_block_size(checks);
    maker.make(checks, count, tasks[turn].data());
    checks = checks.subspan(count);
    return GroupedPart<OnlyShard>{{tasks[turn].data(), count}, take_first(answers, count), {only}};
  });
}

}  // namespace sluice
