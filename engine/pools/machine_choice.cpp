#include "engine/pools/machine_choice.h"

#include <algorithm>
#include <tuple>

#include "engine/pools/mixed_states.h"
#include "engine/pools/rollouts.h"

namespace sluice::pools {
namespace {

const Machine* quickest_in(const ScaleSet& set, const Zone& zone, bool old_first) {
  if (!set.sorts_by_kind() || zone.ready_count == 0) return oldest_ready_in(zone.pooled);
  for (const Speed speed : kSpeeds) {
    for (const bool is_old : {old_first, !old_first}) {
      if (const Machine* machine = oldest_ready_in(zone.of_kind(speed, is_old))) return machine;
    }
  }
  return nullptr;
}

template <class Rank>
const Zone& first_zone_by(const ScaleSet& set, const Rank& rank) {
  return *std::min_element(set.zones.begin(), set.zones.end(),
                           [&](const Zone& a, const Zone& b) { return rank(a) < rank(b); });
}

}  // namespace

const Machine* oldest_ready_in(const ByReadiness& machines) {
  return !machines.empty() && machines.rbegin()->first.first == Readiness::ready ? machines.rbegin()->second : nullptr;
}

const Zone& zone_for_scale_out(const ScaleSet& set, bool shuns_failing) {
  // The zone with the fewest instances. A tie goes to a zone with a ready machine, and then to the one with the most
  // pooled machines, since that zone would be trimmed next. In these ranks, ~ makes the larger number sort first.
  const auto by_balance = [](const Zone& zone) {
    return std::tuple(!zone.offered, zone.instance_count, zone.ready_count == 0, ~zone.pooled.size());
  };
  if (!set.may_be_uneven()) return first_zone_by(set, by_balance);
  // The emptiest zone may well be the one without machines, so the wait comes before the balance.
  const bool old_first = hands_out_old_first(set);
  return first_zone_by(set, [&](const Zone& zone) {
    const Machine* const machine = quickest_in(set, zone, old_first);
    const bool is_failing = set.is_failing(zone);
    return std::tuple(!zone.offered, shuns_failing && is_failing, machine == nullptr,
                      machine == nullptr ? Speed::running : set.speed_of(*machine), is_failing,
                      machine != nullptr && set.has_old_model(*machine) != old_first, by_balance(zone));
  });
}

const Machine* machine_to_hand_out(const ScaleSet& set, const Zone& zone) {
  return quickest_in(set, zone, hands_out_old_first(set));
}

const Machine& machine_to_trim(const ScaleSet& set, const Zone& zone) {
  const auto& least_ready = *zone.pooled.begin();
  if (least_ready.first.first != Readiness::ready || !set.sorts_by_kind()) return *least_ready.second;
  const bool keeps_old = set.activity.rollout.state == RolloutState::stuck;
  const StateSurpluses surpluses = state_surpluses(set);
  const auto rank = [&](const Machine& machine) {
    return std::tuple(set.has_old_model(machine) == keeps_old, -surplus_in(surpluses, set.wanted_power(machine)));
  };
  const Machine* chosen = least_ready.second;
  for (const auto& of_speed : zone.kinds) {
    for (const ByReadiness& kind : of_speed) {
      if (!kind.empty() && rank(*kind.begin()->second) < rank(*chosen)) chosen = kind.begin()->second;
    }
  }
  return *chosen;
}

}  // namespace sluice::pools
