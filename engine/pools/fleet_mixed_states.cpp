// Moves a mixed pool's machines from one state to another, so that each state has its share.
#include "engine/pools/fleet.h"
#include "engine/pools/mixed_states.h"

namespace sluice::pools {
namespace {

// A machine whose start fails is deleted. So while starts may fail, the stopped ones are kept for claims.
bool may_change_states(const ScaleSet& set) {
  const Action failed = set.activity.failed_action;
  const bool only_zone_fails = set.spec.zones.size() < 2 && (failed == Action::create || failed == Action::start);
  return set.pool.is_mixed() && set.activity.paused_until_ms == 0 && !only_zone_fails;
}

enum class End : uint8_t { least_ready, readiest };

// Of the machines that are kept in this state, outside failing zones. Null if there is none.
const Machine* machine_kept_as(const ScaleSet& set, Power state, End end) {
  const ByReadiness::value_type* chosen = nullptr;
  for (const Zone& zone : set.zones) {
    if (set.is_failing(zone)) continue;
    for (const auto& of_speed : zone.kinds) {
      for (const ByReadiness& kind : of_speed) {
        if (kind.empty()) continue;
        const auto& entry = end == End::readiest ? *kind.rbegin() : *kind.begin();
        if (set.wanted_power(*entry.second) != state) continue;
        if (chosen == nullptr || (entry.first > chosen->first) == (end == End::readiest)) chosen = &entry;
      }
    }
  }
  return chosen == nullptr ? nullptr : chosen->second;
}

}  // namespace

// Called before a pool becomes mixed, so that only as many machines change their state as the mix needs.
void Fleet::pin_states(ScaleSet& set) {
  for (const Machine* machine : set.pooled_machines()) {
    state_.edit(set, *machine, [&](Machine& edited) { edited.kept_as = set.pool.power; });
  }
}

// A start is quicker than a create, so a stopped machine takes a running one's place, and the new machine takes its.
void Fleet::start_stopped_machines(ScaleSet& set) {
  while (may_change_states(set)) {
    const StateSurpluses surpluses = state_surpluses(set);
    if (surplus_in(surpluses, Power::running) >= 0) return;
    const Machine* const hibernated = machine_kept_as(set, Power::hibernated, End::readiest);
    const Machine* const deallocated = machine_kept_as(set, Power::deallocated, End::readiest);
    const bool can_spare_deallocated = deallocated != nullptr && surplus_in(surpluses, Power::deallocated) > 0;
    const Machine* const machine = hibernated == nullptr || can_spare_deallocated ? deallocated : hibernated;
    if (machine == nullptr) return;
    state_.edit(set, *machine, [](Machine& edited) { edited.kept_as = Power::running; });
  }
}

void Fleet::restore_mix(ScaleSet& set) {
  for (const Power state : {Power::running, Power::hibernated, Power::deallocated}) {
    while (may_change_states(set) && surplus_in(state_surpluses(set), state) > 0) {
      const Machine* const machine = machine_kept_as(set, state, End::least_ready);
      if (machine == nullptr) break;
      const Power short_state = state_for_new_machine(set);
      state_.edit(set, *machine, [&](Machine& edited) { edited.kept_as = short_state; });
    }
  }
}

}  // namespace sluice::pools
