#include "engine/pools/books.h"

#include <algorithm>
#include <stdexcept>

namespace sluice::pools {
namespace {

template <class Index, class Key, class Value>
void set_entry(Index& index, const Key& key, Value* value, bool present) {
  if (present) {
    index.emplace(key, value);
  } else {
    index.erase(key);
  }
}

template <class Index>
ScaleSet* entry_or_null(const Index& index, const std::string& key) {
  const auto found = index.find(key);
  return found == index.end() ? nullptr : found->second;
}

Zone& zone_named(ScaleSet& set, const std::string& name) {
  for (Zone& zone : set.zones) {
    if (zone.name == name) return zone;
  }
  return set.zones.emplace_back(Zone{.name = name, .offered = false});
}

// A scale set that lists no zones has one, without a name.
void offer_zones(ScaleSet& set) {
  for (Zone& zone : set.zones) zone.offered = false;
  for (const std::string& name : set.spec.zones) zone_named(set, name).offered = true;
  if (set.spec.zones.empty()) zone_named(set, "").offered = true;
  std::erase_if(set.zones, [](const Zone& zone) {
    return !zone.offered && zone.instance_count == 0 && zone.pool_states == decltype(zone.pool_states){};
  });
  std::sort(set.zones.begin(), set.zones.end(), [](const Zone& a, const Zone& b) { return a.name < b.name; });
}

uint64_t next_wake_ms(const Machine& machine) {
  uint64_t first_ms = 0;
  for (const uint64_t at_ms : {machine.lease_until_ms, machine.retry_at_ms, machine.settle_at_ms, machine.forget_at_ms,
                               machine.instance.expires_ms}) {
    if (at_ms != 0 && (first_ms == 0 || at_ms < first_ms)) first_ms = at_ms;
  }
  return first_ms;
}

}  // namespace

Books::Books(Records records, const Prices& prices, bool note_changes)
    : counters_(records.counters),
      prices_(prices),
      subscriptions_(records.subscriptions.begin(), records.subscriptions.end()),
      note_changes_(note_changes) {
  const auto owner = [this](uint64_t serial) -> ScaleSet& {
    if (!scale_sets_.contains(serial)) throw std::runtime_error("scale set " + std::to_string(serial) + " is missing");
    return scale_set(serial);
  };
  for (Definition& definition : records.definitions) {
    ScaleSet& set = scale_sets_[definition.serial];
    static_cast<Definition&>(set) = std::move(definition);
    set.tally.serial = set.serial;
    index_names(set, true);
  }
  for (const Tally& tally : records.tallies) {
    owner(tally.serial).tally = tally;
    if (tally.paused_until_ms != 0) pause_timers_.emplace(tally.paused_until_ms, tally.serial);
  }
  machines_.reserve(records.machines.size());
  for (Machine& record : records.machines) {
    if (record.serial > counters_.last_machine)
      throw std::runtime_error("a machine is newer than the count of machines");
    const Machine& machine = machines_[record.serial] = std::move(record);
    index(owner(machine.scale_set), machine, true);
  }
  for (auto& entry : scale_sets_) offer_zones(entry.second);
}

void Books::set_prices(const Prices& prices) {
  if (prices == prices_) return;
  for (auto& entry : scale_sets_) edit_tally(entry.second);
  prices_ = prices;
}

bool Books::is_registered(std::string_view subscription) const { return subscriptions_.contains(folded(subscription)); }

void Books::register_subscription(std::string_view subscription) {
  const auto added = subscriptions_.insert(folded(subscription));
  if (added.second && note_changes_) new_subscriptions_.push_back(*added.first);
}

ScaleSet* Books::scale_set_named(const ResourceId& id) const { return entry_or_null(by_name_, id.key()); }

ScaleSet* Books::scale_set_with_pool(const ResourceId& pool_id) const {
  return entry_or_null(by_pool_name_, pool_id.key());
}

std::vector<const ScaleSet*> Books::pools_by_name() const {
  std::vector<const ScaleSet*> sets;
  sets.reserve(by_pool_name_.size());
  for (const auto& entry : by_pool_name_) sets.push_back(entry.second);
  return sets;
}

const Machine* Books::machine(uint64_t serial) const {
  const auto found = machines_.find(serial);
  return found == machines_.end() ? nullptr : &found->second;
}

ScaleSet& Books::define(Definition definition) {
  if (definition.serial == 0) definition.serial = ++counters_.last_scale_set;
  const auto added = scale_sets_.try_emplace(definition.serial);
  ScaleSet& set = added.first->second;
  if (!added.second) index_names(set, false);

  // Their places in the indexes depend on the definition.
  std::vector<const Machine*> moved;
  if (definition.pool.power != set.pool.power) moved = set.pooled_machines();
  if (definition.spec.scale_in != set.spec.scale_in) {
    for (const auto& entry : set.instances) moved.push_back(entry.second);
  }
  for (const Machine* machine : moved) index(set, *machine, false);
  static_cast<Definition&>(set) = std::move(definition);
  for (const Machine* machine : moved) index(set, *machine, true);

  offer_zones(set);
  index_names(set, true);
  for (Lane& lane : set.lanes) lane.throttled_until_ms = 0;
  edit_tally(set).serial = set.serial;
  if (note_changes_) changed_definitions_.insert(set.serial);
  return set;
}

void Books::forget_if_finished(ScaleSet& set) {
  if (!set.deleted || set.machine_count != 0) return;
  const uint64_t serial = set.serial;
  pause(set, 0);
  if (note_changes_) changed_definitions_.insert(serial);
  scale_sets_.erase(serial);
}

Tally& Books::edit_tally(ScaleSet& set) {
  set.tally.usage = set.usage_at(now_ms(), prices_);
  if (note_changes_) changed_tallies_.insert(set.serial);
  return set.tally;
}

void Books::pause(ScaleSet& set, uint64_t until_ms) {
  pause_timers_.erase({set.tally.paused_until_ms, set.serial});
  edit_tally(set).paused_until_ms = until_ms;
  if (until_ms != 0) pause_timers_.emplace(until_ms, set.serial);
}

const Machine& Books::add(ScaleSet& set, Machine machine) {
  const uint64_t serial = machine.serial = ++counters_.last_machine;
  machine.scale_set = set.serial;
  if (machine.instance.id != 0 && machine.instance.name_serial == 0) machine.instance.name_serial = serial;
  const Machine& added = machines_.emplace(serial, std::move(machine)).first->second;
  note_change(set, added);
  index(set, added, true);
  return added;
}

void Books::forget(ScaleSet& set, const Machine& machine) {
  const uint64_t serial = machine.serial;
  note_change(set, machine);
  index(set, machine, false);
  machines_.erase(serial);
}

void Books::send_to_back(LaneId id) {
  Lane& lane = id.scale_set->lanes[static_cast<size_t>(id.kind)];
  Rotation& rotation = rotation_of(id.kind);
  rotation.erase(lane.turn);
  lane.turn = ++last_turn_;
  if (!lane.waiting.empty()) rotation.emplace_hint(rotation.end(), lane.turn, id);
}

void Books::index(ScaleSet& set, const Machine& machine, bool present) {
  const uint64_t step = present ? 1 : ~uint64_t{0};
  set.machine_count += step;
  if (const uint64_t wake_ms = next_wake_ms(machine); wake_ms != 0 && present) {
    machine_timers_.emplace(wake_ms, machine.serial);
  } else if (wake_ms != 0) {
    machine_timers_.erase({wake_ms, machine.serial});
  }
  const Instance& instance = machine.instance;
  if (!instance.claim_key.empty()) set_entry(set.claims, instance.claim_key, &machine, present);
  if (machine.role == Role::deleted) return;

  index_lane(set, machine, present);
  if (machine.role == Role::instance) {
    Zone& zone = zone_named(set, machine.zone);
    zone.instance_count += step;
    set_entry(set.instances, instance.name_serial, &machine, present);
    if (instance.claimed) {
      set.claimed_count += step;
    } else {
      set_entry(zone.unclaimed, set.scale_in_rank(machine), &machine, present);
    }
  } else if (instance.id == 0) {
    Zone& zone = zone_named(set, machine.zone);
    zone.pool_states[static_cast<size_t>(set.state_of(machine))] += step;
    if (machine.power != Power::absent)
      (machine.power == Power::running ? set.running_count : set.stopped_count) += step;
    if (machine.role != Role::pooled) return;
    const Readiness readiness = set.readiness_of(machine);
    set_entry(zone.pooled, std::pair(readiness, ~machine.serial), &machine, present);
    if (readiness == Readiness::ready) zone.ready_count += step;
  }
}

void Books::index_lane(ScaleSet& set, const Machine& machine, bool present) {
  const LaneKind kind = set.lane_of(machine);
  if (kind == LaneKind::none) return;
  Lane& lane = set.lanes[static_cast<size_t>(kind)];
  set_entry(lane.waiting, machine.serial, &machine, present);
  if (lane.waiting.size() == (present ? 1 : 0)) send_to_back({&set, kind});
}

void Books::index_names(ScaleSet& set, bool present) {
  if (!set.deleted) set_entry(by_name_, set.spec.id.key(), &set, present);
  if (set.has_pool) set_entry(by_pool_name_, set.pool.id.key(), &set, present);
}

void Books::note_change(ScaleSet& set, const Machine& machine) {
  edit_tally(set);  // the cost so far, before its rate changes
  if (note_changes_) changed_machines_.insert(machine.serial);
}

bool Books::has_changes() const {
  // Every other change touches a tally.
  return !new_subscriptions_.empty() || !changed_tallies_.empty();
}

Records Books::take_changes() {
  Records changes{.counters = counters_, .subscriptions = std::exchange(new_subscriptions_, {})};
  for (const uint64_t serial : std::exchange(changed_definitions_, {})) {
    if (scale_sets_.contains(serial)) {
      changes.definitions.push_back(scale_set(serial));
    } else {
      changes.forgotten_scale_sets.push_back(serial);
    }
  }
  for (const uint64_t serial : std::exchange(changed_tallies_, {})) {
    if (scale_sets_.contains(serial)) changes.tallies.push_back(scale_set(serial).tally);
  }
  for (const uint64_t serial : std::exchange(changed_machines_, {})) {
    if (const Machine* found = machine(serial)) {
      changes.machines.push_back(*found);
    } else {
      changes.forgotten_machines.push_back(serial);
    }
  }
  return changes;
}

}  // namespace sluice::pools
