// Finding pooled machines that have died or grown old, and replacing them.
#include <algorithm>
#include <cassert>

#include "engine/pools/failed_probes.h"
#include "engine/pools/fleet.h"
#include "engine/pools/instances.h"
#include "engine/pools/machine_choice.h"
#include "engine/pools/rollouts.h"
#include "engine/pools/unanswered_probes.h"
#include "engine/pools/zones.h"

namespace sluice::pools {
namespace {

// The ready machine that takes over from a dead one: of the same zone if it has one. Null if there is none.
const Machine* successor_of(const ScaleSet& set, const Machine& dead) {
  if (dead.instance.failed_probes + 1 >= kMaxFailedProbes) return nullptr;
  const Zone* const own = offered_zone_named(set, dead.zone);
  if (own != nullptr && own->ready_count != 0) return machine_to_hand_out(set, *own);
  const Zone* best = nullptr;
  for (const Zone& zone : set.zones) {
    if (zone.ready_count == 0 || !dead.instance.may_change_zone) continue;
    if (best == nullptr || zone.instance_count < best->instance_count) best = &zone;
  }
  return best == nullptr ? nullptr : machine_to_hand_out(set, *best);
}

}  // namespace

void Fleet::open_lease(Machine& machine, const LeaseRequest& request) const {
  assert(machine.lease_until_ms == 0);  // only one provisioner holds an order at a time
  machine.lease_until_ms = state_.now_ms() + request.lease_ms;
  machine.lease_holder = request.holder;
  if (machine.open_order == Action::none) machine.health.leased_ms = state_.now_ms();
  machine.health.holder_name = request.holder_name.substr(0, kMaxHolderNameBytes);
  machine.health.holder_serves_all = !request.wanted;
}

// Probes have an allowance of their own and pay no throttle, so they and the other orders never compete.
void Fleet::lease_probes(const LeaseRequest& request, std::vector<Order>& orders) {
  const uint64_t leased_before = orders.size();
  const auto has_room = [&] { return orders.size() - leased_before < request.max_probes.value_or(0); };
  for (const FleetState::Rotation& rotation : state_.probe_rotations()) {
    for (auto next = rotation.begin(); next != rotation.end() && has_room();) {
      const auto [turn, id] = *next;
      ScaleSet& set = *id.scale_set;
      if (!request.wanted || request.wanted(set)) {
        state_.note_poll(&set, true, state_.now_ms());
        OrderQueue& queue = set.queues[static_cast<size_t>(id.kind)];
        // The oldest machines would always be first if they came due again before the rest had had their turn.
        auto chosen = queue.waiting.upper_bound(queue.last_probed);
        if (chosen == queue.waiting.end()) chosen = queue.waiting.begin();
        const Machine& machine = *chosen->second;
        queue.last_probed = machine.serial;
        queue.moved_ms = state_.now_ms();
        state_.edit(set, machine, [&](Machine& edited) {
          const uint64_t unanswered_since_ms = edited.health.leased_ms;
          open_lease(edited, request);
          if (unanswered_since_ms != 0) edited.health.leased_ms = unanswered_since_ms;
          edited.open_order = Action::probe;
          ++edited.order_count;
        });
        orders.push_back({&set, &machine});
        state_.send_to_back(id);
      }
      next = rotation.upper_bound(turn);
    }
  }
}

void Fleet::close_probe(ScaleSet& set, const Machine& machine, const OrderResult& result) {
  forget_unanswered_probe(state_, set);
  if (result.ok) {
    const bool may_allow_more = set.may_be_uneven() || !set.healthy();
    state_.edit(set, machine, [&](Machine& edited) {
      edited.open_order = Action::none;
      edited.lease_until_ms = 0;
      edited.health.needs_probe = false;
      edited.health.checked_ms = state_.now_ms();
    });
    forget_failed_probes(state_, set);
    if (may_allow_more) keep_pool_at_target(set);
    return;
  }
  const std::string failure =
      set.machine_name(machine.serial) + " failed its probe" + (result.reason.empty() ? "" : ": ") + result.reason;
  state_.record(set, "dead", failure);
  is_of_unproven_model(set, machine) ? stop_rollout(set, machine, failure) : count_failed_probe(state_, set, failure);
  machine.role == Role::instance ? move_off_dead_machine(set, machine) : retire(set, machine);
  keep_pool_at_target(set);
}

void Fleet::move_off_dead_machine(ScaleSet& set, const Machine& dead) {
  const Machine* const successor = successor_of(set, dead);
  const std::string zone = dead.zone;
  Instance instance = dead.instance;
  ++instance.failed_probes;
  state_.edit(set, dead, [](Machine& edited) { edited.instance.claim_key.clear(); });
  retire(set, dead);
  if (successor != nullptr) {
    return state_.edit(set, *successor, [&](Machine& edited) {
      hand_out(edited, std::move(instance));
      edited.health.needs_probe = true;  // machines seldom die alone
    });
  }
  count_as_cold(state_, set, instance);
  state_.add(set, {.zone = zone, .role = Role::instance, .instance = std::move(instance)});
}

// At most a tenth of the pool is missing for this reason, and the last ready machine never goes.
void Fleet::retire_aged(ScaleSet& set) {
  while (!set.aged.empty()) {
    const uint64_t target = set.target();
    const uint64_t ready = set.ready_count();
    if (ready <= 1 || ready + std::max<uint64_t>(1, target / 10) <= target) return;
    const Machine* oldest = state_.machine(set.aged.begin()->second);
    assert(oldest != nullptr);
    state_.record(set, "aged", set.machine_name(oldest->serial) + " is replaced for its age", true);
    retire(set, *oldest);
  }
}

void Fleet::apply_health_settings(ScaleSet& set, const HealthSpec& earlier) {
  if (set.pool.health == earlier) return;
  if (!set.pool.health.wants_probes()) forget_failed_probes(state_, set);
  forget_unanswered_probe(state_, set);
  for (const Machine* machine : set.pooled_machines()) state_.edit(set, *machine, [](Machine&) {});
}

}  // namespace sluice::pools
