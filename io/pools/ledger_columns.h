// The ledger's schema: each record's table and columns. The first column is the key. A released version never changes,
// and tests/pools holds a ledger of each. The journal's rows have the same columns.
//
// A column that came with version 3 is listed in `columns_of_version_3`, and an older row gets the record's default for
// it. A table that came with it has `kFirstVersion`, is named in ledger.cpp, and has a kind of row in journal_rows.cpp.
// A column is a number below 2^63, an enum, a bool, a double, a string, or a vector of such numbers.
#pragma once

#include "engine/pools/records.h"
#include "io/database/database.h"

namespace sluice::pools {

inline constexpr uint64_t kSchemaVersion = 3;
inline constexpr uint64_t kApplicationId = 0x536c506c;  // "SlPl"

// Version 2 added the table `header`, and these columns of `machines`, which are 0 for an older machine.
inline constexpr std::array<std::string_view, 3> kColumnsOfVersion2 = {"last_reoffered_order", "power_in_doubt",
                                                                       "lease_holder"};

// What the ledger knows about itself.
struct LedgerHeader {
  uint64_t commit_count = 0;
  uint64_t checksum = 0;  // the XOR of the checksums of all other tables' rows
  MachineKind machine_kind = MachineKind::unknown;
};

template <class Record>
struct Table;

template <>
struct Table<LedgerHeader> {
  static constexpr const char* kName = "header";
  static constexpr uint64_t kFirstVersion = 2;
  static void columns(auto& header, auto&& column) {
    uint64_t only_row = 1;
    column("only_row", only_row);
    column("commit_count", header.commit_count);
    column("checksum", header.checksum);
    column("machine_kind", header.machine_kind);
  }
};

template <>
struct Table<Counters> {
  static constexpr const char* kName = "counters";
  static void columns(auto& counters, auto&& column) {
    uint64_t only_row = 1;
    column("only_row", only_row);
    column("now_ms", counters.now_ms);
    column("last_scale_set", counters.last_scale_set);
    column("last_machine", counters.last_machine);
  }
};

template <>
struct Table<std::string> {
  static constexpr const char* kName = "subscriptions";
  static void columns(auto& subscription, auto&& column) { column("subscription", subscription); }
};

template <>
struct Table<Definition> {
  static constexpr const char* kName = "scale_sets";
  static void columns(auto& set, auto&& column) {
    column("serial", set.serial);
    column("deleted", set.deleted);
    column("subscription", set.spec.id.subscription);
    column("resource_group", set.spec.id.group);
    column("name", set.spec.id.name);
    column("location", set.spec.location);
    column("zones", set.spec.zones);
    column("scale_in", set.spec.scale_in);
    column("fault_domains", set.spec.fault_domains);
    column("uniform", set.spec.uniform);
    column("autoscale", set.spec.autoscale);
    column("hibernation", set.spec.hibernation);
    column("ephemeral_disk", set.spec.ephemeral_disk);
    column("pace_orders", set.spec.pace_orders);
    column("model", set.spec.model);
    column("size", set.spec.size);
    column("document", set.spec.document);
    column("has_pool", set.has_pool);
    column("pool_subscription", set.pool.id.subscription);
    column("pool_resource_group", set.pool.id.group);
    column("pool_name", set.pool.id.name);
    column("pool_location", set.pool.location);
    column("pool_max_ready", set.pool.max_ready);
    column("pool_min_ready", set.pool.min_ready);
    column("pool_delay_ms", set.pool.delay_ms);
    column("pool_power", set.pool.power);
    column("pool_document", set.pool.document);
  }
  static void columns_of_version_3(auto& set, auto&& column) {
    column("pool_probe_every_ms", set.pool.health.probe_every_ms);
    column("pool_probe_on_claim", set.pool.health.probe_on_claim);
    column("pool_max_age_ms", set.pool.health.max_age_ms);
    column("pool_overdue_ms", set.pool.health.overdue_ms);
    column("pool_max_unavailable", set.pool.max_unavailable);
    column("pool_max_unavailable_is_percent", set.pool.max_unavailable_is_percent);
    column("pool_running_percent", set.pool.state_percents[0]);
    column("pool_deallocated_percent", set.pool.state_percents[1]);
    column("pool_hibernated_percent", set.pool.state_percents[2]);
    column("pool_reuse_on_scale_in", set.pool.reuse_on_scale_in);
    column("model_version", set.models.version);
    column("last_model_version", set.models.last_version);
    column("previous_model_version", set.models.previous_version);
    column("earlier_version_1", set.models.earlier[0].version);
    column("earlier_model_1", set.models.earlier[0].model);
    column("earlier_size_1", set.models.earlier[0].size);
    column("earlier_version_2", set.models.earlier[1].version);
    column("earlier_model_2", set.models.earlier[1].model);
    column("earlier_size_2", set.models.earlier[1].size);
    column("pool_schedules", set.pool.schedules);
    column("pool_dynamic", set.pool.dynamic);
    column("pool_warm_percent", set.pool.warm_percent);
  }
};

template <>
struct Table<ScaleSetActivity> {
  static constexpr const char* kName = "tallies";
  static void columns(auto& activity, auto&& column) {
    column("serial", activity.serial);
    column("last_instance_id", activity.last_instance_id);
    column("warm", activity.warm);
    column("cold", activity.cold);
    column("usage_until_ms", activity.usage.until_ms);
    column("machine_hours", activity.usage.machine_hours);
    column("cost", activity.usage.cost);
    column("failed_action", activity.failed_action);
    column("failure", activity.failure);
    column("paused_until_ms", activity.paused_until_ms);
  }
  static void columns_of_version_3(auto& activity, auto&& column) {
    column("is_degraded", activity.is_degraded);
    column("wait_counts", activity.waits.counts);
    column("wait_total_ms", activity.waits.total_ms);
    column("failing_zones", activity.failing_zones.names);
    column("zone_failure_counts", activity.failing_zones.failure_counts);
    column("zone_retry_at_ms", activity.failing_zones.retry_at_ms);
    column("zone_failure", activity.failing_zones.failure);
    column("zone_failed_action", activity.failing_zones.failed_action);
    column("failed_probes_in_a_row", activity.failed_probes_in_a_row);
    column("rollout_state", activity.rollout.state);
    column("rollout_failure", activity.rollout.failure);
    column("rollout_failure_count", activity.rollout.failure_count);
    column("rollout_retry_at_ms", activity.rollout.retry_at_ms);
    column("is_uneven", activity.is_uneven);
    column("review_at_ms", activity.target.review_at_ms);
    column("refill_usual_ms", activity.target.refill.usual_ms);
    column("refill_slowest_ms", activity.target.refill.slowest_ms);
    column("refill_earlier_slowest_ms", activity.target.refill.earlier_slowest_ms);
    column("refill_period_began_ms", activity.target.refill.period_began_ms);
    column("scheduled_horizon_ms", activity.target.scheduled.horizon_ms);
    column("scheduled_keep", activity.target.scheduled.keep);
    column("scheduled_covers_all", activity.target.scheduled.covers_all);
    column("demand_step", activity.target.demand.step);
    column("demand_step_count", activity.target.demand.step_count);
    column("demand_hour_steps", activity.target.demand.hour_steps);
    column("demand_hour_count", activity.target.demand.hour_count);
    column("demand_hour_squares", activity.target.demand.hour_squares);
    column("demand_hour_cold", activity.target.demand.hour_cold);
    column("demand_last_minutes", activity.target.demand.last_minutes);
    column("demand_last_minutes_usual", activity.target.demand.last_minutes_usual);
    column("demand_last_hour", activity.target.demand.last_hour);
    column("demand_last_hour_usual", activity.target.demand.last_hour_usual);
    column("demand_seen_instance_id", activity.target.demand.seen_instance_id);
    column("demand_seen_cold", activity.target.demand.seen_cold);
    column("demand_size", activity.target.demand.size);
    column("demand_surplus_steps", activity.target.demand.surplus_steps);
    column("demand_surplus_peak", activity.target.demand.surplus_peak);
  }
};

template <>
struct Table<DemandHistory> {
  static constexpr const char* kName = "demand_histories";
  static constexpr uint64_t kFirstVersion = 3;
  static void columns(auto& history, auto&& column) {
    column("serial", history.serial);
    column("weeks", history.weeks);
    column("mean_milli", history.mean_milli);
    column("variance_milli", history.variance_milli);
    column("latest_counts", history.latest_counts);
    column("burstiness", history.burstiness);
    column("caution", history.caution);
  }
};

template <>
struct Table<Machine> {
  static constexpr const char* kName = "machines";
  static void columns(auto& machine, auto&& column) {
    column("serial", machine.serial);
    column("scale_set", machine.scale_set);
    column("zone", machine.zone);
    column("role", machine.role);
    column("power", machine.power);
    column("instance_id", machine.instance.id);
    column("name_serial", machine.instance.name_serial);
    column("warm", machine.instance.warm);
    column("claimed", machine.instance.claimed);
    column("expires_ms", machine.instance.expires_ms);
    column("claim_key", machine.instance.claim_key);
    column("details", machine.details);
    column("open_order", machine.open_order);
    column("order_count", machine.order_count);
    column("create_count", machine.create_count);
    column("delete_again", machine.delete_again);
    column("lease_until_ms", machine.lease_until_ms);
    column("retry_at_ms", machine.retry_at_ms);
    column("settle_at_ms", machine.settle_at_ms);
    column("forget_at_ms", machine.forget_at_ms);
    column("last_reoffered_order", machine.last_reoffered_order);
    column("power_in_doubt", machine.power_in_doubt);
    column("lease_holder", machine.lease_holder);
  }
  static void columns_of_version_3(auto& machine, auto&& column) {
    column("asked_ms", machine.instance.asked_ms);
    column("has_run", machine.instance.has_run);
    column("may_change_zone", machine.instance.may_change_zone);
    column("failed_probes", machine.instance.failed_probes);
    column("created_ms", machine.health.created_ms);
    column("checked_ms", machine.health.checked_ms);
    column("due_ms", machine.health.due_ms);
    column("needs_probe", machine.health.needs_probe);
    column("is_aged", machine.health.is_aged);
    column("ordered_ms", machine.health.ordered_ms);
    column("leased_ms", machine.health.leased_ms);
    column("holder_name", machine.health.holder_name);
    column("holder_serves_all", machine.health.holder_serves_all);
    column("model_version", machine.model_version);
    column("kept_as", machine.kept_as);
    column("purpose", machine.purpose);
    column("reuse_count", machine.reuse_count);
    column("wanted_since_ms", machine.wanted_since_ms);
  }
};

template <>
struct Table<Event> {
  static constexpr const char* kName = "events";
  static constexpr uint64_t kFirstVersion = 3;
  static void columns(auto& event, auto&& column) {
    column("serial", event.serial);
    column("scale_set", event.scale_set);
    column("kind", event.kind);
    column("at_ms", event.at_ms);
    column("count", event.count);
    column("text", event.text);
  }
};

template <class Record>
void for_columns_of_version_3(Record& record, auto&& column) {
  using RecordTable = Table<std::remove_const_t<Record>>;
  if constexpr (requires { RecordTable::columns_of_version_3(record, column); }) {
    RecordTable::columns_of_version_3(record, column);
  }
}

template <class Record>
void for_columns(Record& record, auto&& column, uint64_t version = kSchemaVersion) {
  Table<std::remove_const_t<Record>>::columns(record, column);
  if (version >= 3) for_columns_of_version_3(record, column);
}

template <class Record>
constexpr uint64_t first_version_of() {
  if constexpr (requires { Table<Record>::kFirstVersion; }) return Table<Record>::kFirstVersion;
  return 1;
}

// The greatest number that a column of each enum may hold.
using sluice::greatest;
constexpr uint64_t greatest(Power) { return static_cast<uint64_t>(Power::absent); }
constexpr uint64_t greatest(Action) { return static_cast<uint64_t>(Action::probe); }
constexpr uint64_t greatest(ScaleInRule) { return static_cast<uint64_t>(ScaleInRule::oldest); }
constexpr uint64_t greatest(Role) { return static_cast<uint64_t>(Role::deleted); }
constexpr uint64_t greatest(Purpose) { return static_cast<uint64_t>(Purpose::canary); }
constexpr uint64_t greatest(RolloutState) { return static_cast<uint64_t>(RolloutState::complete); }
constexpr uint64_t greatest(MachineKind) { return static_cast<uint64_t>(MachineKind::simulated); }

}  // namespace sluice::pools
