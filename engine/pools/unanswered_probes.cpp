#include "engine/pools/unanswered_probes.h"

#include <algorithm>

namespace sluice::pools {

bool give_up_on_probe(FleetState& state, ScaleSet& set, const Machine& machine) {
  if (machine.role != Role::instance || set.order_of(machine) != Action::probe) return false;
  const MachineHealth& health = machine.health;
  // A probe that waits its turn in a queue that moves is not neglected.
  const uint64_t moved_ms = set.queues[static_cast<size_t>(OrderQueueKind::instance_probe)].moved_ms;
  const uint64_t since_ms = health.leased_ms != 0 ? health.leased_ms : std::max(health.ordered_ms, moved_ms);
  const uint64_t overdue_ms = set.pool.health.overdue_ms;
  const uint64_t limit_ms = overdue_ms == 0 ? kLongestProbeWaitMs : std::min(overdue_ms, kLongestProbeWaitMs);
  if (state.now_ms() < std::max(since_ms, state.watched_since_ms()) + limit_ms) return false;

  if (set.has_pool && overdue_ms != 0 && (set.healthy() || has_unanswered_probe(set))) {
    ScaleSetActivity& activity = state.edit_activity(set);
    activity.failed_action = Action::probe;
    activity.failed_probes_in_a_row = 0;
    activity.failure = "orders are overdue: the probe of " + set.machine_name(machine.serial) + " had no result for " +
                       std::to_string(limit_ms / 1000) + " s or more, so its instance needed a new machine" +
                       (health.holder_name.empty() ? "" : "; it was last with " + health.holder_name);
  }
  state.edit(set, machine, [](Machine& edited) { edited.instance.failed_probes = kMaxFailedProbes; });
  return true;
}

bool has_unanswered_probe(const ScaleSet& set) {
  return set.activity.failed_action == Action::probe && set.activity.failed_probes_in_a_row == 0;
}

void forget_unanswered_probe(FleetState& state, ScaleSet& set) {
  if (!has_unanswered_probe(set)) return;
  state.edit_activity(set).clear_failure();
}

}  // namespace sluice::pools
