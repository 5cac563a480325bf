// Changes to the records, and noting them for the ledger. The other fleet_state_*.cpp files load the records, index
// them, and work out what follows from a change to a machine.
#include "engine/pools/fleet_state.h"

#include <algorithm>
#include <cassert>
#include <tuple>

#include "engine/pools/fleet_state_indexes.h"
#include "engine/pools/pool_target.h"

namespace sluice::pools {
namespace {

ScaleSet* entry_or_null(const FleetState::Names& index, const std::string& key) {
  const auto found = index.find(key);
  return found == index.end() ? nullptr : found->second;
}

}  // namespace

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
