#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/pools/scale_set.h"

namespace sluice::pools {

// Owns the records and keeps every index true to them. It has no rules of its own: those are the Fleet's.
// Records change only through these methods, so a fleet that is read back from its ledger is the same fleet.
class Books {
 public:
  struct LaneId {
    ScaleSet* scale_set;
    LaneKind kind;
  };
  using Rotation = std::map<uint64_t, LaneId>;             // the lanes in which orders wait, by turn
  using Timers = std::set<std::pair<uint64_t, uint64_t>>;  // when, and whose serial

  // Throws std::runtime_error if the records contradict each other.
  Books(Records records, const Prices& prices, bool note_changes);
  Books(const Books&) = delete;
  Books& operator=(const Books&) = delete;

  [[nodiscard]] uint64_t now_ms() const { return counters_.now_ms; }
  void set_time(uint64_t now_ms) { counters_.now_ms = std::max(counters_.now_ms, now_ms); }
  [[nodiscard]] const Prices& prices() const { return prices_; }
  void set_prices(const Prices& prices);

  [[nodiscard]] bool is_registered(std::string_view subscription) const;
  void register_subscription(std::string_view subscription);

  // These return null for what does not exist. By name, a deleted scale set or pool is not found.
  [[nodiscard]] ScaleSet* scale_set_named(const ResourceId& id) const;
  [[nodiscard]] ScaleSet* scale_set_with_pool(const ResourceId& pool_id) const;
  [[nodiscard]] const Machine* machine(uint64_t serial) const;
  [[nodiscard]] ScaleSet& scale_set(uint64_t serial) { return scale_sets_.at(serial); }
  [[nodiscard]] const std::unordered_map<uint64_t, ScaleSet>& scale_sets() const { return scale_sets_; }
  [[nodiscard]] std::vector<const ScaleSet*> pools_by_name() const;

  // Adds a scale set if the serial is 0, or else changes one.
  ScaleSet& define(Definition definition);
  void forget_if_finished(ScaleSet& set);
  Tally& edit_tally(ScaleSet& set);
  void pause(ScaleSet& set, uint64_t until_ms);  // 0 ends the pause

  // Gives the machine its serial, and its name to an instance that has none.
  const Machine& add(ScaleSet& set, Machine machine);
  void forget(ScaleSet& set, const Machine& machine);
  template <class Change>
  void edit(ScaleSet& set, const Machine& machine, const Change& change) {
    note_change(set, machine);
    index(set, machine, false);
    change(const_cast<Machine&>(machine));
    index(set, machine, true);
  }

  [[nodiscard]] const Timers& machine_timers() const { return machine_timers_; }
  [[nodiscard]] const Timers& pause_timers() const { return pause_timers_; }
  // Scale-outs, then all the rest.
  [[nodiscard]] const std::array<Rotation, 2>& rotations() const { return rotations_; }
  void send_to_back(LaneId id);

  [[nodiscard]] bool has_changes() const;
  [[nodiscard]] Records take_changes();

 private:
  void index(ScaleSet& set, const Machine& machine, bool present);
  void index_lane(ScaleSet& set, const Machine& machine, bool present);
  void index_names(ScaleSet& set, bool present);
  void note_change(ScaleSet& set, const Machine& machine);
  Rotation& rotation_of(LaneKind kind) { return rotations_[kind < LaneKind::again ? 0 : 1]; }

  Counters counters_;
  Prices prices_;
  std::set<std::string> subscriptions_;
  std::unordered_map<uint64_t, ScaleSet> scale_sets_;
  std::unordered_map<uint64_t, Machine> machines_;

  std::unordered_map<std::string, ScaleSet*> by_name_;
  std::map<std::string, ScaleSet*> by_pool_name_;
  Timers machine_timers_;
  Timers pause_timers_;
  std::array<Rotation, 2> rotations_;
  uint64_t last_turn_ = 0;

  bool note_changes_;
  std::vector<std::string> new_subscriptions_;
  std::set<uint64_t> changed_definitions_;
  std::set<uint64_t> changed_tallies_;
  std::set<uint64_t> changed_machines_;
};

}  // namespace sluice::pools
