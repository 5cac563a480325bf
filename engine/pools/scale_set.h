// A scale set's records, with the indexes that make each step cost the same however many machines there are.
#pragma once

#include <array>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "engine/pools/prices.h"
#include "engine/pools/records.h"

namespace sluice::pools {

// What a machine shows. The first three are those of Power.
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

// How far a pooled machine has come.
enum class Readiness : uint8_t { not_ordered, creating, created, stopping, ready };

struct Zone {
  std::string name;
  bool offered = true;  // false once the scale set no longer lists it
  // Least ready first and, among equals, youngest first: trim from the front and hand out from the back.
  std::map<std::pair<Readiness, uint64_t>, const Machine*> pooled = {};
  std::map<uint64_t, const Machine*> unclaimed = {};  // instances, in the order in which scale-in takes them
  uint64_t instance_count = 0;
  uint64_t ready_count = 0;
  std::array<uint64_t, kStateNames.size()> pool_states = {};
};

// Orders wait in lanes, by what they pay, so that one empty bucket holds up no other kind of order.
enum class LaneKind : uint8_t {
  instance_again,
  instance_create,
  instance_start,
  again,
  delete_again,
  instance_delete,
  pool_delete,
  pool_create,
  pool_start,
  pool_stop,
  none,
};

struct Lane {
  std::map<uint64_t, const Machine*> waiting = {};  // by serial
  uint64_t turn = 0;
  uint64_t throttled_until_ms = 0;
};

struct ScaleSet : Definition {
  Tally tally = {};
  std::vector<Zone> zones = {};
  std::map<uint64_t, const Machine*> instances = {};  // by Instance::name_serial
  std::unordered_map<std::string, const Machine*> claims = {};
  std::array<Lane, static_cast<size_t>(LaneKind::none)> lanes = {};
  uint64_t machine_count = 0;  // in any role
  uint64_t claimed_count = 0;
  uint64_t running_count = 0;  // of the machines that the pool pays for
  uint64_t stopped_count = 0;

  [[nodiscard]] uint64_t target() const;
  [[nodiscard]] uint64_t ready_count() const;
  [[nodiscard]] uint64_t pooled_count() const;
  [[nodiscard]] bool healthy() const { return tally.failed_action == Action::none; }
  [[nodiscard]] double cost_per_hour(const Prices& prices) const;
  [[nodiscard]] Usage usage_at(uint64_t now_ms, const Prices& prices) const;
  [[nodiscard]] std::vector<const Machine*> pooled_machines() const;
  [[nodiscard]] std::string machine_name(uint64_t machine_serial) const;

  // About one of its machines.
  [[nodiscard]] Action next_action(const Machine& machine) const;  // open, or called for
  [[nodiscard]] State state_of(const Machine& machine) const;
  [[nodiscard]] Readiness readiness_of(const Machine& machine) const;
  [[nodiscard]] LaneKind lane_of(const Machine& machine) const;
  [[nodiscard]] uint64_t scale_in_rank(const Machine& machine) const;  // lowest goes first
};

}  // namespace sluice::pools
