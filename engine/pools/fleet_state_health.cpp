// What follows from any change to a machine, whichever rule made it: its times, its need of a probe, and its events.
#include <algorithm>

#include "engine/pools/fleet_state.h"
#include "engine/pools/rollouts.h"

namespace sluice::pools {
namespace {

// Takes up to a fifth off the maximum age. Multiples of the golden ratio spread consecutive serials evenly.
uint64_t life_ms(uint64_t max_age_ms, uint64_t serial) {
  const uint64_t share_of_65536 = (serial * 0x9e3779b97f4a7c15) >> 48;
  return max_age_ms - max_age_ms / 5 * share_of_65536 / 65'536;
}

void schedule_pooled(const HealthSpec& spec, Machine& machine, bool awaits_first_probe, uint64_t now_ms) {
  MachineHealth& health = machine.health;
  health.due_ms = 0;
  const auto has_come = [&](uint64_t at_ms) {
    if (at_ms > now_ms && (health.due_ms == 0 || at_ms < health.due_ms)) health.due_ms = at_ms;
    return at_ms <= now_ms;
  };
  // A machine from a ledger that kept no ages counts from when a limit is first set.
  if (spec.max_age_ms != 0 && health.created_ms == 0) health.created_ms = now_ms;
  health.is_aged = spec.max_age_ms != 0 && has_come(health.created_ms + life_ms(spec.max_age_ms, machine.serial));
  if (awaits_first_probe) {
    health.needs_probe = machine.settle_at_ms == 0;
    has_come(now_ms + kProbePatienceMs);  // to see whether probes are still offered
    return;
  }
  // A machine that was not in the pool when it was made, or whose first probe is given up, counts from its create.
  if (health.checked_ms == 0 && machine.model_version != 0)
    health.checked_ms = health.created_ms != 0 ? health.created_ms : now_ms;
  // During the delay after its create, a machine need not answer yet.
  health.needs_probe =
      spec.probe_every_ms != 0 && machine.settle_at_ms == 0 && has_come(health.checked_ms + spec.probe_every_ms);
}

void count_wait(Waits& waits, uint64_t wait_ms) {
  const size_t bucket = std::lower_bound(kWaitBoundsMs.begin(), kWaitBoundsMs.end(), wait_ms) - kWaitBoundsMs.begin();
  waits.counts.resize(std::max(waits.counts.size(), bucket + 1));
  ++waits.counts[bucket];
  waits.total_ms += wait_ms;
}

}  // namespace

void FleetState::record(ScaleSet& set, std::string_view kind, std::string text, bool merges) {
  if (!is_watched_ || !set.has_pool) return;
  edit_activity(set);
  events_.add({.scale_set = set.serial, .kind = std::string(kind), .at_ms = unix_ms(), .text = std::move(text)},
              merges);
}

void FleetState::note_poll(ScaleSet* set, bool offers_probes, uint64_t until_ms) {
  Polls& polls = set == nullptr ? polls_ : set->polls;
  polls.any_ms = std::max(polls.any_ms, until_ms);
  if (offers_probes) polls.probing_ms = std::max(polls.probing_ms, until_ms);
}

Polls FleetState::polls_of(const ScaleSet& set) const {
  return {std::max({watched_since_ms_.value_or(now_ms()), polls_.any_ms, set.polls.any_ms}),
          std::max({watched_since_ms_.value_or(now_ms()), polls_.probing_ms, set.polls.probing_ms})};
}

std::vector<const ScaleSet*> FleetState::deleting_pools() const {
  const auto is_deleting = [](const Zone& zone) { return zone.pool_states[static_cast<size_t>(State::deleting)] != 0; };
  std::vector<const ScaleSet*> sets;
  for (const auto& [serial, set] : scale_sets_) {
    if (set.has_pool || set.pool.id.name.empty()) continue;
    if (set.deleted ? set.retired_count != 0 : std::any_of(set.zones.begin(), set.zones.end(), is_deleting)) {
      sets.push_back(&set);
    }
  }
  std::sort(sets.begin(), sets.end(), [](auto* a, auto* b) { return a->serial < b->serial; });
  return sets;
}

// `machine` is in no index during this call.
void FleetState::follow_change(ScaleSet& set, Machine& machine, const MachineProgress& before) {
  MachineHealth& health = machine.health;
  const bool is_in_use = machine.role == Role::pooled || machine.role == Role::instance;
  // A probe changes nothing, so it can be given up. No other order then has to wait for a provisioner that knows
  // probes.
  const bool drops_probe = machine.open_order == Action::probe && (machine.lease_until_ms == 0 || !is_in_use);
  if (drops_probe) {
    // The probe that replaces it is as late as this one.
    if (health.ordered_ms != 0) health.leased_ms = health.ordered_ms;
    machine.open_order = Action::none;
    machine.lease_until_ms = 0;
  }
  const bool awaits_first_probe = health.checked_ms == 0 && is_proved_by_probe(set, machine) &&
                                  (machine.open_order == Action::probe || are_probes_offered(set));
  const bool has_closed = before.open_order() != Action::none && machine.open_order == Action::none;
  const auto forget_order = [&] {
    health.ordered_ms = health.leased_ms = 0;
    health.holder_name.clear();
    health.holder_serves_all = false;
  };
  if (has_closed && !drops_probe) {
    forget_order();
    if (before.open_order() == Action::create && machine.power != Power::absent) health.created_ms = now_ms();
    // A failure would have taken a pooled machine out of use.
    if (before.open_order() != Action::probe && machine.role == Role::pooled && !awaits_first_probe)
      health.checked_ms = now_ms();
  }

  if (machine.role == Role::pooled && machine.power != Power::absent) {
    schedule_pooled(set.pool.health, machine, awaits_first_probe, now_ms());
  } else if (machine.role == Role::instance) {
    follow_instance(set, machine, before.role() != Role::instance);
  } else {
    health.needs_probe = health.is_aged = false;
    health.due_ms = 0;
  }

  if (machine.open_order != Action::none) return;
  if (machine.role != before.role() || (health.leased_ms != 0 && set.order_of(machine) != Action::probe))
    forget_order();
  if (!health.needs_probe && set.next_action(machine) == Action::none) {
    health.ordered_ms = 0;
  } else if (health.ordered_ms == 0) {
    health.ordered_ms = now_ms();
  }
}

void FleetState::follow_instance(ScaleSet& set, Machine& machine, bool is_new) {
  MachineHealth& health = machine.health;
  Instance& instance = machine.instance;
  if (is_new) {
    health.is_aged = false;
    if (set.pool.health.probe_on_claim && machine.power != Power::absent) health.needs_probe = true;
    if (is_watched_) record_hand_out(set, machine);
    if (instance.asked_ms == 0) instance.asked_ms = now_ms();
  }
  if (!set.pool.health.wants_probes()) health.needs_probe = false;
  if (health.needs_probe && machine.open_order != Action::probe && !are_probes_offered(set)) {
    health.needs_probe = false;
    record(set, "unprobed", set.machine_name(machine.serial) + " was handed out with no probe, since none is offered",
           true);
  }
  if (!health.needs_probe) {
    health.due_ms = 0;
  } else if (is_new || health.due_ms <= now_ms()) {
    health.due_ms = std::max(now_ms(), watched_since_ms()) + kProbePatienceMs;
  }
  if (instance.asked_ms != 0 && !instance.has_run && set.state_of(machine) == State::running) {
    instance.has_run = true;
    count_wait(set.activity.waits, now_ms() - std::min(now_ms(), instance.asked_ms));
  }
}

void FleetState::record_hand_out(ScaleSet& set, const Machine& machine) {
  const std::string name = set.machine_name(machine.instance.name_serial);
  if (machine.power == Power::absent) return record(set, "cold", name + " needed a new machine", true);
  const bool has_moved = machine.instance.asked_ms != 0;
  if (!has_moved) record(set, "warm", name + " got a machine from the pool", true);
  if (set.ready_count() == 0) record(set, "exhausted", name + " took the last ready machine", true);
}

}  // namespace sluice::pools
