#include "engine/pools/simulated_provisioner.h"

#include <algorithm>

namespace sluice::pools {

uint64_t SimulatedProvisioner::duration_ms(const Order& order) const {
  if (order.action() == Action::create) return durations_.create_ms;
  if (order.action() == Action::remove) return 0;
  if (order.action() != Action::start) return durations_.stop_ms;
  return order.machine->power == Power::hibernated ? durations_.resume_ms : durations_.start_ms;
}

void SimulatedProvisioner::run_until(Fleet& fleet, uint64_t now_ms, const Throttle& throttle) {
  // A real provisioner renews its leases. This one takes leases that outlast its longest order instead.
  const uint64_t longest_ms =
      std::max({durations_.create_ms, durations_.start_ms, durations_.resume_ms, durations_.stop_ms});
  const LeaseRequest everything{.max = UINT64_MAX, .lease_ms = longest_ms + kLeaseMs};
  const OrderResult success{.details = details_};
  for (;;) {
    for (const Order& order : fleet.lease(everything, throttle)) {
      due_.emplace(fleet.fleet_state().now_ms() + duration_ms(order), order.id());
    }
    const uint64_t step_ms = std::min(next_due_ms(), fleet.next_due_ms());
    if (step_ms > now_ms) break;
    fleet.advance(step_ms);
    while (next_due_ms() <= step_ms) fleet.report(due_.extract(due_.begin()).value().second, success);
  }
  fleet.advance(now_ms);
}

}  // namespace sluice::pools
