// Builds a FleetState from saved records, and refuses those that contradict each other.
#include <algorithm>
#include <stdexcept>

#include "engine/pools/demand_forecast.h"
#include "engine/pools/fleet_state.h"
#include "engine/pools/fleet_state_indexes.h"
#include "engine/pools/pool_target.h"

namespace sluice::pools {
namespace {

[[noreturn]] void refuse_record(const char* kind, uint64_t serial, const char* fault) {
  throw std::runtime_error(std::string(kind) + ' ' + std::to_string(serial) + ' ' + fault);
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

}  // namespace sluice::pools
