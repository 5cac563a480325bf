#include "engine/pools/invariants.h"

#include "engine/pools/pool_target.h"

namespace sluice::pools {

const char* contradiction_in(const Definition& definition) {
  if (definition.deleted && definition.has_pool) return "is deleted but has a pool";
  if (definition.spec.zones.size() > kMaxZones) return "has too many zones";
  const PoolSpec& pool = definition.pool;
  if (pool.power == Power::absent) return "has a pool with no power state";
  if (pool.max_ready > kMaxPoolSize) return "has a pool that is too large";
  if (pool.min_ready > pool.max_ready) return "has a pool whose minimum is above its maximum";
  if (const char* fault = contradiction_in_target(pool)) return fault;
  const auto& [running, deallocated, hibernated] = pool.state_percents;
  if (pool.is_mixed() &&
      (std::max({running, deallocated, hibernated}) > 100 || running + deallocated + hibernated != 100)) {
    return "has a pool whose states do not add up to 100%";
  }
  if (pool.max_unavailable > kMaxPoolSize) return "has a pool that may lose more machines than a pool can hold";
  const ModelHistory& models = definition.models;
  if (models.version == 0 || models.version > models.last_version) return "has a model with no version";
  if (models.previous_version != 0 && models.find(models.previous_version) == nullptr)
    return "lacks its previous model";
  return nullptr;
}

const char* contradiction_in(const ScaleSetActivity& activity, const Definition& definition) {
  const FailingZones& zones = activity.failing_zones;
  if (zones.failure_counts.size() != zones.names.size() || zones.retry_at_ms.size() != zones.names.size()) {
    return "has lists of failing zones that differ in length";
  }
  if (activity.rollout.is_under_way() && (!definition.has_pool || definition.pool.max_unavailable == 0)) {
    return "has a rollout but no pool that allows one";
  }
  if (activity.rollout.state == RolloutState::stuck && definition.models.previous_version == 0) {
    return "has a stuck rollout but no previous model";
  }
  return nullptr;
}

const char* contradiction_in(const Machine& machine) {
  const Instance& instance = machine.instance;
  if (machine.role == Role::pooled && instance.id != 0) return "is both pooled and an instance";
  if (instance.id == 0) {
    if (machine.role == Role::instance) return "is an instance with no id";
    if (!instance.claim_key.empty()) return "has a claim's key but was never an instance";
  } else if (instance.name_serial == 0) {
    return "has an instance's id but no name";
  }
  if (instance.expires_ms != 0 && machine.role != Role::instance) return "has a lifetime but is not an instance";
  if (machine.forget_at_ms != 0 && machine.role != Role::deleted) return "is to be forgotten but is not deleted";

  if (machine.create_count > machine.order_count) return "has had more creates than orders";
  if (machine.open_order == Action::none) {
    if (machine.lease_until_ms != 0) return "has a lease but no open order";
  } else if (machine.order_count == 0 || machine.role == Role::deleted) {
    return "has an open order that it cannot have";
  }
  if (machine.open_order == Action::remove && machine.role != Role::retired) return "is being deleted while in use";
  if (machine.health.is_aged && machine.role != Role::pooled) return "is too old for a pool that it is not in";
  if (machine.health.needs_probe || machine.open_order == Action::probe) {
    if (machine.role != Role::pooled && machine.role != Role::instance) return "is to be probed but is out of use";
    if (machine.power == Power::absent) return "is to be probed but does not exist";
  }
  if (machine.open_order == Action::probe && machine.lease_until_ms == 0) return "has a probe that nobody holds";
  return nullptr;
}

bool MachineProgress::has_same_identity(const Machine& edited) const {
  return edited.serial == serial_ && edited.scale_set == scale_set_;
}

bool MachineProgress::is_handed_out_at_most_once(const Machine& edited) const {
  if (edited.reuse_count != reuse_count_) {
    return edited.reuse_count == reuse_count_ + 1 && role_ == Role::instance && edited.role == Role::pooled;
  }
  if (role_ == Role::pooled) return true;
  if (edited.role == Role::pooled || edited.instance.id != instance_id_) return false;
  return edited.role != Role::instance || role_ == Role::instance;
}

bool MachineProgress::has_orders_in_sequence(const Machine& edited) const {
  if (edited.open_order == Action::none) return edited.order_count == order_count_;
  if (open_order_ == Action::none) return edited.order_count == order_count_ + 1;
  return edited.open_order == open_order_ && edited.order_count == order_count_;
}

bool counts_agree(const ScaleSet& set) {
  uint64_t instance_count = 0;
  uint64_t unclaimed_count = 0;
  for (const Zone& zone : set.zones) {
    if (zone.ready_count > zone.pooled.size() || zone.unclaimed.size() > zone.instance_count) return false;
    instance_count += zone.instance_count;
    unclaimed_count += zone.unclaimed.size();
  }
  if (set.old_ready_count > set.old_count || set.canaries.size() > set.extra_count) return false;
  return instance_count == set.instances.size() && instance_count == unclaimed_count + set.claimed_count &&
         instance_count + set.pooled_count() <= set.machine_count &&
         instance_count + set.running_count + set.stopped_count <= set.machine_count;
}

}  // namespace sluice::pools
