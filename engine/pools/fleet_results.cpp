// What follows from the result of an order.
#include <algorithm>
#include <cassert>

#include "engine/pools/fleet.h"

namespace sluice::pools {
namespace {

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
  // machine of a failed create does not show that creates work now.
  if (action != Action::remove || set.activity.failed_action == Action::remove) {
    ScaleSetActivity& activity = state_.edit_activity(set);
    activity.failed_action = Action::none;
    activity.failure.clear();
  }
}

void Fleet::fail(ScaleSet& set, const Machine& machine, const std::string& reason) {
  const Action action = machine.open_order;
  assert(action != Action::none);
  const bool is_instance = machine.role == Role::instance;
  const bool retried = action == Action::remove || (action == Action::create && is_instance);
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

  ScaleSetActivity& activity = state_.edit_activity(set);
  if (!retried && is_instance) {
    instance.warm = false;
    activity.warm -= std::min<uint64_t>(activity.warm, 1);
    ++activity.cold;
    state_.add(set, {.zone = machine.zone, .role = Role::instance, .instance = std::move(instance)});
  }
  if (!set.has_pool) return;
  activity.failed_action = action;
  activity.failure = std::string(kActionNames[static_cast<size_t>(action)]) + " of " +
                     set.machine_name(machine.serial) +
                     " failed: " + (reason.empty() ? "the provisioner gave no reason" : reason);
  // A failed delete does not pause the pool. If it did, a few stuck deletes would keep the pool from ever refilling.
  if (action == Action::remove) return;
  state_.pause(set, state_.now_ms() + kRetryMs);
  for (const Zone& zone : set.zones) {
    while (!zone.pooled.empty() && zone.pooled.begin()->first.first == Readiness::not_ordered) {
      retire(set, *zone.pooled.begin()->second);
    }
  }
}

}  // namespace sluice::pools
