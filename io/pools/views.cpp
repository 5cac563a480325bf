#include "io/pools/views.h"

#include <fmt/format.h>

#include "io/pools/bodies.h"
#include "io/pools/names.h"

namespace sluice::pools {
namespace {

std::string_view json_or_null(const std::string& json) { return json.empty() ? "null" : std::string_view(json); }
std::string string_or_null(const std::string& text) { return text.empty() ? "null" : json_string(text); }
std::string_view state_name(const ScaleSet& set, const Machine& machine) {
  return kStateNames[static_cast<size_t>(set.state_of(machine))];
}

std::string identity(const ResourceId& id, std::string_view type) {
  return fmt::format(R"("id":{},"name":{},"type":"{}")", json_string(id_text(id, type)), json_string(id.name), type);
}

std::string warning(const ScaleSet& set) {
  if (set.target() != 0) return "null";
  return fmt::format(R"("the pool's target is 0, because maxReadyCapacity ({}) is not above the instance count ({}) )"
                     R"(and minReadyCapacity is 0; raise one of them to keep machines ready")",
                     set.pool.max_ready, set.instances.size());
}

// Azure gives a zone as a number here, though as a string everywhere else.
std::string zone_summary(const Zone& zone) {
  std::vector<std::string> counts;
  counts.reserve(kStateNames.size());
  for (size_t state = 0; state < kStateNames.size(); ++state) {
    counts.push_back(fmt::format(R"({{"state":"{}","count":{}}})", kStateNames[state], zone.pool_states[state]));
  }
  const bool is_number = zone.name.size() == 1 && std::isdigit(zone.name.front()) != 0;
  return fmt::format(R"({{"zone":{},"instanceCountsByState":[{}]}})", is_number ? zone.name : string_or_null(zone.name),
                     fmt::join(counts, ","));
}

}  // namespace

std::string scale_set_view(const ScaleSet& set) {
  return merged(set.spec.document, fmt::format(R"({{{},"location":{},"sku":{{"capacity":{}}},)"
                                               R"("properties":{{"provisioningState":"Succeeded"}}}})",
                                               identity(set.spec.id, kScaleSetType), json_string(set.spec.location),
                                               set.instances.size()));
}

std::string pool_view(const ScaleSet& set) {
  return merged(set.pool.document,
                fmt::format(R"({{{},"location":{},"properties":{{"provisioningState":"Succeeded","warning":{},)"
                            R"("virtualMachineState":"{}","elasticityProfile":{{"minReadyCapacity":{}}}}}}})",
                            identity(set.pool.id, kPoolType), json_string(set.pool.location), warning(set),
                            kPowerNames[static_cast<size_t>(set.pool.power)], set.pool.min_ready));
}

std::string runtime_view(const ScaleSet& set, const Books& books) {
  std::vector<std::string> zones;
  zones.reserve(set.zones.size());
  for (const Zone& zone : set.zones) zones.push_back(zone_summary(zone));
  return fmt::format(
      R"({{"id":{},"name":"latest","type":"{}/runtimeViews","properties":{{"instanceCountSummary":[{}],)"
      R"("status":{{"code":"HealthState/{}","message":{}}},"provisioningState":"Succeeded","warning":{},)"
      R"("target":{},"ready":{},"instances":{},"warm":{},"cold":{},"costPerHour":{:.12g},"costTotal":{:.12g}}}}})",
      json_string(id_text(set.pool.id, kPoolType) + "/runtimeViews/latest"), kPoolType, fmt::join(zones, ","),
      set.healthy() ? "healthy" : "degraded", json_string(set.healthy() ? "the pool is healthy" : set.tally.failure),
      warning(set), set.target(), set.ready_count(), set.instances.size(), set.tally.warm, set.tally.cold,
      set.cost_per_hour(books.prices()), set.usage_at(books.now_ms(), books.prices()).cost);
}

// The names of machines and zones hold nothing that needs escaping.
std::string instance_view(const ScaleSet& set, const Machine& machine) {
  const Instance& instance = machine.instance;
  return fmt::format(R"({{"name":"{}","instanceId":"{}","machine":"{}","zone":{},"state":"{}","source":"{}",)"
                     R"("claimed":{},"details":{}}})",
                     set.machine_name(instance.name_serial), instance.id, set.machine_name(machine.serial),
                     string_or_null(machine.zone), state_name(set, machine), instance.warm ? "warm" : "cold",
                     instance.claimed, json_or_null(machine.details));
}

std::string pooled_machine_view(const ScaleSet& set, const Machine& machine) {
  return fmt::format(R"({{"name":"{}","zone":{},"state":"{}","ready":{},"details":{}}})",
                     set.machine_name(machine.serial), string_or_null(machine.zone), state_name(set, machine),
                     set.readiness_of(machine) == Readiness::ready, json_or_null(machine.details));
}

std::string order_view(const Order& order, double lease_seconds) {
  const ScaleSet& set = *order.scale_set;
  return fmt::format(R"({{"id":"{}","action":"{}","machine":"{}","zone":{},"location":{},"scaleSet":{},"size":{},)"
                     R"("model":{},"details":{},"leaseSeconds":{}}})",
                     order_id_text(order.id()), kActionNames[static_cast<size_t>(order.action())],
                     set.machine_name(order.machine->serial), string_or_null(order.machine->zone),
                     json_string(set.spec.location), json_string(id_text(set.spec.id, kScaleSetType)),
                     string_or_null(set.spec.size), json_or_null(set.spec.model), json_or_null(order.machine->details),
                     lease_seconds);
}

std::string list_view(std::string_view name, const std::vector<std::string>& views) {
  return fmt::format(R"({{"{}":[{}]}})", name, fmt::join(views, ","));
}

}  // namespace sluice::pools
