#pragma once

#include "tests/pools/rig.h"

namespace sluice::pools {

// Plays the provisioner of a Rig, and fails the orders that it is told to. It watches the pool after every result.
struct FaultyCloud {
  explicit FaultyCloud(Rig& served) : rig(served) {}

  // Carries out the orders that are waiting now, and returns how many there were.
  size_t step() {
    const std::vector<Leased> orders = rig.lease();
    for (const Leased& order : orders) {
      const Machine& machine = *rig.fleet.fleet_state().machine(order.id.machine);
      ++order_counts[order.action];
      const bool fails = order.action == failing_action &&
                         (dry_zones.contains(machine.zone) || bad_models.contains(model_of(machine)));
      failure_count += fails ? 1 : 0;
      rig.fleet.report(order.id, {.ok = !fails, .reason = "no luck"});
      fewest_ready = std::min(fewest_ready, rig.set().ready_count());
    }
    return orders.size();
  }

  void settle() {
    for (int round = 0; step() != 0; ++round) ASSERT_LT(round, 1000) << "orders follow each other without a pause";
  }

  void run_for(uint64_t duration_ms) {
    settle();
    for (uint64_t passed_ms = 0; passed_ms < duration_ms; passed_ms += 10'000) {
      rig.pass(10'000);
      settle();
    }
  }

  void start_watching() {
    fewest_ready = rig.set().ready_count();
    order_counts.clear();
  }

  [[nodiscard]] std::string model_of(const Machine& machine) const {
    const EarlierModel* const earlier = rig.set().models.find(machine.model_version);
    return earlier == nullptr ? rig.set().spec.model : earlier->model;
  }

  [[nodiscard]] std::vector<uint64_t> ready_by_zone() const {
    std::vector<uint64_t> counts;
    counts.reserve(rig.set().zones.size());
    for (const Zone& zone : rig.set().zones) counts.push_back(zone.ready_count);
    return counts;
  }

  [[nodiscard]] std::string trouble() const { return rig.fleet.trouble_of(rig.set()); }

  Rig& rig;
  Action failing_action = Action::create;
  std::set<std::string> dry_zones;
  std::set<std::string> bad_models;
  uint64_t fewest_ready = 0;
  uint64_t failure_count = 0;
  std::map<Action, uint64_t> order_counts;
};

}  // namespace sluice::pools
