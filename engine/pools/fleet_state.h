#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/pools/event_log.h"
#include "engine/pools/invariants.h"
#include "engine/pools/scale_set.h"
#include "engine/pools/schedule.h"

namespace sluice::pools {

// Owns the records and keeps every index in step with them. The rules of what should change are in Fleet. Records
// change only through these methods, which note each change for the ledger, so a fleet that is read back from its
// ledger equals the one that was saved.
class FleetState {
 public:
  struct OrderQueueId {
    ScaleSet* scale_set;
    OrderQueueKind kind;
  };
  // The queues that have orders waiting, in round-robin order. The key is OrderQueue::turn.
  using Rotation = std::map<uint64_t, OrderQueueId>;
  // Scale sets by ResourceId::key.
  using Names = std::map<std::string, ScaleSet*>;
  // Pairs of a due time and the serial of a machine or a scale set, earliest first.
  using Timers = std::set<std::pair<uint64_t, uint64_t>>;

  // Throws std::runtime_error if the records contradict each other.
  FleetState(Records records, const Prices& prices, bool note_changes, bool is_watched = true,
             TimeZones zones = nullptr);
  FleetState(const FleetState&) = delete;
  FleetState& operator=(const FleetState&) = delete;

  [[nodiscard]] uint64_t now_ms() const { return counters_.now_ms; }
  void set_time(uint64_t now_ms) { counters_.now_ms = std::max(counters_.now_ms, now_ms); }
  [[nodiscard]] uint64_t unix_ms() const {
    return std::max<int64_t>(static_cast<int64_t>(now_ms()) + calendar_offset_ms_, 0);
  }
  [[nodiscard]] int64_t calendar_offset_ms() const { return calendar_offset_ms_; }
  void set_calendar_offset_ms(int64_t offset_ms) { calendar_offset_ms_ = offset_ms; }
  [[nodiscard]] TimeZones time_zones() const { return time_zones_; }
  [[nodiscard]] const Prices& prices() const { return prices_; }
  void set_prices(const Prices& prices);

  [[nodiscard]] bool is_registered(std::string_view subscription) const;
  void register_subscription(std::string_view subscription);

  // These three return null for what does not exist. The lookups by name do not find a deleted scale set or pool.
  [[nodiscard]] ScaleSet* scale_set_named(const ResourceId& id) const;
  [[nodiscard]] ScaleSet* scale_set_with_pool(const ResourceId& pool_id) const;
  [[nodiscard]] const Machine* machine(uint64_t serial) const;
  [[nodiscard]] ScaleSet& scale_set(uint64_t serial) { return scale_sets_.at(serial); }
  [[nodiscard]] const std::unordered_map<uint64_t, ScaleSet>& scale_sets() const { return scale_sets_; }
  [[nodiscard]] const std::unordered_map<uint64_t, Machine>& machines() const { return machines_; }
  [[nodiscard]] const Names& scale_sets_by_name() const { return by_name_; }
  [[nodiscard]] const Names& pools_by_name() const { return by_pool_name_; }

  // What FleetLimits bounds.
  [[nodiscard]] uint64_t subscription_count() const { return subscriptions_.size(); }
  [[nodiscard]] uint64_t machine_count() const { return machines_.size(); }
  [[nodiscard]] uint64_t document_bytes() const { return document_bytes_; }
  [[nodiscard]] uint64_t details_bytes() const { return details_bytes_; }

  // Adds a scale set if the serial is 0, or else changes one.
  ScaleSet& define(Definition definition);
  // Drops a deleted scale set once its last machine has been forgotten.
  void forget_if_finished(ScaleSet& set);
  ScaleSetActivity& edit_activity(ScaleSet& set);
  void pause(ScaleSet& set, uint64_t until_ms);  // 0 ends the pause
  // Applies `change` to the activity. Only so may it set the times at which a zone or a rollout is tried again.
  template <class Change>
  void edit_pauses(ScaleSet& set, const Change& change) {
    index_pauses(set, false);
    change(edit_activity(set));
    index_pauses(set, true);
  }
  uint64_t new_name_serial() { return ++counters_.last_machine; }  // which no machine will have
  void set_review(ScaleSet& set, uint64_t at_ms);                  // 0 for never
  DemandHistory& edit_demand_history(ScaleSet& set);

  // Gives the machine the next serial. If it is an instance with no name yet, the instance is named after it.
  const Machine& add(ScaleSet& set, Machine machine);
  void forget(ScaleSet& set, const Machine& machine);
  // Applies `change` to the machine, and files it again in every index.
  template <class Change>
  void edit(ScaleSet& set, const Machine& machine, const Change& change) {
    const MachineProgress before = begin_edit(set, machine);
    change(const_cast<Machine&>(machine));
    follow_change(set, const_cast<Machine&>(machine), before);
    end_edit(set, machine, before);
  }

  [[nodiscard]] const Timers& machine_timers() const { return machine_timers_; }
  [[nodiscard]] const Timers& pause_timers() const { return pause_timers_; }
  [[nodiscard]] const Timers& review_timers() const { return review_timers_; }
  // The first rotation holds the queues whose orders bring up an instance, and the second holds all the others.
  [[nodiscard]] const std::array<Rotation, 2>& rotations() const { return rotations_; }
  [[nodiscard]] const std::array<Rotation, 2>& probe_rotations() const { return probe_rotations_; }
  void send_to_back(OrderQueueId id);

  // Adds to the history of the scale set's pool, if it has one. `kind` is one word, and `text` a sentence. Set `merges`
  // for what can happen many times a minute.
  void record(ScaleSet& set, std::string_view kind, std::string text, bool merges = false);
  [[nodiscard]] const EventLog& events() const { return events_; }
  void forget_events(const ScaleSet& set) { events_.forget(set.serial); }
  [[nodiscard]] bool is_watched() const { return is_watched_; }

  // Polls are not saved. Silence counts from the first time that the fleet is given, so a restart raises no alarm.
  void start_watching(uint64_t now_ms) {
    watched_since_ms_ = watched_since_ms_.value_or(std::max(now_ms, counters_.now_ms));
  }
  [[nodiscard]] uint64_t watched_since_ms() const { return watched_since_ms_.value_or(now_ms()); }
  void note_poll(ScaleSet* set, bool offers_probes, uint64_t until_ms);  // null for all scale sets
  [[nodiscard]] Polls polls_of(const ScaleSet& set) const;
  [[nodiscard]] bool are_probes_offered(const ScaleSet& set) const {
    return now_ms() < polls_of(set).probing_ms + kProbePatienceMs;
  }
  // The scale sets whose pool has been deleted, and still has machines. By serial.
  [[nodiscard]] std::vector<const ScaleSet*> deleting_pools() const;

  [[nodiscard]] bool has_changes() const;
  [[nodiscard]] Records take_changes();

 private:
  void load_scale_set(Definition definition);
  void load_machine(Machine record);
  void load_target(ScaleSet& set);
  void require_distinct_names() const;
  ScaleSet& loaded_scale_set(uint64_t serial);

  MachineProgress begin_edit(ScaleSet& set, const Machine& machine);
  void end_edit(ScaleSet& set, const Machine& machine, const MachineProgress& before);
  void time_refill(ScaleSet& set, Machine& machine);
  void follow_change(ScaleSet& set, Machine& machine, const MachineProgress& before);
  void follow_instance(ScaleSet& set, Machine& machine, bool is_new);
  void record_hand_out(ScaleSet& set, const Machine& machine);
  // Each adds its subject to the indexes if `present` is set, and otherwise removes it.
  void index(ScaleSet& set, const Machine& machine, bool present);
  void index_queue(ScaleSet& set, const Machine& machine, bool present);
  void index_health(ScaleSet& set, const Machine& machine, bool present) const;
  void index_pooled(ScaleSet& set, Zone& zone, const Machine& machine, bool present);
  void index_pauses(const ScaleSet& set, bool present);
  void index_definition(ScaleSet& set, bool present);
  void note_change(ScaleSet& set, const Machine& machine);
  Rotation& rotation_of(OrderQueueKind kind) {
    if (kind == OrderQueueKind::instance_probe) return probe_rotations_[0];
    if (kind == OrderQueueKind::pool_probe) return probe_rotations_[1];
    return rotations_[kind < OrderQueueKind::other_reoffered ? 0 : 1];
  }

  Counters counters_;
  Prices prices_;
  TimeZones time_zones_;
  int64_t calendar_offset_ms_ = 0;
  std::set<std::string> subscriptions_;
  std::unordered_map<uint64_t, ScaleSet> scale_sets_;
  std::unordered_map<uint64_t, Machine> machines_;

  Names by_name_;
  Names by_pool_name_;
  uint64_t document_bytes_ = 0;
  uint64_t details_bytes_ = 0;
  Timers machine_timers_;
  Timers pause_timers_;
  Timers review_timers_;
  std::array<Rotation, 2> rotations_;
  std::array<Rotation, 2> probe_rotations_;
  uint64_t last_turn_ = 0;

  EventLog events_;
  bool is_watched_;
  std::optional<uint64_t> watched_since_ms_;
  Polls polls_;

  bool note_changes_;
  std::vector<std::string> new_subscriptions_;
  std::set<uint64_t> changed_definitions_;
  std::set<uint64_t> changed_activities_;
  std::set<uint64_t> changed_demand_histories_;
  std::set<uint64_t> changed_machines_;
};

}  // namespace sluice::pools
