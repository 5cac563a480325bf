#include "engine/pools/instances.h"

#include <algorithm>
#include <utility>

namespace sluice::pools {

void hand_out(Machine& ready, Instance instance) {
  ready.role = Role::instance;
  ready.instance = std::move(instance);
  ready.retry_at_ms = 0;
  ready.model_version = std::max<uint64_t>(ready.model_version, 1);
}

void count_as_cold(FleetState& state, ScaleSet& set, Instance& instance) {
  if (!std::exchange(instance.warm, false)) return;
  ScaleSetActivity& activity = state.edit_activity(set);
  activity.warm -= std::min<uint64_t>(activity.warm, 1);
  ++activity.cold;
}

}  // namespace sluice::pools
