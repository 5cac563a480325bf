#include "engine/pools/failed_probes.h"

#include <algorithm>

#include "engine/pools/zones.h"

namespace sluice::pools {
namespace {

constexpr uint64_t kFailedProbesToDegrade = 3;

}  // namespace

void count_failed_probe(FleetState& state, ScaleSet& set, const std::string& failure) {
  if (!set.has_pool || !set.pool.health.wants_probes()) return;
  if (!set.healthy() && set.activity.failed_action != Action::probe) return;
  ScaleSetActivity& activity = state.edit_activity(set);
  const uint64_t count = ++activity.failed_probes_in_a_row;
  activity.failure = std::to_string(count) + " machines in a row have failed their probes; " + failure;
  if (count >= kFailedProbesToDegrade) activity.failed_action = Action::probe;
  // One outage can kill a whole pool, which is then refilled at once. More failures mean that the refills die too.
  const uint64_t target = std::max<uint64_t>(set.target(), 1);
  const uint64_t first_to_pause = std::max(target + 1, kMaxFailedProbes);
  if (count < first_to_pause) return;
  const uint64_t until_ms = state.now_ms() + backoff_ms((count - first_to_pause) / target + 1);
  state.pause(set, std::max(activity.paused_until_ms, until_ms));
}

void forget_failed_probes(FleetState& state, ScaleSet& set) {
  if (set.activity.failed_probes_in_a_row == 0) return;
  if (!set.healthy()) state.pause(set, 0);
  state.edit_activity(set).clear_failure();
}

}  // namespace sluice::pools
