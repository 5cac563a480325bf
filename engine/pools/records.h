// Everything that a fleet knows, as plain values. The ledger saves these records, and every index is derived from them.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/pools/health_records.h"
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

  bool operator==(const PoolSpec&) const = default;
};

// What the operator asked for. A deleted scale set stays until its last machine is forgotten.
struct Definition {
  uint64_t serial = 0;
  ScaleSetSpec spec = {};
  PoolSpec pool = {};  // the most recent pool, which is kept after it is deleted
  bool has_pool = false;
  bool deleted = false;

  bool operator==(const Definition&) const = default;
};

// The machine hours and the cost that a pool has run up, as of `until_ms`.
struct Usage {
  uint64_t until_ms = 0;
  double machine_hours = 0;
  double cost = 0;

  bool operator==(const Usage&) const = default;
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
  uint64_t failed_probes = 0;    // how many dead machines it has moved off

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
};

}  // namespace sluice::pools
