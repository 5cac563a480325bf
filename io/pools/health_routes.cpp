#include "io/pools/health_routes.h"

#include <algorithm>
#include <numeric>

#include "io/admin/page.h"
#include "io/base/json_writer.h"
#include "io/pools/views.h"

namespace sluice::pools {
namespace {

double seconds_of(uint64_t duration_ms) { return static_cast<double>(duration_ms) / 1000; }

void write_seconds_since(JsonWriter& json, const char* name, uint64_t at_ms, uint64_t now_ms) {
  at_ms == 0 ? json.member(name, nullptr) : json.member(name, seconds_of(now_ms - std::min(now_ms, at_ms)));
}

const ScaleSet& pool_even_if_deleting(const Call& call) {
  const FleetState& state = call.fleet.fleet_state();
  const ResourceId id = call.id();
  if (state.scale_set_with_pool(id) == nullptr) {
    for (const ScaleSet* set : state.deleting_pools()) {
      if (set->pool.id.key() == id.key()) return *set;
    }
  }
  return call.pool();
}

std::string_view order_status(const ScaleSet& set, const Machine& machine, uint64_t now_ms) {
  if (machine.lease_until_ms != 0) return "leased";
  if (machine.open_order != Action::none) return "lapsed";
  if (machine.retry_at_ms != 0) return "delayed";
  const OrderQueueKind kind = set.queue_of(machine);
  if (kind == OrderQueueKind::none) return "waiting";
  return set.queues[static_cast<size_t>(kind)].throttled_until_ms > now_ms ? "throttled" : "waiting";
}

std::string open_order_view(const ScaleSet& set, const Machine& machine, uint64_t now_ms) {
  const MachineHealth& health = machine.health;
  const OrderQueueKind kind = set.queue_of(machine);
  // An order that follows from a change of the pool's state has no time of its own.
  uint64_t ordered_ms = health.ordered_ms != 0 ? health.ordered_ms : health.leased_ms;
  if (ordered_ms == 0 && kind != OrderQueueKind::none)
    ordered_ms = set.queues[static_cast<size_t>(kind)].waiting_since_ms;
  return json_object([&](JsonWriter& json) {
    write_string_or_null(
        json, "id", machine.open_order == Action::none ? "" : order_id_text({machine.serial, machine.order_count}));
    json.member("action", kActionNames[static_cast<size_t>(set.order_of(machine))]);
    json.member("machine", set.machine_name(machine.serial));
    write_string_or_null(json, "pool", set.pool.id.name);
    json.member("scaleSet", id_text(set.spec.id, kScaleSetType));
    write_string_or_null(json, "zone", machine.zone);
    json.member("status", order_status(set, machine, now_ms));
    write_string_or_null(json, "holder", health.holder_name);
    write_seconds_since(json, "openSeconds", ordered_ms, now_ms);
    write_seconds_since(json, "leasedSeconds", health.leased_ms, now_ms);
  });
}

RouteResult list_orders_of(const Call& call, const ScaleSet* only) {
  const FleetState& state = call.fleet.fleet_state();
  Page page(call.request);
  const uint64_t after = page.after_number();
  std::vector<const Machine*> machines;
  for (const auto& [serial, machine] : state.machines()) {
    if (serial <= after || (only != nullptr && machine.scale_set != only->serial)) continue;
    if (state.scale_sets().at(machine.scale_set).order_of(machine) != Action::none) machines.push_back(&machine);
  }
  const auto end = machines.begin() + static_cast<ptrdiff_t>(std::min(machines.size(), kMaxPageItems + 1));
  std::partial_sort(machines.begin(), end, machines.end(), [](auto* a, auto* b) { return a->serial < b->serial; });
  for (const Machine* machine : machines) {
    const ScaleSet& set = state.scale_sets().at(machine->scale_set);
    if (!page.add(std::to_string(machine->serial), open_order_view(set, *machine, state.now_ms()))) break;
  }
  return answer(page.finish());
}

}  // namespace

RouteResult list_every_order(const Call& call) { return list_orders_of(call, nullptr); }
RouteResult list_orders(const Call& call) { return list_orders_of(call, &pool_even_if_deleting(call)); }

RouteResult list_events(const Call& call) {
  std::vector<std::string> views;
  for (const Event* event : call.fleet.fleet_state().events().of(pool_even_if_deleting(call).serial)) {
    views.push_back(json_object([&](JsonWriter& json) {
      json.member("time", time_text(event->at_ms));
      json.member("kind", event->kind);
      json.member("count", event->count);
      json.member("message", event->text);
    }));
  }
  return answer(list_view("value", views));
}

RouteResult list_ages(const Call& call) {
  const ScaleSet& set = pool_even_if_deleting(call);
  const uint64_t now_ms = call.fleet.fleet_state().now_ms();
  std::vector<const Machine*> machines = set.pooled_machines();
  for (const auto& entry : set.instances) machines.push_back(entry.second);
  std::sort(machines.begin(), machines.end(), [](auto* a, auto* b) { return a->serial < b->serial; });
  Page page(call.request);
  const uint64_t after = page.after_number();
  for (const Machine* machine : machines) {
    if (machine->serial <= after) continue;
    const std::string view = json_object([&](JsonWriter& json) {
      json.member("machine", set.machine_name(machine->serial));
      write_seconds_since(json, "ageSeconds", machine->health.created_ms, now_ms);
      write_seconds_since(json, "uncheckedSeconds", machine->health.checked_ms, now_ms);
    });
    if (!page.add(std::to_string(machine->serial), view)) break;
  }
  return answer(page.finish());
}

RouteResult get_waits(const Call& call) {
  const Waits& waits = pool_even_if_deleting(call).activity.waits;
  return answer(json_object([&](JsonWriter& json) {
    json.member("count", std::accumulate(waits.counts.begin(), waits.counts.end(), uint64_t{0}));
    json.member("totalSeconds", seconds_of(waits.total_ms));
    json.begin_array("buckets");
    for (size_t bucket = 0; bucket <= kWaitBoundsMs.size(); ++bucket) {
      json.begin_object();
      bucket < kWaitBoundsMs.size() ? json.member("upToSeconds", seconds_of(kWaitBoundsMs[bucket]))
                                    : json.member("upToSeconds", nullptr);
      json.member("count", bucket < waits.counts.size() ? waits.counts[bucket] : 0);
      json.end_object();
    }
    json.end_array();
  }));
}

}  // namespace sluice::pools
