// A scale set's records, with indexes so that no claim, lease or result has to go through all of its machines.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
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

// How soon a pooled machine runs once it is handed out, from soonest to latest.
enum class Speed : uint8_t { running, starting, hibernated, deallocated };
inline constexpr std::array<Speed, 4> kSpeeds = {Speed::running, Speed::starting, Speed::hibernated,
                                                 Speed::deallocated};

// Sorted with the least ready first and, among equals, the youngest first (the key holds ~serial). The pool is trimmed
// from the front, and machines are handed out from the back.
using ByReadiness = std::map<std::pair<Readiness, uint64_t>, const Machine*>;

struct Zone {
  std::string name;
  bool offered = true;      // false once the scale set no longer lists it
  ByReadiness pooled = {};  // those that count toward the target
  ByReadiness surge = {};
  // `pooled` again, split by Speed and by whether the model is an old one. Empty unless ScaleSet::sorts_by_kind.
  std::array<std::array<ByReadiness, 2>, kSpeeds.size()> kinds = {};
  std::map<uint64_t, const Machine*> unclaimed = {};  // instances, in the order in which scale-in takes them
  uint64_t instance_count = 0;
  uint64_t ready_count = 0;
  // Counts by State of the machines that have never been instances, including those that are being deleted.
  std::array<uint64_t, kStateNames.size()> pool_states = {};

  [[nodiscard]] const ByReadiness& of_kind(Speed speed, bool is_old) const {
    return kinds[static_cast<size_t>(speed)][is_old ? 1 : 0];
  }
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
  instance_probe,
  pool_probe,
  none,
};

struct OrderQueue {
  std::map<uint64_t, const Machine*> waiting = {};  // by serial
  uint64_t turn = 0;                                // the queue's place in the round robin; lowest goes first
  uint64_t throttled_until_ms = 0;
  // The latest check's refusal, if it was one that a refill does not cure.
  std::optional<Answer> stalled_by = {};
  // None of the rest is saved.
  uint64_t waiting_since_ms = 0;  // when it last stopped being empty
  uint64_t moved_ms = 0;          // when a provisioner last came for one of its orders
  uint64_t refused_since_ms = 0;  // the first and the last of the throttle's latest run of refusals
  uint64_t refused_ms = 0;
  uint64_t last_probed = 0;  // a machine's serial
};

// The throttle's policy that the queue's orders pay, or an empty string.
[[nodiscard]] std::string_view policy_of(OrderQueueKind kind);

// When a provisioner was last heard of, and one that knows probes.
struct Polls {
  uint64_t any_ms = 0;
  uint64_t probing_ms = 0;
};

// How many machines the pool should hold beside so many instances.
[[nodiscard]] uint64_t target_of(const PoolSpec& pool, uint64_t instance_count);

struct ScaleSet : Definition {
  ScaleSetActivity activity = {};
  DemandHistory demand_history = {};
  std::string unknown_time_zone = {};  // one that a schedule names, as of the latest review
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
  // Pairs of a time and a machine's serial: when it was created, and when its order was first leased.
  std::set<std::pair<uint64_t, uint64_t>> aged = {};
  std::set<std::pair<uint64_t, uint64_t>> open_orders = {};
  Polls polls = {};                                  // of the provisioners that name this scale set or its pool
  bool has_fresh_health = false;                     // `activity.is_degraded` has changed since the fleet was read
  std::map<uint64_t, const Machine*> canaries = {};  // by serial
  uint64_t extra_count = 0;                          // surge machines and canaries
  // These count pooled machines of an old model, and only if `sorts_by_kind`.
  uint64_t old_count = 0;
  uint64_t old_ready_count = 0;

  [[nodiscard]] uint64_t target() const;  // how many machines the pool should hold
  [[nodiscard]] uint64_t target_beside(uint64_t instance_count) const;
  [[nodiscard]] uint64_t ready_count() const;
  [[nodiscard]] uint64_t pooled_count() const;
  [[nodiscard]] bool healthy() const { return activity.failed_action == Action::none; }
  [[nodiscard]] double cost_per_hour(const Prices& prices) const;
  [[nodiscard]] Usage usage_at(uint64_t now_ms, const Prices& prices) const;
  [[nodiscard]] std::vector<const Machine*> pooled_machines() const;
  [[nodiscard]] std::string machine_name(uint64_t machine_serial) const;
  [[nodiscard]] bool has_rollouts() const { return has_pool && pool.max_unavailable != 0; }
  [[nodiscard]] bool sorts_by_kind() const { return pool.max_unavailable != 0 || pool.is_mixed(); }
  // Whether the zones may differ from their shares. Then a machine that becomes ready can allow a further step.
  [[nodiscard]] bool may_be_uneven() const { return activity.is_uneven || extra_count != 0 || pool.is_mixed(); }
  [[nodiscard]] bool is_failing(const Zone& zone) const {
    const std::vector<std::string>& names = activity.failing_zones.names;
    return !names.empty() && std::find(names.begin(), names.end(), zone.name) != names.end();
  }

  // Each of these takes one of this scale set's machines.
  [[nodiscard]] bool has_old_model(const Machine& machine) const {
    return std::max<uint64_t>(machine.model_version, 1) != models.version;
  }
  [[nodiscard]] uint64_t version_to_create(const Machine& machine) const;
  [[nodiscard]] Power wanted_power(const Machine& machine) const;
  [[nodiscard]] Speed speed_of(const Machine& machine) const;
  [[nodiscard]] Action next_action(const Machine& machine) const;  // its open order, or else the one it needs next
  // Probes change no machine, so next_action overlooks them. This does not.
  [[nodiscard]] Action order_of(const Machine& machine) const;
  [[nodiscard]] State state_of(const Machine& machine) const;
  [[nodiscard]] Readiness readiness_of(const Machine& machine) const;
  [[nodiscard]] OrderQueueKind queue_of(const Machine& machine) const;
  [[nodiscard]] uint64_t scale_in_rank(const Machine& machine) const;  // scale-in takes the lowest first
};

}  // namespace sluice::pools
