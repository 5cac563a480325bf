#include "io/pools/views.h"

#include <fmt/format.h>

#include "engine/pools/pool_target.h"
#include "engine/pools/rollouts.h"
#include "io/base/json_writer.h"
#include "io/pools/bodies.h"
#include "io/pools/names.h"
#include "io/pools/target_json.h"
#include "io/pools/unknown_properties.h"

namespace sluice::pools {
namespace {

constexpr int kCostDigits = 12;

JsonRaw json_or_null(const std::string& json) { return {json.empty() ? "null" : std::string_view(json)}; }

std::string_view state_name(const ScaleSet& set, const Machine& machine) {
  return kStateNames[static_cast<size_t>(set.state_of(machine))];
}

void write_identity(JsonWriter& json, const ResourceId& id, std::string_view type, std::string_view location) {
  json.member("id", id_text(id, type));
  json.member("name", id.name);
  json.member("type", type);
  json.member("location", location);
}

std::string target_warning(const ScaleSet& set) {
  if (set.target() != 0) return "";
  if (set.pool.dynamic ? set.pool.max_ready != 0 : has_moving_target(set.pool)) return "";
  return fmt::format(
      "the pool's target is 0, because maxReadyCapacity ({}) is not above the instance "
      "count ({}) and minReadyCapacity is 0; raise one of them to keep machines ready",
      set.pool.max_ready, set.instances.size());
}

void write_state_and_warning(JsonWriter& json, const ScaleSet& set) {
  json.member("provisioningState", set.has_pool ? "Succeeded" : "Deleting");
  if (!set.has_pool) return json.member("warning", nullptr);
  const std::string unknown = unknown_properties_in(set.pool.document, BodyKind::pool);
  const std::string target = target_warning(set);
  write_string_or_null(json, "warning", unknown + (unknown.empty() || target.empty() ? "" : " Also, ") + target);
}

// Azure gives a zone as a number here, though as a string everywhere else.
void write_zone_summary(JsonWriter& json, const Zone& zone) {
  const bool is_number = zone.name.size() == 1 && std::isdigit(zone.name.front()) != 0;
  json.begin_object();
  is_number ? json.member("zone", JsonRaw{zone.name}) : write_string_or_null(json, "zone", zone.name);
  json.begin_array("instanceCountsByState");
  for (size_t state = 0; state < kStateNames.size(); ++state) {
    json.begin_object();
    json.member("state", kStateNames[state]);
    json.member("count", zone.pool_states[state]);
    json.end_object();
  }
  json.end_array();
  json.end_object();
}

void write_failing_zones(JsonWriter& json, const ScaleSet& set) {
  if (set.activity.failing_zones.names.empty()) return;
  json.begin_array("failingZones");
  for (const Zone& zone : set.zones) {
    if (set.is_failing(zone)) json.value(zone.name);
  }
  json.end_array();
}

void write_rollout(JsonWriter& json, const ScaleSet& set) {
  const Rollout& rollout = set.activity.rollout;
  if (rollout.state == RolloutState::none) return;
  const bool is_rollback = set.models.previous_version == 0;
  json.begin_object("rollout");
  if (rollout.state == RolloutState::complete) {
    json.member("state", is_rollback ? "RolledBack" : "Complete");
  } else {
    json.member("state", rollout.state == RolloutState::stuck ? "Stuck" : is_rollback ? "RollingBack" : "Rolling");
  }
  json.member("newReady", set.ready_count() - set.old_ready_count);
  json.member("oldReady", set.old_ready_count);
  json.member("maxUnavailable", most_unavailable(set));
  json.member("canRollBack", !is_rollback);
  write_string_or_null(json, "failure", rollout.failure);
  json.end_object();
}

}  // namespace

std::string scale_set_view(const ScaleSet& set) {
  const std::string patch = json_object([&](JsonWriter& json) {
    write_identity(json, set.spec.id, kScaleSetType, set.spec.location);
    json.begin_object("sku");
    json.member("capacity", set.instances.size());
    json.end_object();
    json.begin_object("properties");
    json.member("provisioningState", "Succeeded");
    write_string_or_null(json, "warning", unknown_properties_in(set.spec.document, BodyKind::scale_set));
    json.end_object();
  });
  return merged_without_secrets(set.spec.document, patch);
}

std::string pool_view(const ScaleSet& set) {
  const std::string patch = json_object([&](JsonWriter& json) {
    write_identity(json, set.pool.id, kPoolType, set.pool.location);
    json.begin_object("properties");
    write_state_and_warning(json, set);
    json.member("virtualMachineState",
                set.pool.is_mixed() ? kMixedStateName : kPowerNames[static_cast<size_t>(set.pool.power)]);
    json.begin_object("elasticityProfile");
    json.member("minReadyCapacity", set.pool.min_ready);
    write_schedules(json, set.pool);
    json.end_object();
    json.end_object();
  });
  return merged(set.pool.document, patch);
}

std::string runtime_view(const ScaleSet& set, const FleetState& fleet_state, const std::string& trouble) {
  return json_object([&](JsonWriter& json) {
    json.member("id", id_text(set.pool.id, kPoolType) + "/runtimeViews/latest");
    json.member("name", "latest");
    json.member("type", json_plain(kPoolType, "/runtimeViews"));
    json.begin_object("properties");
    json.begin_array("instanceCountSummary");
    for (const Zone& zone : set.zones) write_zone_summary(json, zone);
    json.end_array();
    json.begin_object("status");
    json.member("code", trouble.empty() ? "HealthState/healthy" : "HealthState/degraded");
    json.member("message", trouble.empty() ? "the pool is healthy" : trouble);
    json.end_object();
    write_state_and_warning(json, set);
    json.member("target", set.target());
    json.member("ready", set.ready_count());
    json.member("instances", set.instances.size());
    json.member("deleting", set.retired_count);
    json.member("warm", set.activity.warm);
    json.member("cold", set.activity.cold);
    write_failing_zones(json, set);
    write_rollout(json, set);
    const Prices& prices = fleet_state.prices();
    json.member("costPerHour", JsonSignificant{set.cost_per_hour(prices), kCostDigits});
    json.member("costTotal", JsonSignificant{set.usage_at(fleet_state.now_ms(), prices).cost, kCostDigits});
    write_target_members(json, set, fleet_state);
    json.end_object();
  });
}

std::string instance_view(const ScaleSet& set, const Machine& machine) {
  const Instance& instance = machine.instance;
  return json_object([&](JsonWriter& json) {
    json.member("name", set.machine_name(instance.name_serial));
    json.member("instanceId", std::to_string(instance.id));
    json.member("machine", set.machine_name(machine.serial));
    write_string_or_null(json, "zone", machine.zone);
    json.member("state", state_name(set, machine));
    json.member("source", instance.warm ? "warm" : "cold");
    json.member("claimed", instance.claimed);
    json.member("details", json_or_null(machine.details));
  });
}

std::string pooled_machine_view(const ScaleSet& set, const Machine& machine) {
  return json_object([&](JsonWriter& json) {
    json.member("name", set.machine_name(machine.serial));
    write_string_or_null(json, "zone", machine.zone);
    json.member("state", state_name(set, machine));
    json.member("ready", set.readiness_of(machine) == Readiness::ready);
    if (set.has_rollouts()) json.member("latestModelApplied", !set.has_old_model(machine));
    json.member("details", json_or_null(machine.details));
  });
}

std::string order_view(const Order& order, double lease_seconds) {
  const ScaleSet& set = *order.scale_set;
  const EarlierModel* const earlier = earlier_model_of(set, *order.machine);
  return json_object([&](JsonWriter& json) {
    json.member("id", order_id_text(order.id()));
    json.member("action", kActionNames[static_cast<size_t>(order.action())]);
    json.member("machine", set.machine_name(order.machine->serial));
    write_string_or_null(json, "zone", order.machine->zone);
    json.member("location", set.spec.location);
    json.member("scaleSet", id_text(set.spec.id, kScaleSetType));
    write_string_or_null(json, "size", earlier != nullptr ? earlier->size : set.spec.size);
    json.member("model", json_or_null(earlier != nullptr ? earlier->model : set.spec.model));
    json.member("details", json_or_null(order.machine->details));
    if (order.action() == Action::probe)
      json.member("state", kPowerNames.at(static_cast<size_t>(order.machine->power)));
    json.member("leaseSeconds", lease_seconds);
  });
}

void write_string_or_null(JsonWriter& json, std::string_view name, std::string_view text) {
  text.empty() ? json.member(name, nullptr) : json.member(name, text);
}

std::string list_view(std::string_view name, const std::vector<std::string>& views) {
  return json_object([&](JsonWriter& json) {
    json.begin_array(name);
    for (const std::string& view : views) json.value(JsonRaw{view});
    json.end_array();
  });
}

}  // namespace sluice::pools
