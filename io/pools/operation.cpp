#include "io/pools/operation.h"

#include <algorithm>

#include "io/pools/names.h"
#include "tables/hash.h"
#include "tables/read_integer.h"

namespace sluice::pools {
namespace {

// The high half of an id is 24 bits of checksum and the scale set. The low half is the goal and the subject.
constexpr int kScaleSetBits = 40;
constexpr int kSubjectBits = 56;

constexpr uint64_t lowest(int bit_count, uint64_t bits) { return bits & ((uint64_t{1} << bit_count) - 1); }

bool run_up_to(const ScaleSet& set, uint64_t last_id) {
  if (set.pending_count == 0) return true;
  const auto is_pending = [&](const auto& entry) { return set.state_of(*entry.second) != State::running; };
  const uint64_t later_count =
      std::count_if(set.instances_by_id.upper_bound(last_id), set.instances_by_id.end(), is_pending);
  return later_count == set.pending_count;
}

bool is_deleting_pooled(const Zone& zone) { return zone.pool_states[static_cast<size_t>(State::deleting)] != 0; }

bool has_reached_goal(const Operation& operation, const ScaleSet& set, const FleetState& state) {
  switch (operation.goal) {
    case Operation::Goal::instances_run:
      return run_up_to(set, operation.subject);
    case Operation::Goal::machine_gone: {
      const Machine* const machine = state.machine(operation.subject);
      return machine == nullptr || machine->role == Role::deleted;
    }
    case Operation::Goal::pool_gone:
      return set.has_pool || std::none_of(set.zones.begin(), set.zones.end(), is_deleting_pooled);
    case Operation::Goal::scale_set_gone:
      return set.retired_count == 0;
    default:
      return true;
  }
}

}  // namespace

Progress progress_of(const Operation& operation, const FleetState& state) {
  const auto found = state.scale_sets().find(operation.scale_set);
  const bool is_forgotten = found == state.scale_sets().end();
  if (operation.goal == Operation::Goal::instances_run && (is_forgotten || found->second.deleted)) {
    return Progress::canceled;
  }
  return is_forgotten || has_reached_goal(operation, found->second, state) ? Progress::succeeded
                                                                           : Progress::in_progress;
}

std::string operation_id_text(const Operation& operation, std::string_view subscription) {
  const uint64_t low = static_cast<uint64_t>(operation.goal) << kSubjectBits | operation.subject;
  const uint64_t checksum = hash_bytes(lower_case(subscription) + guid_text(operation.scale_set, low), 0);
  return guid_text(checksum << kScaleSetBits | operation.scale_set, low);
}

std::optional<Operation> operation_in(std::string_view id, std::string_view subscription) {
  std::string digits(id);
  std::erase(digits, '-');
  uint64_t high = 0;
  uint64_t low = 0;
  if (digits.size() != 32 || !read_integer(digits.substr(0, 16), high, 16) ||
      !read_integer(digits.substr(16), low, 16)) {
    return std::nullopt;
  }
  const Operation operation{static_cast<Operation::Goal>(low >> kSubjectBits), lowest(kScaleSetBits, high),
                            lowest(kSubjectBits, low)};
  return equal_folded(operation_id_text(operation, subscription), id) ? std::optional(operation) : std::nullopt;
}

}  // namespace sluice::pools
