// The indexes and counts that FleetState derives from its records.
#include "engine/pools/fleet_state_indexes.h"

#include <algorithm>
#include <cassert>
#include <initializer_list>

namespace sluice::pools {
namespace {

// Adds an entry that must be new, or removes one that must be there.
template <class Index, class Key, class Value>
void set_entry(Index& index, const Key& key, Value* value, bool present) {
  [[maybe_unused]] const bool changed = present ? index.emplace(key, value).second : index.erase(key) == 1;
  assert(changed);
}

void count(uint64_t& counter, bool present, uint64_t amount = 1) {
  assert(present || counter >= amount);
  counter = present ? counter + amount : counter - amount;
}

Zone& find_or_add_zone(ScaleSet& set, const std::string& name) {
  for (Zone& zone : set.zones) {
    if (zone.name == name) return zone;
  }
  return set.zones.emplace_back(Zone{.name = name, .offered = false});
}

// The earliest of the timers that are set, or 0 if none is.
uint64_t earliest_ms(std::initializer_list<uint64_t> timers_ms) {
  uint64_t first_ms = 0;
  for (const uint64_t at_ms : timers_ms) {
    if (at_ms != 0 && (first_ms == 0 || at_ms < first_ms)) first_ms = at_ms;
  }
  return first_ms;
}

uint64_t first_timer_ms(const Machine& machine) {
  return earliest_ms({machine.lease_until_ms, machine.retry_at_ms, machine.settle_at_ms, machine.forget_at_ms,
                      machine.instance.expires_ms, machine.health.due_ms});
}

}  // namespace

void set_timer(FleetState::Timers& timers, uint64_t at_ms, uint64_t serial, bool present) {
  if (at_ms == 0) return;
  [[maybe_unused]] const bool changed =
      present ? timers.emplace(at_ms, serial).second : timers.erase({at_ms, serial}) == 1;
  assert(changed);
}

void offer_zones(ScaleSet& set) {
  for (Zone& zone : set.zones) zone.offered = false;
  for (const std::string& name : set.spec.zones) find_or_add_zone(set, name).offered = true;
  if (set.spec.zones.empty()) find_or_add_zone(set, "").offered = true;
  std::erase_if(set.zones, [](const Zone& zone) {
    return !zone.offered && zone.instance_count == 0 && zone.pool_states == decltype(zone.pool_states){};
  });
  std::sort(set.zones.begin(), set.zones.end(), [](const Zone& a, const Zone& b) { return a.name < b.name; });
}

void FleetState::send_to_back(OrderQueueId id) {
  OrderQueue& queue = id.scale_set->queues[static_cast<size_t>(id.kind)];
  Rotation& rotation = rotation_of(id.kind);
  rotation.erase(queue.turn);
  queue.turn = ++last_turn_;
  if (!queue.waiting.empty()) rotation.emplace_hint(rotation.end(), queue.turn, id);
}

void FleetState::index(ScaleSet& set, const Machine& machine, bool present) {
  assert(machine.scale_set == set.serial);
  count(set.machine_count, present);
  count(details_bytes_, present, machine.details.size());
  set_timer(machine_timers_, first_timer_ms(machine), machine.serial, present);
  const Instance& instance = machine.instance;
  if (!instance.claim_key.empty()) set_entry(set.claims, instance.claim_key, &machine, present);
  if (machine.role == Role::deleted) return;

  index_queue(set, machine, present);
  index_health(set, machine, present);
  if (machine.role == Role::retired) count(set.retired_count, present);
  if (machine.role == Role::instance) {
    if (set.state_of(machine) != State::running) count(set.pending_count, present);
    Zone& zone = find_or_add_zone(set, machine.zone);
    count(zone.instance_count, present);
    set_entry(set.instances, instance.name_serial, &machine, present);
    set_entry(set.instances_by_id, instance.id, &machine, present);
    if (instance.claimed) {
      count(set.claimed_count, present);
    } else {
      set_entry(zone.unclaimed, set.scale_in_rank(machine), &machine, present);
    }
  } else if (instance.id == 0) {
    Zone& zone = find_or_add_zone(set, machine.zone);
    count(zone.pool_states[static_cast<size_t>(set.state_of(machine))], present);
    if (machine.power != Power::absent)
      count(machine.power == Power::running ? set.running_count : set.stopped_count, present);
    if (machine.role == Role::pooled) index_pooled(set, zone, machine, present);
  }
}

void FleetState::index_pooled(ScaleSet& set, Zone& zone, const Machine& machine, bool present) {
  const std::pair key(set.readiness_of(machine), ~machine.serial);
  const bool is_old = set.sorts_by_kind() && set.has_old_model(machine);
  if (is_old) count(set.old_count, present);
  if (machine.purpose != Purpose::fill) {
    count(set.extra_count, present);
    if (machine.purpose == Purpose::surge) return set_entry(zone.surge, key, &machine, present);
    return set_entry(set.canaries, machine.serial, &machine, present);
  }
  set_entry(zone.pooled, key, &machine, present);
  if (key.first == Readiness::ready) count(zone.ready_count, present);
  if (!set.sorts_by_kind()) return;
  set_entry(zone.kinds[static_cast<size_t>(set.speed_of(machine))][is_old ? 1 : 0], key, &machine, present);
  if (is_old && key.first == Readiness::ready) count(set.old_ready_count, present);
}

void FleetState::index_queue(ScaleSet& set, const Machine& machine, bool present) {
  const OrderQueueKind kind = set.queue_of(machine);
  if (kind == OrderQueueKind::none) return;
  OrderQueue& queue = set.queues[static_cast<size_t>(kind)];
  set_entry(queue.waiting, machine.serial, &machine, present);
  if (queue.waiting.empty()) queue.stalled_by.reset();
  if (present && queue.waiting.size() == 1) queue.waiting_since_ms = now_ms();
  if (queue.waiting.size() == (present ? 1 : 0)) send_to_back({&set, kind});
}

void FleetState::index_definition(ScaleSet& set, bool present) {
  count(document_bytes_, present, set.spec.document.size() + set.pool.document.size() + set.models.bytes());
  if (!set.deleted) set_entry(by_name_, set.spec.id.key(), &set, present);
  if (set.has_pool) set_entry(by_pool_name_, set.pool.id.key(), &set, present);
}

void FleetState::index_health(ScaleSet& set, const Machine& machine, bool present) const {
  const auto file = [&](std::set<std::pair<uint64_t, uint64_t>>& index, uint64_t at_ms) {
    present ? void(index.emplace(at_ms, machine.serial)) : void(index.erase({at_ms, machine.serial}));
  };
  if (machine.health.is_aged) file(set.aged, machine.health.created_ms);
  // A lapsed probe is not open, but keeps its time.
  if (is_watched_ && (machine.open_order != Action::none || machine.health.leased_ms != 0)) {
    file(set.open_orders, machine.health.leased_ms);
  }
}

// A scale set has one timer, for the first of its pauses to end.
void FleetState::index_pauses(const ScaleSet& set, bool present) {
  uint64_t first_ms = earliest_ms({set.activity.paused_until_ms, set.activity.rollout.retry_at_ms});
  for (const uint64_t at_ms : set.activity.failing_zones.retry_at_ms) first_ms = earliest_ms({first_ms, at_ms});
  set_timer(pause_timers_, first_ms, set.serial, present);
}

}  // namespace sluice::pools
