#include "engine/pools/simulated_provisioner.h"

#include <algorithm>

namespace sluice::pools {

uint64_t SimulatedProvisioner::duration_ms(const Order& order) const {
  if (order.action() == Action::create) return durations_.create_ms;
  if (order.action() == Action::remove) return 0;
  if (order.action() == Action::probe) return durations_.probe_ms;
  if (order.action() != Action::start) return durations_.stop_ms;
  return order.machine->power == Power::hibernated ? durations_.resume_ms : durations_.start_ms;
}

void SimulatedProvisioner::resume(const Fleet& fleet) {
  const FleetState& state = fleet.fleet_state();
  for (const auto& timer : state.machine_timers()) {
    const Machine& machine = *state.machine(timer.second);
    if (machine.lease_until_ms == 0) continue;
    const Order order{&state.scale_sets().at(machine.scale_set), &machine};
    // It ends within its lease, or it would be offered again and done twice.
    due_.emplace(std::min(state.now_ms() + duration_ms(order), machine.lease_until_ms - 1), order.id());
  }
}

// Refusals come at the end, so a pool tries once in a call, however long a time that covers.
void SimulatedProvisioner::run_until(Fleet& fleet, uint64_t now_ms, const Throttle& throttle) {
  for (std::vector<OrderId> refused; !(refused = carry_out_until(fleet, now_ms, throttle)).empty();) {
    for (const OrderId id : refused) fleet.report(id, {.ok = false, .reason = refusal_});
  }
}

std::vector<OrderId> SimulatedProvisioner::carry_out_until(Fleet& fleet, uint64_t now_ms, const Throttle& throttle) {
  // A real provisioner renews its leases. This one takes leases that outlast its longest order instead.
  const uint64_t longest_ms = std::max(
      {durations_.create_ms, durations_.start_ms, durations_.resume_ms, durations_.stop_ms, durations_.probe_ms});
  const uint64_t run_ms = refusal_.empty() ? 0 : now_ms - std::min(now_ms, fleet.fleet_state().now_ms());
  const LeaseRequest everything{.max = UINT64_MAX,
                                .lease_ms = longest_ms + run_ms + kLeaseMs,
                                .holder_name = "stand-in",
                                .max_probes = UINT64_MAX};
  fleet.assume_polled();
  std::vector<OrderId> refused;
  const OrderResult success{.details = details_};
  for (;;) {
    for (const Order& order : fleet.lease(everything, throttle)) {
      if (!refusal_.empty() && order.action() == Action::create && order.machine->role == Role::pooled) {
        refused.push_back(order.id());
      } else {
        due_.emplace(fleet.fleet_state().now_ms() + duration_ms(order), order.id());
      }
    }
    const uint64_t step_ms = std::min(next_due_ms(), fleet.next_due_ms());
    if (step_ms > now_ms) break;
    fleet.advance(step_ms);
    while (next_due_ms() <= step_ms) {
      const OrderId id = due_.extract(due_.begin()).value().second;
      if (finish_) {
        finish_(id);
      } else {
        fleet.report(id, success);
      }
    }
  }
  fleet.advance(now_ms);
  return refused;
}

}  // namespace sluice::pools
