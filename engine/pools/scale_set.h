// A scale set's records, with indexes so that no claim, lease or result has to go through all of its machines.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "engine/pools/prices.h"
#include "engine/pools/records.h"
#include "sluice/check.h"

namespace sluice::pools {

// A machine's state as the API reports it. The first three values have the same numbers as in Power.
enum class State : uint8_t {
  running,
  deallocated,
  hibernated,
  creating,
  starting,
  deallocating,
  hibernating,
  deleting
};
inline constexpr std::array<std::string_view, 8> kStateNames = {"Running",  "Deallocated",  "Hibernated",  "Creating",
                                                                "Starting", "Deallocating", "Hibernating", "Deleting"};

// How close a pooled machine is to being ready, from furthest to closest.
enum class Readiness : uint8_t { not_ordered, creating, created, stopping, ready };

struct Zone {
  std::string name;
  bool offered = true;  // false once the scale set no longer lists it
  // Sorted with the least ready first and, among equals, the youngest first (the key holds ~serial). The pool is
  // trimmed from the front, and machines are handed out from the back.
  std::map<std::pair<Readiness, uint64_t>, const Machine*> pooled = {};
  std::map<uint64_t, const Machine*> unclaimed = {};  // instances, in the order in which scale-in takes them
  uint64_t instance_count = 0;
  uint64_t ready_count = 0;
  // Counts by State of the machines that have never been instances, including those that are being deleted.
  std::array<uint64_t, kStateNames.size()> pool_states = {};
};

// Orders wait in separate queues according to the rate limit that they are charged to, so that one empty bucket holds
// up no other kind of order. An order is "reoffered" when its lease has run out, and is not charged again. The first
// three kinds bring up an instance, and are served before the rest.
enum class OrderQueueKind : uint8_t {
  instance_reoffered,
  instance_create,
  instance_start,
  other_reoffered,
  delete_reoffered,
  instance_delete,
  pool_delete,
  pool_create,
  pool_start,
  pool_stop,
  none,
};

struct OrderQueue {
  std::map<uint64_t, const Machine*> waiting = {};  // by serial
  uint64_t turn = 0;                                // the queue's place in the round robin; lowest goes first
  uint64_t throttled_until_ms = 0;
  // The latest check's refusal, if it was one that a refill does not cure.
  std::optional<Answer> stalled_by = {};
};

// How many machines the pool should hold beside so many instances.
[[nodiscard]] uint64_t target_of(const PoolSpec& pool, uint64_t instance_count);

struct ScaleSet : Definition {
  ScaleSetActivity activity = {};
  std::vector<Zone> zones = {};
  std::map<uint64_t, const Machine*> instances = {};  // by Instance::name_serial
  std::map<uint64_t, const Machine*> instances_by_id = {};
  std::unordered_map<std::string, const Machine*> claims = {};  // by Instance::claim_key
  std::array<OrderQueue, static_cast<size_t>(OrderQueueKind::none)> queues = {};
  uint64_t machine_count = 0;  // in any role
  uint64_t claimed_count = 0;
  uint64_t pending_count = 0;  // instances that do not run yet
  uint64_t retired_count = 0;  // machines that wait to be deleted
  // These two count the machines that the pool pays for: those that exist and have never been instances.
  uint64_t running_count = 0;
  uint64_t stopped_count = 0;

  [[nodiscard]] uint64_t target() const;  // how many machines the pool should hold
  [[nodiscard]] uint64_t ready_count() const;
  [[nodiscard]] uint64_t pooled_count() const;
  [[nodiscard]] bool healthy() const { return activity.failed_action == Action::none; }
  [[nodiscard]] double cost_per_hour(const Prices& prices) const;
  [[nodiscard]] Usage usage_at(uint64_t now_ms, const Prices& prices) const;
  [[nodiscard]] std::vector<const Machine*> pooled_machines() const;
  [[nodiscard]] std::string machine_name(uint64_t machine_serial) const;

  // Each of these takes one of this scale set's machines.
  [[nodiscard]] Action next_action(const Machine& machine) const;  // its open order, or else the one it needs next
  [[nodiscard]] State state_of(const Machine& machine) const;
  [[nodiscard]] Readiness readiness_of(const Machine& machine) const;
  [[nodiscard]] OrderQueueKind queue_of(const Machine& machine) const;
  [[nodiscard]] uint64_t scale_in_rank(const Machine& machine) const;  // scale-in takes the lowest first
};

}  // namespace sluice::pools
