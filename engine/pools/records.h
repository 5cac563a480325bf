// Everything that a fleet knows, as plain values. The ledger saves these records, and every index is derived from them.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/pools/health_records.h"
#include "engine/pools/target_records.h"
#include "tables/ascii_case.h"

namespace sluice::pools {

inline constexpr uint64_t kMaxPoolSize = 10'000;
inline constexpr uint64_t kMaxInstances = 100'000;
inline constexpr size_t kMaxZones = 16;
inline constexpr uint64_t kLeaseMs = 60'000;
inline constexpr uint64_t kRetryMs = 30'000;
// How long a deleted machine is remembered, so that late results and retried claims still find it.
inline constexpr uint64_t kRememberMs = 3'600'000;
inline constexpr double kHourMs = 3'600'000;

// The ledger stores these enumerations as numbers, so add new values only at the end.
enum class Power : uint8_t { running, deallocated, hibernated, absent };
enum class Action : uint8_t { create, start, deallocate, hibernate, remove, none, probe };
enum class ScaleInRule : uint8_t { highest_id, newest, oldest };
// A retired machine is out of use and waits for its delete order to succeed. It then counts as deleted.
enum class Role : uint8_t { pooled, instance, retired, deleted };
// Why a pooled machine is made. Only those that fill the pool count toward its target, and the others join them once
// they are ready. A surge machine evens the zones out or tries a failing one, and a canary tries a stuck rollout's
// model.
enum class Purpose : uint8_t { fill, surge, canary };
enum class RolloutState : uint8_t { none, rolling, stuck, complete };
// Whether a ledger's machines exist. A ledger of version 1 did not record it.
enum class MachineKind : uint8_t { unknown, real, simulated };

inline constexpr std::array<std::string_view, 3> kPowerNames = {"Running", "Deallocated", "Hibernated"};
inline constexpr std::array<std::string_view, 7> kActionNames = {"create", "start", "deallocate", "hibernate",
                                                                 "delete", "none",  "probe"};
inline constexpr std::array<std::string_view, 3> kScaleInRuleNames = {"Default", "NewestVM", "OldestVM"};

// Compared without regard to case, as Azure Resource Manager does.
struct ResourceId {
  std::string subscription = {};
  std::string group = {};
  std::string name = {};

  [[nodiscard]] std::string key() const { return lower_case(subscription + '/' + group + '/' + name); }
  bool operator==(const ResourceId&) const = default;
};

struct ScaleSetSpec {
  ResourceId id = {};
  std::string location = {};  // lower case, without spaces
  std::vector<std::string> zones = {};
  ScaleInRule scale_in = ScaleInRule::highest_id;
  uint64_t fault_domains = 1;
  bool uniform = false;
  bool autoscale = false;
  bool hibernation = false;
  bool ephemeral_disk = false;
  bool pace_orders = true;
  // The fleet stores these three without interpreting them. A new model or size replaces the pooled machines.
  std::string model = {};
  std::string size = {};
  std::string document = {};

  bool operator==(const ScaleSetSpec&) const = default;
};

struct PoolSpec {
  ResourceId id = {};
  std::string location = {};
  uint64_t max_ready = 0;
  uint64_t min_ready = 0;
  uint64_t delay_ms = 0;
  Power power = Power::running;
  std::string document = {};
  HealthSpec health = {};
  // How many machines a rollout may take away at a time. With 0, a new model replaces them all at once.
  uint64_t max_unavailable = 0;
  bool max_unavailable_is_percent = false;
  std::array<uint64_t, 3> state_percents = {};  // by Power; they add up to 100, or are all 0 if `power` is to hold
  bool reuse_on_scale_in = false;
  std::string schedules = {};  // one on each line, as schedule.h writes them
  bool dynamic = false;
  double warm_percent = kDefaultWarmPercent;  // what dynamic sizing aims for

  [[nodiscard]] bool is_mixed() const { return (state_percents[0] | state_percents[1] | state_percents[2]) != 0; }
  bool operator==(const PoolSpec&) const = default;
};

struct EarlierModel {
  uint64_t version = 0;  // 0 for an empty slot
  std::string model = {};
  std::string size = {};

  bool operator==(const EarlierModel&) const = default;
};

// Each pair of a model and a size gets a version. Only a pool with rollouts keeps the earlier ones.
struct ModelHistory {
  uint64_t version = 1;  // of the scale set's spec
  uint64_t last_version = 1;
  uint64_t previous_version = 0;  // what a rollback restores; 0 for nothing
  std::array<EarlierModel, 2> earlier = {};

  [[nodiscard]] const EarlierModel* find(uint64_t earlier_version) const {
    for (const EarlierModel& slot : earlier) {
      if (slot.version == earlier_version && slot.version != 0) return &slot;
    }
    return nullptr;
  }
  [[nodiscard]] uint64_t bytes() const {
    uint64_t sum = 0;
    for (const EarlierModel& slot : earlier) sum += slot.model.size() + slot.size.size();
    return sum;
  }
  bool operator==(const ModelHistory&) const = default;
};

// What the operator asked for. A deleted scale set stays until its last machine is forgotten.
struct Definition {
  uint64_t serial = 0;
  ScaleSetSpec spec = {};
  PoolSpec pool = {};  // the most recent pool, which is kept after it is deleted
  bool has_pool = false;
  bool deleted = false;
  ModelHistory models = {};

  bool operator==(const Definition&) const = default;
};

// The machine hours and the cost that a pool has run up, as of `until_ms`.
struct Usage {
  uint64_t until_ms = 0;
  double machine_hours = 0;
  double cost = 0;

  bool operator==(const Usage&) const = default;
};

// The zones in which a create or a start has failed since the last create succeeded. The lists are of one length.
struct FailingZones {
  std::vector<std::string> names = {};
  std::vector<uint64_t> failure_counts = {};
  std::vector<uint64_t> retry_at_ms = {};  // 0 once the zone may be tried again
  std::string failure = {};                // the latest
  Action failed_action = Action::none;     // likewise

  bool operator==(const FailingZones&) const = default;
};

struct Rollout {
  RolloutState state = RolloutState::none;
  // These three are set while it is stuck.
  std::string failure = {};
  uint64_t failure_count = 0;
  uint64_t retry_at_ms = 0;  // 0 once a canary may be made

  [[nodiscard]] bool is_under_way() const { return state == RolloutState::rolling || state == RolloutState::stuck; }
  bool operator==(const Rollout&) const = default;
};

// The part of a scale set that changes with every claim. The fields from `warm` on are reset when it gets a new pool.
struct ScaleSetActivity {
  uint64_t serial = 0;
  uint64_t last_instance_id = 0;
  uint64_t warm = 0;  // instances that got a ready machine from the pool
  uint64_t cold = 0;  // instances that needed a new machine
  Usage usage = {};
  Action failed_action = Action::none;  // Action::none while the pool is healthy
  std::string failure = {};
  uint64_t paused_until_ms = 0;  // after a failed order, the pool adds no machines until then
  bool is_degraded = false;      // as the latest event says
  Waits waits = {};
  FailingZones failing_zones = {};
  Rollout rollout = {};
  bool is_uneven = false;  // from a zone's failure or the start of a rollout until each zone has its share again
  TargetState target = {};
  uint64_t failed_probes_in_a_row = 0;  // a failure of any other kind starts the count again

  void clear_failure() {
    failed_action = Action::none;
    failure.clear();
    failed_probes_in_a_row = 0;
  }

  bool operator==(const ScaleSetActivity&) const = default;
};

// A member of a scale set. If its machine fails to start, the instance moves to a new machine and keeps its id and
// name.
struct Instance {
  uint64_t id = 0;           // 0 if the machine has never been an instance
  uint64_t name_serial = 0;  // the serial of the instance's first machine, which gives it its name
  bool warm = false;
  bool claimed = false;
  uint64_t expires_ms = 0;
  std::string claim_key = {};
  uint64_t asked_ms = 0;         // 0 if it is not known
  bool has_run = false;          // its wait has been counted
  bool may_change_zone = false;  // nobody asked for its zone
  uint64_t failed_probes = 0;    // how many machines it has lost to a failed probe or start

  bool operator==(const Instance&) const = default;
};

// An order is recorded only when it is first leased. Before that it is derived from the machine's state
// (ScaleSet::next_action), so an order that is no longer wanted never has to be withdrawn.
//
// Each of the four times is a timer, and is 0 when it is not set.
struct Machine {
  uint64_t serial = 0;  // never reused; lower is older
  uint64_t scale_set = 0;
  std::string zone = {};
  Role role = Role::pooled;
  Power power = Power::absent;  // as last reported
  Instance instance = {};
  std::string details = {};
  Action open_order = Action::none;
  uint64_t order_count = 0;   // orders are numbered from 1
  uint64_t create_count = 0;  // orders 1 to create_count were creates
  bool delete_again = false;  // a late order may have remade the machine during the open delete
  // The latest order that was leased more than once. Only up to it can a second result be more than a repeat.
  uint64_t last_reoffered_order = 0;
  bool power_in_doubt = false;  // a provisioner that had lost its lease may have stopped or started the machine
  uint64_t lease_holder = 0;    // who leased the open order last; 0 if that provisioner gave no name
  uint64_t lease_until_ms = 0;
  uint64_t retry_at_ms = 0;   // after a failed or throttled order, none is offered until then
  uint64_t settle_at_ms = 0;  // the end of the pool's delay after a create
  uint64_t forget_at_ms = 0;  // when a deleted machine's record is dropped
  MachineHealth health = {};
  uint64_t wanted_since_ms = 0;  // not a timer: set while a pool with a moving target waits for it to be ready

  uint64_t model_version = 0;     // what it is made from; 0 if that was not recorded, which in a pool means version 1
  Power kept_as = Power::absent;  // the state that it waits in, if its pool is mixed
  Purpose purpose = Purpose::fill;
  uint64_t reuse_count = 0;  // how often it has returned to the pool

  bool operator==(const Machine&) const = default;
};

// The fleet's time, and the last serials that it gave out. None of them ever goes back.
struct Counters {
  uint64_t now_ms = 0;
  uint64_t last_scale_set = 0;
  uint64_t last_machine = 0;
};

// A whole fleet, or what has changed in one.
struct Records {
  Counters counters = {};
  std::vector<std::string> subscriptions = {};  // registered, in lower case
  std::vector<Definition> definitions = {};
  std::vector<ScaleSetActivity> activities = {};
  std::vector<Machine> machines = {};
  std::vector<uint64_t> forgotten_scale_sets = {};
  std::vector<uint64_t> forgotten_machines = {};
  MachineKind machine_kind = MachineKind::unknown;  // the fleet itself neither reads nor sets this
  std::vector<Event> events = {};
  std::vector<uint64_t> forgotten_events = {};
  std::vector<DemandHistory> demand_histories = {};
};

}  // namespace sluice::pools
