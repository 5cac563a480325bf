// Everything that a fleet knows, as plain values. The ledger saves these; all else is derived from them.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::pools {

inline constexpr uint64_t kMaxPoolSize = 10'000;
inline constexpr uint64_t kMaxInstances = 100'000;
inline constexpr size_t kMaxZones = 16;
inline constexpr uint64_t kLeaseMs = 60'000;
inline constexpr uint64_t kRetryMs = 30'000;
inline constexpr uint64_t kRememberMs = 3'600'000;  // a deleted machine, for late results and retried claims
inline constexpr double kHourMs = 3'600'000;

// The ledger holds the numbers of these enumerations: add only at the end.
enum class Power : uint8_t { running, deallocated, hibernated, absent };
enum class Action : uint8_t { create, start, deallocate, hibernate, remove, none };
enum class ScaleInRule : uint8_t { highest_id, newest, oldest };
enum class Role : uint8_t { pooled, instance, retired, deleted };

inline constexpr std::array<std::string_view, 3> kPowerNames = {"Running", "Deallocated", "Hibernated"};
inline constexpr std::array<std::string_view, 5> kActionNames = {"create", "start", "deallocate", "hibernate",
                                                                 "delete"};
inline constexpr std::array<std::string_view, 3> kScaleInRuleNames = {"Default", "NewestVM", "OldestVM"};

// ASCII lower case.
std::string folded(std::string_view text);

// Compared without regard to case, as Azure Resource Manager does.
struct ResourceId {
  std::string subscription = {};
  std::string group = {};
  std::string name = {};

  [[nodiscard]] std::string key() const { return folded(subscription + '/' + group + '/' + name); }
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
  // The fleet only compares and keeps these. A new model or size replaces the pooled machines.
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

  bool operator==(const PoolSpec&) const = default;
};

// What the operator asked for. A deleted scale set stays until its last machine is forgotten.
struct Definition {
  uint64_t serial = 0;
  ScaleSetSpec spec = {};
  PoolSpec pool = {};  // the latest, even if since deleted
  bool has_pool = false;
  bool deleted = false;

  bool operator==(const Definition&) const = default;
};

// What a pool's machines have used up to `until_ms`.
struct Usage {
  uint64_t until_ms = 0;
  double machine_hours = 0;
  double cost = 0;

  bool operator==(const Usage&) const = default;
};

// The part of a scale set that changes with every claim. All but the first two belong to its pool.
struct Tally {
  uint64_t serial = 0;
  uint64_t last_instance_id = 0;
  uint64_t warm = 0;
  uint64_t cold = 0;
  Usage usage = {};
  Action failed_action = Action::none;  // none: healthy
  std::string failure = {};
  uint64_t paused_until_ms = 0;

  bool operator==(const Tally&) const = default;
};

// A place in a scale set. It outlives a machine that fails to start.
struct Instance {
  uint64_t id = 0;           // 0: the machine has never left the pool
  uint64_t name_serial = 0;  // an instance is named after its first machine
  bool warm = false;
  bool claimed = false;
  uint64_t expires_ms = 0;
  std::string claim_key = {};

  bool operator==(const Instance&) const = default;
};

// An order exists from its first lease. Until then it is only what the machine's state calls for, so one that is no
// longer wanted needs no withdrawing. Each time below is 0 when nothing is awaited.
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
  uint64_t create_count = 0;  // its first so many orders were creates
  bool delete_again = false;  // a create may have finished after the open delete looked
  uint64_t lease_until_ms = 0;
  uint64_t retry_at_ms = 0;
  uint64_t settle_at_ms = 0;
  uint64_t forget_at_ms = 0;

  bool operator==(const Machine&) const = default;
};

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
  std::vector<Tally> tallies = {};
  std::vector<Machine> machines = {};
  std::vector<uint64_t> forgotten_scale_sets = {};
  std::vector<uint64_t> forgotten_machines = {};
};

}  // namespace sluice::pools
