// What the tests of failing zones, rollouts, mixed states and reuse have in common.
#pragma once

#include "tests/pools/faulty_cloud.h"

namespace sluice::pools {

inline constexpr uint64_t kMinuteMs = 60'000;
inline const ScaleSetSpec kOneZone{.hibernation = true, .model = "v1"};
inline const ScaleSetSpec kThreeZones{.zones = {"1", "2", "3"}, .hibernation = true, .model = "v1"};

inline PoolSpec keeping(uint64_t count, Power power = Power::running) {
  return {.max_ready = count, .min_ready = count, .power = power};
}

inline PoolSpec rolling(PoolSpec pool, uint64_t percent = 25) {
  pool.max_unavailable = percent;
  pool.max_unavailable_is_percent = true;
  return pool;
}

inline PoolSpec mixed(PoolSpec pool, uint64_t running, uint64_t deallocated, uint64_t hibernated = 0) {
  pool.state_percents = {running, deallocated, hibernated};
  return pool;
}

inline void change_model(Rig& rig, const std::string& model) {
  ScaleSetSpec spec = rig.set().spec;
  spec.model = model;
  rig.fleet.put_scale_set(spec, std::nullopt);
}

// Returns how many probes there were.
inline size_t answer_probes(Rig& rig, const std::function<bool(const Machine&)>& passes) {
  const std::vector<Order> probes = rig.fleet.lease({.max = 0, .max_probes = 1000}, {});
  for (const Order& probe : probes) rig.fleet.report(probe.id(), {.ok = passes(*probe.machine)});
  return probes.size();
}

// Machines of the model "sick" fail their probes.
inline void run_with_probes(FaultyCloud& cloud, uint64_t duration_ms) {
  for (uint64_t passed_ms = 0; passed_ms < duration_ms; passed_ms += 1000) {
    cloud.rig.pass(1000);
    cloud.settle();
    answer_probes(cloud.rig, [&](const Machine& machine) { return cloud.model_of(machine) != "sick"; });
  }
}

inline std::array<uint64_t, 3> pooled_by_power(const Rig& rig) {
  std::array<uint64_t, 3> counts = {};
  for (const Machine* machine : rig.set().pooled_machines()) ++counts.at(static_cast<size_t>(machine->power));
  return counts;
}

inline std::string name_of(const Rig& rig, const Machine& machine) {
  return rig.set().machine_name(machine.instance.name_serial);
}

}  // namespace sluice::pools
