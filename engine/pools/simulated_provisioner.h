#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "engine/pools/fleet.h"

namespace sluice::pools {

// How long a simulated provisioner takes for each order. A delete takes no time.
struct Durations {
  uint64_t create_ms = 0;
  uint64_t start_ms = 0;   // from Deallocated
  uint64_t resume_ms = 0;  // from Hibernated
  uint64_t stop_ms = 0;    // to Deallocated or Hibernated
  uint64_t probe_ms = 0;
};

// A provisioner with no machines: it takes every order, lets time pass and reports success.
class SimulatedProvisioner {
 public:
  SimulatedProvisioner(const Durations& durations, std::string details)
      : durations_(durations), details_(std::move(details)) {}

  // Advances the fleet to `now_ms`, finishing each order at the time it is due, including those due exactly at
  // `now_ms`.
  void run_until(Fleet& fleet, uint64_t now_ms, const Throttle& throttle = {});
  [[nodiscard]] uint64_t next_due_ms() const { return due_.empty() ? UINT64_MAX : due_.begin()->first; }

  // Takes over the orders that were under way when the fleet was saved. Call it before anything else.
  void resume(const Fleet& fleet);
  // From now on the create of every pooled machine fails, for this reason. Those of instances still succeed.
  void refuse_to_fill_pools(std::string reason) { refusal_ = std::move(reason); }
  // From now on an order that is due goes to this function, which must report its result to the fleet.
  void finish_orders_with(std::function<void(OrderId)> finish) { finish_ = std::move(finish); }

 private:
  // Returns the orders that are refused, which it has leased until after `now_ms`.
  std::vector<OrderId> carry_out_until(Fleet& fleet, uint64_t now_ms, const Throttle& throttle);
  [[nodiscard]] uint64_t duration_ms(const Order& order) const;

  Durations durations_;
  std::string details_;
  std::string refusal_;
  std::function<void(OrderId)> finish_;
  std::set<std::pair<uint64_t, OrderId>> due_;
};

}  // namespace sluice::pools
