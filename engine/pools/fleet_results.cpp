// What follows from the result of an order.
#include <algorithm>
#include <cassert>

#include "engine/pools/fleet.h"
#include "engine/pools/instances.h"
#include "engine/pools/machine_choice.h"
#include "engine/pools/rollouts.h"
#include "engine/pools/unanswered_probes.h"
#include "engine/pools/zones.h"

namespace sluice::pools {
namespace {

// An instance that has lost so many machines, to failed starts or probes, takes no other after a failed start or
// create.
constexpr uint64_t kMaxFailedStarts = 3;

bool may_try_pool(const Instance& instance) { return instance.failed_probes < kMaxFailedStarts; }

// How many more bytes the result's details count toward the fleet's limit than the machine's do.
uint64_t details_growth(const Machine& machine, const OrderResult& result) {
  const uint64_t bytes = result.details.size();
  return bytes <= kSmallDetailsBytes ? 0 : bytes - std::min<uint64_t>(bytes, machine.details.size());
}

}  // namespace

bool Fleet::has_room_for_details(uint64_t more_bytes) const {
  return more_bytes == 0 || state_.details_bytes() + more_bytes <= limits_.details_bytes;
}

bool Fleet::report(OrderId id, const OrderResult& result) {
  const Machine& machine = machine_of(id);
  ScaleSet& set = state_.scale_set(machine.scale_set);
  if (result.interrupted || id.number != machine.order_count || machine.open_order == Action::none) {
    reconcile(set, machine, id, result);
    return false;
  }
  note_work_on(set, machine);
  if (machine.open_order == Action::probe) {
    close_probe(set, machine, result);
    return true;
  }
  const uint64_t growth = details_growth(machine, result);
  // A delete makes room in the end, so the lack of room must not fail it.
  if (machine.open_order != Action::remove || has_room_for_details(growth)) {
    require_room(state_.details_bytes(), growth, limits_.details_bytes, "bytes of details");
    if (!result.details.empty()) state_.edit(set, machine, [&](Machine& edited) { edited.details = result.details; });
  }
  result.ok ? succeed(set, machine) : fail(set, machine, result.reason);
  if (!set.aged.empty()) keep_pool_at_target(set);
  review_health(set);
  return true;
}

// When a lease runs out, two provisioners can work on one order. The slower one may act after the machine's later
// orders were carried out, and so undo them.
void Fleet::reconcile(ScaleSet& set, const Machine& machine, OrderId id, const OrderResult& result) {
  const bool undid_later_orders =
      (result.ok || result.interrupted) && id.number < machine.order_count && id.number <= machine.last_reoffered_order;
  if (machine.role == Role::pooled || machine.role == Role::instance) {
    // A machine that has had nothing but creates cannot have been left stopped.
    if (undid_later_orders && machine.order_count > machine.create_count) {
      state_.edit(set, machine, [](Machine& edited) { edited.power_in_doubt = true; });
    }
    return;
  }
  const bool was_created = result.ok && !result.interrupted && id.number <= machine.create_count;
  if (!was_created && !undid_later_orders) return;
  const bool details_fit = has_room_for_details(details_growth(machine, result));
  state_.edit(set, machine, [&](Machine& edited) {
    if (!result.details.empty() && details_fit) edited.details = result.details;
    edited.role = Role::retired;
    edited.forget_at_ms = 0;
    edited.delete_again = edited.open_order == Action::remove;
  });
}

void Fleet::succeed(ScaleSet& set, const Machine& machine) {
  const Action action = machine.open_order;
  assert(action != Action::none);
  state_.edit(set, machine, [&](Machine& edited) {
    constexpr Power kOutcomes[] = {Power::running, Power::running, Power::deallocated, Power::hibernated,
                                   Power::absent};
    edited.power = kOutcomes[static_cast<size_t>(action)];
    edited.open_order = Action::none;
    edited.lease_until_ms = 0;
    if (action == Action::create && edited.role == Role::pooled && set.pool.delay_ms != 0) {
      edited.settle_at_ms = state_.now_ms() + set.pool.delay_ms;
    }
    if (action == Action::remove && !std::exchange(edited.delete_again, false)) {
      edited.role = Role::deleted;
      edited.forget_at_ms = state_.now_ms() + remember_ms_;
    }
  });
  // A success makes the pool healthy again. A delete counts only if it was a delete that failed, because removing the
  // machine of a failed create does not show that creates work now. Only a probe shows that probes pass.
  if ((action != Action::remove || set.activity.failed_action == Action::remove) &&
      set.activity.failed_probes_in_a_row == 0 && !has_unanswered_probe(set)) {
    state_.edit_activity(set).clear_failure();
  }
  if (action == Action::remove || !set.may_be_uneven()) return;
  if (action == Action::create) {
    // A create says little about starts, so after a failed start it does not cut the zone's wait short.
    const bool start_failed = set.activity.failing_zones.failed_action == Action::start;
    forget_zone_failures(set, [&](const std::string& zone, uint64_t retry_at_ms) {
      return zone == machine.zone && (!start_failed || retry_at_ms == 0);
    });
    // A cold instance is not probed, so it proves nothing where a pooled machine will be.
    const bool needs_probe = set.target() != 0 && is_proved_by_probe(set, machine) && state_.are_probes_offered(set);
    if (machine.role == Role::instance && !set.has_old_model(machine) && !needs_probe)
      complete_rollout_if_done(set, true);
  }
  keep_pool_at_target(set);
}

void Fleet::fail(ScaleSet& set, const Machine& machine, const std::string& reason) {
  const Action action = machine.open_order;
  assert(action != Action::none);
  const std::string failure = std::string(kActionNames[static_cast<size_t>(action)]) + " of " +
                              set.machine_name(machine.serial) +
                              " failed: " + (reason.empty() ? "the provisioner gave no reason" : reason);
  const Blame blame = action == Action::remove ? Blame::nothing : lay_blame(set, machine, failure);
  const bool is_instance = machine.role == Role::instance;
  const bool may_take_ready = set.spec.zones.size() > 1 && set.ready_count() != 0 && may_try_pool(machine.instance);
  const bool may_succeed_elsewhere =
      blame == Blame::model || (machine.instance.may_change_zone && (blame == Blame::zone || may_take_ready));
  const bool moves_on = may_succeed_elsewhere && state_.machine_count() < limits_.machines;
  const bool retried = action == Action::remove || (action == Action::create && is_instance && !moves_on);
  Instance instance = machine.instance;
  state_.edit(set, machine, [&](Machine& edited) {
    edited.open_order = Action::none;
    edited.lease_until_ms = 0;
    edited.delete_again = false;
    if (retried) {
      edited.retry_at_ms = state_.now_ms() + kRetryMs;
    } else if (is_instance) {
      edited.instance.claim_key.clear();  // the key moves to the replacement machine, below
    }
  });
  if (!retried) retire(set, machine);
  if (!retried && is_instance) replace_machine_of(set, std::move(instance), machine, action, blame);

  // In a pool that wants no machines, no later success would clear the failure of a model that is gone.
  const bool is_moot = action == Action::create && !retried && set.has_old_model(machine) && set.target() == 0;
  const bool tells_of_delete = action == Action::remove && set.activity.failed_action != Action::probe;
  if (set.has_pool && !is_moot && (tells_of_delete || blame == Blame::zone || blame == Blame::pool)) {
    ScaleSetActivity& activity = state_.edit_activity(set);
    activity.failed_action = action;
    activity.failure = failure;
    activity.failed_probes_in_a_row = 0;
  }
  // A failed delete does not pause the pool. If it did, a few stuck deletes would keep the pool from ever refilling.
  if (set.has_pool && blame == Blame::pool) {
    state_.pause(set, state_.now_ms() + kRetryMs);
    for (const Zone& zone : set.zones) {
      retire_unordered(set, zone.pooled);
      retire_unordered(set, zone.surge);
    }
  }
  keep_pool_at_target(set);
}

// One zone's failure says nothing about the others. Only when all of them fail is the model or the pool at fault.
Fleet::Blame Fleet::lay_blame(ScaleSet& set, const Machine& machine, const std::string& failure) {
  if (set.has_rollouts() && machine.role == Role::retired && set.has_old_model(machine)) return Blame::nothing;
  const bool doubts_model = is_of_unproven_model(set, machine);
  const bool needs_capacity = machine.open_order == Action::create || machine.open_order == Action::start;
  if (needs_capacity && !(doubts_model && set.activity.rollout.state == RolloutState::stuck)) {
    const Zone* const zone = offered_zone_named(set, machine.zone);
    if (zone == nullptr) return Blame::zone;
    if (set.spec.zones.size() > 1) {
      note_zone_failure(set, machine.zone, machine.open_order, failure);
      retire_unordered(set, zone->pooled);
      retire_unordered(set, zone->surge);
      if (!all_zones_fail(set)) return Blame::zone;
    }
  }
  if (!doubts_model) return Blame::pool;
  stop_rollout(set, machine, failure);
  return Blame::model;
}

void Fleet::replace_machine_of(ScaleSet& set, Instance instance, const Machine& failed, Action action, Blame blame) {
  const bool has_other_zones = set.spec.zones.size() > 1 || blame == Blame::zone;
  if (action == Action::start) ++instance.failed_probes;
  // After a failed start, the zone's other stopped machines would be lost one by one to the same claim.
  const bool shuns_failing = action != Action::create || !may_try_pool(instance);
  const Zone* zone = blame == Blame::model ? offered_zone_named(set, failed.zone) : nullptr;
  if (instance.may_change_zone && has_other_zones) zone = &zone_for_scale_out(set, shuns_failing);
  const bool takes_ready = zone != nullptr && may_try_pool(instance) && !(shuns_failing && set.is_failing(*zone));
  const Machine* const ready = takes_ready ? machine_to_hand_out(set, *zone) : nullptr;
  if (ready == nullptr) count_as_cold(state_, set, instance);
  give_machine(set, zone == nullptr ? failed.zone : zone->name, ready, std::move(instance));
}

void Fleet::retire_unordered(ScaleSet& set, const ByReadiness& machines) {
  while (!machines.empty() && machines.begin()->first.first == Readiness::not_ordered) {
    retire(set, *machines.begin()->second);
  }
}

}  // namespace sluice::pools
