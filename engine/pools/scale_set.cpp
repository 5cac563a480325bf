#include "engine/pools/scale_set.h"

#include <algorithm>

#include "engine/pools/pool_target.h"

namespace sluice::pools {

uint64_t target_of(const PoolSpec& pool, uint64_t instance_count) {
  return std::max(pool.min_ready, pool.max_ready - std::min(pool.max_ready, instance_count));
}

uint64_t ScaleSet::target() const { return target_beside(instances.size()); }

uint64_t ScaleSet::target_beside(uint64_t instance_count) const {
  const uint64_t wanted = has_pool ? present_target_of(pool, activity.target, instance_count) : 0;
  // A pool of one can replace an old machine without a gap only by holding two for a while.
  return wanted == 1 && !aged.empty() ? 2 : wanted;
}

uint64_t ScaleSet::ready_count() const {
  uint64_t count = 0;
  for (const Zone& zone : zones) count += zone.ready_count;
  return count;
}

uint64_t ScaleSet::pooled_count() const {
  uint64_t count = 0;
  for (const Zone& zone : zones) count += zone.pooled.size();
  return count;
}

double ScaleSet::cost_per_hour(const Prices& prices) const {
  return static_cast<double>(running_count) * prices.compute +
         static_cast<double>(running_count + stopped_count) * (prices.storage + prices.network);
}

Usage ScaleSet::usage_at(uint64_t now_ms, const Prices& prices) const {
  const Usage& usage = activity.usage;
  if (now_ms <= usage.until_ms) return usage;
  const double hours = static_cast<double>(now_ms - usage.until_ms) / kHourMs;
  return {.until_ms = now_ms,
          .machine_hours = usage.machine_hours + hours * static_cast<double>(running_count + stopped_count),
          .cost = usage.cost + hours * cost_per_hour(prices)};
}

std::vector<const Machine*> ScaleSet::pooled_machines() const {
  std::vector<const Machine*> machines;
  for (const Zone& zone : zones) {
    for (const auto& entry : zone.pooled) machines.push_back(entry.second);
    for (const auto& entry : zone.surge) machines.push_back(entry.second);
  }
  for (const auto& entry : canaries) machines.push_back(entry.second);
  std::sort(machines.begin(), machines.end(), [](auto* a, auto* b) { return a->serial < b->serial; });
  return machines;
}

std::string ScaleSet::machine_name(uint64_t machine_serial) const {
  return spec.id.name + '-' + std::to_string(machine_serial);
}

uint64_t ScaleSet::version_to_create(const Machine& machine) const {
  const bool falls_back = activity.rollout.state == RolloutState::stuck && machine.purpose != Purpose::canary;
  return falls_back ? models.previous_version : models.version;
}

Power ScaleSet::wanted_power(const Machine& machine) const {
  if (machine.role == Role::instance) return Power::running;
  return machine.kept_as != Power::absent && pool.is_mixed() ? machine.kept_as : pool.power;
}

Speed ScaleSet::speed_of(const Machine& machine) const {
  const Power wanted = wanted_power(machine);
  if (wanted != Power::running) return wanted == Power::hibernated ? Speed::hibernated : Speed::deallocated;
  return machine.power == Power::running ? Speed::running : Speed::starting;
}

Action ScaleSet::next_action(const Machine& machine) const {
  if (machine.open_order != Action::none && machine.open_order != Action::probe) return machine.open_order;
  if (machine.role == Role::deleted) return Action::none;
  if (machine.role == Role::retired) return Action::remove;
  if (machine.power == Power::absent) return Action::create;
  // A start succeeds from every state, so it is the one order after which the state is certain.
  if (machine.power_in_doubt) return Action::start;
  const Power wanted = wanted_power(machine);
  if (machine.power == wanted || machine.settle_at_ms != 0) return Action::none;
  if (machine.power != Power::running) return Action::start;
  return wanted == Power::deallocated ? Action::deallocate : Action::hibernate;
}

Action ScaleSet::order_of(const Machine& machine) const {
  if (machine.open_order != Action::none) return machine.open_order;
  const Action action = next_action(machine);
  if (!machine.health.needs_probe || machine.power_in_doubt) return action;
  // An instance is probed before it is started, while it can still move to another ready machine.
  return machine.role == Role::instance || action == Action::none ? Action::probe : action;
}

State ScaleSet::state_of(const Machine& machine) const {
  if (machine.role == Role::retired || machine.role == Role::deleted) return State::deleting;
  if (machine.role == Role::instance && order_of(machine) == Action::probe) return State::starting;
  constexpr State kStateDuring[] = {State::creating, State::starting, State::deallocating, State::hibernating,
                                    State::deleting};
  const Action action = next_action(machine);
  return action == Action::none ? static_cast<State>(machine.power) : kStateDuring[static_cast<size_t>(action)];
}

Readiness ScaleSet::readiness_of(const Machine& machine) const {
  if (machine.order_count == 0) return Readiness::not_ordered;
  if (machine.power == Power::absent) return Readiness::creating;
  // A rollout's machine that waits for its first probe. Any other with a recorded model has been vouched for.
  if (machine.health.needs_probe && machine.health.checked_ms == 0 && machine.model_version != 0)
    return Readiness::created;
  const Action action = next_action(machine);
  if (action == Action::none) return machine.settle_at_ms == 0 ? Readiness::ready : Readiness::created;
  // A stopped machine that is started to take a running one's place is no slower for that, so it stays ready.
  if (action == Action::start && pool.is_mixed() && speed_of(machine) == Speed::starting) return Readiness::ready;
  return action == Action::start ? Readiness::created : Readiness::stopping;
}

OrderQueueKind ScaleSet::queue_of(const Machine& machine) const {
  const Action action = order_of(machine);
  if (action == Action::none || machine.lease_until_ms != 0 || machine.retry_at_ms != 0) return OrderQueueKind::none;
  if (action == Action::probe)
    return machine.role == Role::instance ? OrderQueueKind::instance_probe : OrderQueueKind::pool_probe;
  if (machine.open_order == Action::remove) return OrderQueueKind::delete_reoffered;
  if (action == Action::remove)
    return machine.instance.id != 0 ? OrderQueueKind::instance_delete : OrderQueueKind::pool_delete;
  const bool scale_out = machine.role == Role::instance;
  if (machine.open_order != Action::none)
    return scale_out ? OrderQueueKind::instance_reoffered : OrderQueueKind::other_reoffered;
  if (action == Action::create) return scale_out ? OrderQueueKind::instance_create : OrderQueueKind::pool_create;
  if (action == Action::start) return scale_out ? OrderQueueKind::instance_start : OrderQueueKind::pool_start;
  return OrderQueueKind::pool_stop;
}

uint64_t ScaleSet::scale_in_rank(const Machine& machine) const {
  if (spec.scale_in == ScaleInRule::oldest) return machine.serial;
  return ~(spec.scale_in == ScaleInRule::newest ? machine.serial : machine.instance.id);
}

}  // namespace sluice::pools
