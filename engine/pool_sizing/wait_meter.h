// Times each scale-out of a simulation until its instance runs.
#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "engine/pool_sizing/simulator.h"

namespace sluice::pools {

using WaitCounts = std::map<uint64_t, uint64_t>;  // how many instances waited for each number of milliseconds

void set_waits(Outcome& outcome, const WaitCounts& waits);

// An instance that is scaled in while it waits is timed until the order under way on its machine ends. Stopping the
// clock sooner would make a pool look quicker for being too slow to be of use.
class WaitMeter {
 public:
  // `dead` has the serials of the machines that have died. The instances that the set has by now are not timed.
  WaitMeter(const FleetState& state, const ScaleSet& set, const std::unordered_set<uint64_t>& dead)
      : state_(state), set_(set), dead_(dead), last_id_(set.activity.last_instance_id) {}

  // Call this after anything that may have added, removed or moved an instance.
  void look();
  // Call this after the result of an order. `instance_id` is what the machine served before it, or 0.
  void order_ended(uint64_t machine_serial, uint64_t instance_id);
  void give_up();  // ends every wait now

  [[nodiscard]] bool is_timing() const { return !waiting_.empty() || !scaled_in_.empty(); }
  [[nodiscard]] const WaitCounts& waits() const { return waits_; }
  [[nodiscard]] uint64_t dead_handed_out() const { return dead_handed_out_; }

 private:
  struct Waiter {
    uint64_t since_ms = 0;
    uint64_t machine = 0;
  };

  [[nodiscard]] bool is_still_waiting(uint64_t instance_id, Waiter& waiter);
  void end_wait(uint64_t since_ms) { ++waits_[state_.now_ms() - since_ms]; }

  const FleetState& state_;
  const ScaleSet& set_;
  const std::unordered_set<uint64_t>& dead_;
  uint64_t last_id_;
  std::map<uint64_t, Waiter> waiting_;                // by instance id
  std::unordered_map<uint64_t, uint64_t> scaled_in_;  // when the wait began, by machine
  WaitCounts waits_;
  uint64_t dead_handed_out_ = 0;
};

}  // namespace sluice::pools
