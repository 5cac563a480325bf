#include "engine/pools/mixed_states.h"

namespace sluice::pools {

std::array<uint64_t, 3> state_shares(const PoolSpec& pool, uint64_t target) {
  const auto& [running_percent, deallocated_percent, hibernated_percent] = pool.state_percents;
  const auto rounded_up = [](uint64_t count, uint64_t part, uint64_t whole) {
    return whole == 0 ? 0 : (count * part + whole - 1) / whole;
  };
  const uint64_t running = rounded_up(target, running_percent, 100);
  const uint64_t hibernated =
      rounded_up(target - running, hibernated_percent, hibernated_percent + deallocated_percent);
  return {running, target - running - hibernated, hibernated};
}

StateSurpluses state_surpluses(const ScaleSet& set) {
  StateSurpluses surpluses = {};
  if (!set.pool.is_mixed()) return surpluses;
  const std::array<uint64_t, 3> shares = state_shares(set.pool, set.target());
  for (size_t state = 0; state < shares.size(); ++state) surpluses[state] = -static_cast<int64_t>(shares[state]);
  constexpr Power kStateAt[] = {Power::running, Power::running, Power::hibernated, Power::deallocated};  // by Speed
  for (const Zone& zone : set.zones) {
    for (size_t speed = 0; speed < kSpeeds.size(); ++speed) {
      for (const ByReadiness& kind : zone.kinds[speed])
        surpluses[static_cast<size_t>(kStateAt[speed])] += std::ssize(kind);
    }
  }
  return surpluses;
}

Power state_for_new_machine(const ScaleSet& set) {
  Power slowest = Power::absent;
  if (!set.pool.is_mixed()) return slowest;
  const StateSurpluses surpluses = state_surpluses(set);
  for (const Power state : {Power::running, Power::hibernated, Power::deallocated}) {
    if (surplus_in(surpluses, state) < 0) return state;
    if (set.pool.state_percents[static_cast<size_t>(state)] != 0) slowest = state;
  }
  return slowest;
}

}  // namespace sluice::pools
