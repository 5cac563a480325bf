#include "engine/pools/fleet_state.h"

#include <algorithm>
#include <cassert>
#include <stdexcept>
#include <tuple>

#include "engine/pools/demand_forecast.h"
#include "engine/pools/pool_target.h"

namespace sluice::pools {
namespace {

// Adds an entry that must be new, or removes one that must be there.
template <class Index, class Key, class Value>
void set_entry(Index& index, const Key& key, Value* value, bool present) {
  [[maybe_unused]] const bool changed = present ? index.emplace(key, value).second : index.erase(key) == 1;
  assert(changed);
}

void set_timer(FleetState::Timers& timers, uint64_t at_ms, uint64_t serial, bool present) {
  if (at_ms == 0) return;
  [[maybe_unused]] const bool changed =
      present ? timers.emplace(at_ms, serial).second : timers.erase({at_ms, serial}) == 1;
  assert(changed);
}

void count(uint64_t& counter, bool present, uint64_t amount = 1) {
  assert(present || counter >= amount);
  counter = present ? counter + amount : counter - amount;
}

[[noreturn]] void refuse_record(const char* kind, uint64_t serial, const char* fault) {
  throw std::runtime_error(std::string(kind) + ' ' + std::to_string(serial) + ' ' + fault);
}

ScaleSet* entry_or_null(const FleetState::Names& index, const std::string& key) {
  const auto found = index.find(key);
  return found == index.end() ? nullptr : found->second;
}

Zone& zone_named(ScaleSet& set, const std::string& name) {
  for (Zone& zone : set.zones) {
    if (zone.name == name) return zone;
  }
  return set.zones.emplace_back(Zone{.name = name, .offered = false});
}

// Marks the zones that the scale set lists, and drops other zones once they are empty. A scale set that lists no zones
// gets a single zone with an empty name.
void offer_zones(ScaleSet& set) {
  for (Zone& zone : set.zones) zone.offered = false;
  for (const std::string& name : set.spec.zones) zone_named(set, name).offered = true;
  if (set.spec.zones.empty()) zone_named(set, "").offered = true;
  std::erase_if(set.zones, [](const Zone& zone) {
    return !zone.offered && zone.instance_count == 0 && zone.pool_states == decltype(zone.pool_states){};
  });
  std::sort(set.zones.begin(), set.zones.end(), [](const Zone& a, const Zone& b) { return a.name < b.name; });
}

uint64_t first_timer_ms(const Machine& machine) {
  uint64_t first_ms = 0;
  for (const uint64_t at_ms : {machine.lease_until_ms, machine.retry_at_ms, machine.settle_at_ms, machine.forget_at_ms,
                               machine.instance.expires_ms, machine.health.due_ms}) {
    if (at_ms != 0 && (first_ms == 0 || at_ms < first_ms)) first_ms = at_ms;
  }
  return first_ms;
}

}  // namespace

FleetState::FleetState(Records records, const Prices& prices, bool note_changes, bool is_watched, TimeZones zones)
    : counters_(records.counters),
      prices_(prices),
      time_zones_(zones),
      subscriptions_(records.subscriptions.begin(), records.subscriptions.end()),
      events_(std::move(records.events), note_changes),
      is_watched_(is_watched),
      note_changes_(note_changes) {
  for (Definition& definition : records.definitions) load_scale_set(std::move(definition));
  for (const ScaleSetActivity& activity : records.activities) loaded_scale_set(activity.serial).activity = activity;
  for (DemandHistory& history : records.demand_histories) {
    ScaleSet& set = loaded_scale_set(history.serial);
    set.demand_history = std::move(history);
  }
  machines_.reserve(records.machines.size());
  for (Machine& record : records.machines) load_machine(std::move(record));
  require_distinct_names();
  for (auto& [serial, set] : scale_sets_) {
    if (set.activity.paused_until_ms != 0 && !set.has_pool)
      refuse_record("scale set", serial, "is paused but has no pool");
    if (const char* fault = contradiction_in(set.activity, set)) refuse_record("scale set", serial, fault);
    index_pauses(set, true);
    load_target(set);
    offer_zones(set);
  }
}

void FleetState::load_scale_set(Definition definition) {
  const uint64_t serial = definition.serial;
  const auto refuse = [serial](const char* fault) { refuse_record("scale set", serial, fault); };
  if (serial == 0 || scale_sets_.contains(serial)) refuse("has no serial of its own");
  if (const char* fault = contradiction_in(definition)) refuse(fault);
  if (!definition.deleted && scale_set_named(definition.spec.id) != nullptr) refuse("has the name of another");
  if (definition.has_pool && scale_set_with_pool(definition.pool.id) != nullptr) refuse("has the pool of another");
  // A counter that lags behind the records is raised, so that no serial is used twice.
  counters_.last_scale_set = std::max(counters_.last_scale_set, serial);
  ScaleSet& set = scale_sets_[serial];
  static_cast<Definition&>(set) = std::move(definition);
  set.activity.serial = serial;
  index_definition(set, true);
}

void FleetState::load_machine(Machine record) {
  const uint64_t serial = record.serial;
  if (serial > counters_.last_machine) throw std::runtime_error("a machine is newer than the count of machines");
  ScaleSet& set = loaded_scale_set(record.scale_set);
  const Instance& instance = record.instance;
  const auto refuse = [serial](const char* fault) { refuse_record("machine", serial, fault); };
  if (serial == 0 || machines_.contains(serial)) refuse("has no serial of its own");
  if (const char* fault = contradiction_in(record)) refuse(fault);
  if (instance.name_serial > counters_.last_machine) refuse("has a name that is newer than the count of machines");
  if (set.claims.contains(instance.claim_key)) refuse("has the claim's key of another");
  if (record.role == Role::instance) {
    if (set.instances.contains(instance.name_serial)) refuse("has the name of another instance");
    if (set.instances_by_id.contains(instance.id)) refuse("has the id of another instance");
  }
  set.activity.last_instance_id = std::max(set.activity.last_instance_id, instance.id);
  index(set, machines_[serial] = std::move(record), true);
}

void FleetState::load_target(ScaleSet& set) {
  const TargetState& target = set.activity.target;
  for (const char* fault : {contradiction_in(target.demand), contradiction_in(set.demand_history)}) {
    if (fault != nullptr) refuse_record("scale set", set.serial, fault);
  }
  if ((target.review_at_ms != 0) != (set.has_pool && has_moving_target(set.pool))) {
    refuse_record("scale set", set.serial, "has a timer that does not match its pool's settings");
  }
  set_timer(review_timers_, target.review_at_ms, set.serial, true);
}

// This fault would clash in an index only later, when the pooled machine is claimed.
void FleetState::require_distinct_names() const {
  for (const auto& entry : scale_sets_) {
    for (const auto& [name_serial, member] : entry.second.instances) {
      if (const Machine* same_name = machine(name_serial); same_name != nullptr && same_name->role == Role::pooled) {
        refuse_record("machine", member->serial, "has the name of a pooled machine");
      }
    }
  }
}

ScaleSet& FleetState::loaded_scale_set(uint64_t serial) {
  if (!scale_sets_.contains(serial)) refuse_record("scale set", serial, "is missing");
  return scale_set(serial);
}

void FleetState::set_prices(const Prices& prices) {
  if (prices == prices_) return;
  for (auto& entry : scale_sets_) edit_activity(entry.second);
  prices_ = prices;
}

bool FleetState::is_registered(std::string_view subscription) const {
  return subscriptions_.contains(lower_case(subscription));
}

void FleetState::register_subscription(std::string_view subscription) {
  const auto added = subscriptions_.insert(lower_case(subscription));
  if (added.second && note_changes_) new_subscriptions_.push_back(*added.first);
}

ScaleSet* FleetState::scale_set_named(const ResourceId& id) const { return entry_or_null(by_name_, id.key()); }

ScaleSet* FleetState::scale_set_with_pool(const ResourceId& pool_id) const {
  return entry_or_null(by_pool_name_, pool_id.key());
}

const Machine* FleetState::machine(uint64_t serial) const {
  const auto found = machines_.find(serial);
  return found == machines_.end() ? nullptr : &found->second;
}

ScaleSet& FleetState::define(Definition definition) {
  assert(contradiction_in(definition) == nullptr);
  const bool is_new = definition.serial == 0;
  if (is_new) definition.serial = ++counters_.last_scale_set;
  const auto added = scale_sets_.try_emplace(definition.serial);
  assert(added.second == is_new);
  ScaleSet& set = added.first->second;
  if (!added.second) index_definition(set, false);

  // Where a machine is indexed depends on the pool's states, the model and the scale-in rule. If one changes, the
  // machines that it affects are taken out under the old definition and put back under the new one.
  std::vector<const Machine*> moved;
  const auto sorting = [](const Definition& of) {
    return std::tuple(of.pool.power, of.pool.is_mixed(), of.pool.max_unavailable != 0, of.models.version);
  };
  if (sorting(definition) != sorting(set)) moved = set.pooled_machines();
  if (definition.spec.scale_in != set.spec.scale_in) {
    for (const auto& entry : set.instances) moved.push_back(entry.second);
  }
  for (const Machine* machine : moved) index(set, *machine, false);
  static_cast<Definition&>(set) = std::move(definition);
  for (const Machine* machine : moved) index(set, *machine, true);

  offer_zones(set);
  index_definition(set, true);
  for (OrderQueue& queue : set.queues) queue.throttled_until_ms = 0;
  edit_activity(set).serial = set.serial;
  if (note_changes_) changed_definitions_.insert(set.serial);
  return set;
}

void FleetState::forget_if_finished(ScaleSet& set) {
  if (!set.deleted || set.machine_count != 0) return;
  // The rotations point to every queue in which an order waits.
  assert(
      std::all_of(set.queues.begin(), set.queues.end(), [](const OrderQueue& queue) { return queue.waiting.empty(); }));
  assert(set.instances.empty() && set.claims.empty() && set.pooled_count() == 0);
  const uint64_t serial = set.serial;
  index_pauses(set, false);
  index_definition(set, false);
  if (note_changes_) changed_definitions_.insert(serial);
  events_.forget(serial);
  scale_sets_.erase(serial);
}

ScaleSetActivity& FleetState::edit_activity(ScaleSet& set) {
  set.activity.usage = set.usage_at(now_ms(), prices_);
  if (note_changes_) changed_activities_.insert(set.serial);
  return set.activity;
}

void FleetState::pause(ScaleSet& set, uint64_t until_ms) {
  assert(until_ms == 0 || (set.has_pool && until_ms > now_ms()));
  edit_pauses(set, [&](ScaleSetActivity& activity) { activity.paused_until_ms = until_ms; });
}

// A scale set has one timer, for the first of its pauses to end.
void FleetState::index_pauses(const ScaleSet& set, bool present) {
  uint64_t first_ms = set.activity.paused_until_ms;
  const auto consider = [&](uint64_t at_ms) {
    if (at_ms != 0 && (first_ms == 0 || at_ms < first_ms)) first_ms = at_ms;
  };
  consider(set.activity.rollout.retry_at_ms);
  for (const uint64_t at_ms : set.activity.failing_zones.retry_at_ms) consider(at_ms);
  set_timer(pause_timers_, first_ms, set.serial, present);
}

void FleetState::set_review(ScaleSet& set, uint64_t at_ms) {
  set_timer(review_timers_, set.activity.target.review_at_ms, set.serial, false);
  edit_activity(set).target.review_at_ms = at_ms;
  set_timer(review_timers_, at_ms, set.serial, true);
}

DemandHistory& FleetState::edit_demand_history(ScaleSet& set) {
  edit_activity(set);
  if (note_changes_) changed_demand_histories_.insert(set.serial);
  set.demand_history.serial = set.serial;
  return set.demand_history;
}

const Machine& FleetState::add(ScaleSet& set, Machine machine) {
  const uint64_t serial = machine.serial = ++counters_.last_machine;
  machine.scale_set = set.serial;
  machine.model_version = set.version_to_create(machine);
  if (machine.role == Role::pooled && has_moving_target(set.pool)) machine.wanted_since_ms = now_ms();
  if (machine.instance.id != 0 && machine.instance.name_serial == 0) machine.instance.name_serial = serial;
  assert(contradiction_in(machine) == nullptr && machine.instance.id <= set.activity.last_instance_id);
  const auto [place, is_new] = machines_.emplace(serial, std::move(machine));
  assert(is_new);
  Machine& added = place->second;
  note_change(set, added);
  follow_change(set, added, MachineProgress(Machine{}));
  index(set, added, true);
  return added;
}

void FleetState::forget(ScaleSet& set, const Machine& machine) {
  // Forgetting a machine that may still exist would leave it running, with nothing to delete it.
  assert(machine.role == Role::deleted || machine.order_count == 0);
  const uint64_t serial = machine.serial;
  note_change(set, machine);
  index(set, machine, false);
  machines_.erase(serial);
}

MachineProgress FleetState::begin_edit(ScaleSet& set, const Machine& machine) {
  note_change(set, machine);
  index(set, machine, false);
  return MachineProgress(machine);
}

void FleetState::end_edit(ScaleSet& set, const Machine& machine, [[maybe_unused]] const MachineProgress& before) {
  assert(before.has_same_identity(machine));
  assert(before.is_handed_out_at_most_once(machine));
  assert(before.has_orders_in_sequence(machine));
  assert(contradiction_in(machine) == nullptr);
  if (machine.wanted_since_ms != 0) time_refill(set, const_cast<Machine&>(machine));
  index(set, machine, true);
}

void FleetState::time_refill(ScaleSet& set, Machine& machine) {
  if (machine.role == Role::pooled && set.readiness_of(machine) != Readiness::ready) return;
  const uint64_t since_ms = std::min(std::exchange(machine.wanted_since_ms, 0), now_ms());
  if (machine.role != Role::pooled || !has_moving_target(set.pool)) return;
  RefillTimes& times = edit_activity(set).target.refill;
  const uint64_t lead_before_ms = schedule_lead_ms(set.pool, times);
  note_refill(times, now_ms() - since_ms, now_ms());
  if (schedule_lead_ms(set.pool, times) > lead_before_ms) set_review(set, now_ms());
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
    Zone& zone = zone_named(set, machine.zone);
    count(zone.instance_count, present);
    set_entry(set.instances, instance.name_serial, &machine, present);
    set_entry(set.instances_by_id, instance.id, &machine, present);
    if (instance.claimed) {
      count(set.claimed_count, present);
    } else {
      set_entry(zone.unclaimed, set.scale_in_rank(machine), &machine, present);
    }
  } else if (instance.id == 0) {
    Zone& zone = zone_named(set, machine.zone);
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

void FleetState::note_change(ScaleSet& set, const Machine& machine) {
  edit_activity(set);  // adds up the cost so far, before this change alters the hourly rate
  if (note_changes_) changed_machines_.insert(machine.serial);
}

bool FleetState::has_changes() const {
  // Any change other than a new subscription also marks its scale set's activity as changed.
  return !new_subscriptions_.empty() || !changed_activities_.empty();
}

Records FleetState::take_changes() {
  Records changes{.counters = counters_, .subscriptions = std::exchange(new_subscriptions_, {})};
  for (const uint64_t serial : std::exchange(changed_definitions_, {})) {
    if (scale_sets_.contains(serial)) {
      changes.definitions.push_back(scale_set(serial));
    } else {
      changes.forgotten_scale_sets.push_back(serial);
    }
  }
  for (const uint64_t serial : std::exchange(changed_activities_, {})) {
    if (scale_sets_.contains(serial)) changes.activities.push_back(scale_set(serial).activity);
  }
  for (const uint64_t serial : std::exchange(changed_demand_histories_, {})) {
    if (scale_sets_.contains(serial)) changes.demand_histories.push_back(scale_set(serial).demand_history);
  }
  for (const uint64_t serial : std::exchange(changed_machines_, {})) {
    if (const Machine* found = machine(serial)) {
      changes.machines.push_back(*found);
    } else {
      changes.forgotten_machines.push_back(serial);
    }
  }
  events_.take_changes(changes);
  return changes;
}

}  // namespace sluice::pools
