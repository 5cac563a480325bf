#include "tools/pool/pool_text.h"

#include <fmt/format.h>

#include "io/base/text.h"
#include "io/pools/bodies.h"
#include "tables/routes/route_pattern.h"
#include "tools/pool/health_text.h"
#include "tools/pool/json_values.h"
#include "tools/report/text_table.h"

namespace sluice::pools {
namespace {

using Json = nlohmann::json;

// `extra_key` names the member that gets a column besides the usual ones.
TextTable machine_table(Json machines, const char* heading, const char* extra_key, Json ages = {}) {
  TextTable table{{{heading}, {"zone"}, {"state"}, {extra_key}, {"details"}}};
  if (!ages.is_null()) table.columns.insert(table.columns.end() - 1, {"age", Align::right});
  for (Json& machine : machines) {
    std::vector<std::string>& row = table.rows.emplace_back();
    for (const char* key : {"name", "zone", "state", extra_key, "details"}) row.push_back(text_of(machine[key]));
    if (machine["latestModelApplied"] == false) row.front() += " (old)";
    if (ages.is_null()) continue;
    row.insert(row.end() - 1, duration_or_dash(ages[text_of(machine.value("machine", machine["name"]))]));
  }
  return table;
}

std::string rollout_progress(Json& view) {
  Json& rollout = view["rollout"];
  const std::string state = text_of(rollout["state"]);
  return fmt::format("rollout {}: {} new and {} old machines are ready, of {}{}", state, text_of(rollout["newReady"]),
                     text_of(rollout["oldReady"]), text_of(view["target"]),
                     state == "Stuck" ? "; `sluice pool rollback` takes it back" : "");
}

std::string replacement_settings(Json pool) {
  const auto member_of = [&](const char* object, const char* name) {
    return pool[object].is_object() ? pool[object][name] : Json();
  };
  std::vector<std::string> settings;
  if (pool["virtualMachineState"] == kMixedStateName) {
    for (size_t state = 0; state < kPowerNames.size(); ++state) {
      const Json percent = member_of("vmStateDistribution", kPercentNames[state]);
      if (!percent.is_null()) settings.push_back(fmt::format("{}% {}", text_of(percent), kPowerNames[state]));
    }
  }
  if (const Json most = member_of("rolloutPolicy", "maxUnavailable"); !most.is_null()) {
    settings.push_back("rolls out by " + text_of(most));
  }
  if (equal_folded(text_of(member_of("instanceReusePolicy", "reuseOnScaleIn")), "true")) {
    settings.emplace_back("reuses instances on scale-in");
  }
  return settings.empty() ? "" : printable_message(fmt::to_string(fmt::join(settings, ", "))) + '\n';
}

}  // namespace

std::string pools_text(Json entries) {
  TextTable table{{{"pool"}, {"subscription/group"}, {"state"}, {"health"}}};
  for (const char* heading : {"min", "max", "target", "ready", "instances", "warm", "cold", "cost/h", "cost"}) {
    table.columns.push_back({heading, Align::right});
  }
  std::string notes;
  for (Json& entry : entries) {
    const std::string name = text_of(entry["pool"]["name"]);
    const std::vector<std::string> id = segments_of(text_of(entry["pool"]["id"]), false);
    Json& pool = entry["pool"]["properties"];
    Json& view = entry["runtimeView"]["properties"];
    const bool healthy = text_of(view["status"]["code"]) == "HealthState/healthy";
    std::vector<std::string>& row = table.rows.emplace_back();
    row = {name, id.at(1) + '/' + id.at(3), text_of(pool["virtualMachineState"]), healthy ? "healthy" : "degraded"};
    if (text_of(view["provisioningState"]) == "Deleting") {
      row.back() = "Deleting";
      notes +=
          printable_message(name + " is deleted; machines that are not gone yet: " + text_of(view["deleting"])) + '\n';
    }
    for (const char* key : {"minReadyCapacity", "maxReadyCapacity"}) {
      row.push_back(text_of(pool["elasticityProfile"][key]));
    }
    for (const char* key : {"target", "ready", "instances", "warm", "cold"}) row.push_back(text_of(view[key]));
    for (const char* key : {"costPerHour", "costTotal"}) row.push_back(fmt::format("{:.2f}", view[key].get<double>()));
    if (!healthy) notes += printable_message(name + " is degraded: " + text_of(view["status"]["message"])) + '\n';
    if (view.contains("rollout")) notes += printable_message(name + ": " + rollout_progress(view)) + '\n';
    if (!view["warning"].is_null()) notes += printable_message(name + ": " + text_of(view["warning"])) + '\n';
  }
  return to_text(table) + notes;
}

std::string pool_details_text(Json entry, const Json& ages) {
  Json& properties = entry["pool"]["properties"];
  std::string text = replacement_settings(properties);
  text += health_settings_text(properties["healthProfile"]);
  if (const std::string waits = waits_text(entry["waits"]); !waits.empty()) text += '\n' + waits;
  for (const TextTable& table : {machine_table(entry["machines"], "pooled", "ready", ages),
                                 machine_table(entry["instances"], "instance", "source", ages)}) {
    if (!table.rows.empty()) text += '\n' + to_text(table);
  }
  return text;
}

std::string instance_text(const Json& instance) {
  return to_text(machine_table(Json::array({instance}), "instance", "source"));
}

}  // namespace sluice::pools
