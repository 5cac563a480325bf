#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "sluice/check.h"
#include "tables/buckets/entry.h"
#include "tables/limits/policy_table.h"

namespace sluice {

// A check with its names replaced by their hashes, which is all that a shard needs. It points into the policy table
// that made it, and must not outlive that.
struct Task {
  uint64_t subscription_key;  // or the key of a CL.THROTTLE, or a hold's id; its top bits choose the shard
  uint64_t resource_key;      // 0: none
  uint64_t cost;
  const PolicyEntry* policy;   // null for a CL.THROTTLE, a count, a release, a renewal, and a check with a fault
  uint64_t subscription_hash;  // finds the subscription's override
  Operation operation;
  uint8_t reserve_percent;
  uint8_t group_size;
  Fault fault;
  uint16_t counting_tag;  // a Counting would make every array of tasks initialise itself
  uint8_t counting_traits;
  uint64_t burst;  // this and the interval are the Rate of a CL.THROTTLE or of a count
  uint64_t interval_ns;
};
static_assert(sizeof(Task) == 64);

// Makes the tasks for one batch of checks. Neighbouring checks mostly point at the same policy and region names, and
// those of a group at the same subscription, so it remembers the last ones by their addresses. It must therefore not
// outlive the names that it is shown.
class TaskMaker {
 public:
  explicit TaskMaker(const PolicyTable& policies) : policies_(policies), region_hash_(policies.default_region_hash()) {}

  void make(const Check& check, Task& task) { make({&check, 1}, 1, &task); }

  // Makes the tasks of the first `count` checks, and starts fetching the names of some later ones. Returns whether any
  // of the tasks begins a group.
  bool make(std::span<const Check> checks, size_t count, Task* tasks);
  // The same, but it stops at the first group, and returns how many it has made.
  size_t make_lone(std::span<const Check> checks, size_t count, Task* tasks);

 private:
  struct NamedPolicy {
    const char* name;
    size_t name_bytes;
    const PolicyEntry* policy;  // null if there is none of that name
  };
  struct SubscriptionHash {
    uint64_t folded;
    uint64_t in_policy;  // the same, unless the name has capitals and the policy tells them apart
  };

  void make_groups(std::span<const Check> checks, size_t count, Task* tasks);
  template <bool kInGroups>
  void make_one(const Check& check, NamedPolicy& last, Task& task);
  template <bool kInGroups>
  Fault hash_names(const Check& check, NamedPolicy& last, Task& task);
  // These are out of line, which leaves the registers to the common path.
  [[gnu::noinline]] void look_up(std::string_view policy_name, NamedPolicy& found) const;
  [[gnu::noinline]] void change_region(std::string_view name);
  [[nodiscard, gnu::noinline]] SubscriptionHash hash_any_subscription(std::string_view name, bool ignore_case) const;
  [[gnu::noinline]] Fault hash_nameless(const Check& check, Task& task) const;
  Fault hash_throttle(const Check& check, Task& task) const;

  const PolicyTable& policies_;
  // By a check's place in its group. The next group mostly has the same policies in the same order.
  std::array<NamedPolicy, kMaxGroupSize> policy_at_;
  bool has_seen_group_ = false;
  NamedPolicy lone_policy_ = {};
  std::string_view region_name_;
  uint64_t region_hash_;
  std::string_view subscription_name_;
  uint64_t subscription_hash_ = 0;
};

}  // namespace sluice
