#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>

#include "engine/pools/simulated_provisioner.h"

namespace sluice::pools {

inline const ResourceId kSetId{"sub", "group", "web"};
inline const ResourceId kPoolId{"sub", "group", "spare"};

// An order as it was when leased.
struct Leased {
  OrderId id;
  Action action;
};

// A scale set and its pool, with the test as their clock and their provisioner.
struct Rig {
  explicit Rig(const PoolSpec& pool, uint64_t instances = 0, ScaleSetSpec scale_set = {.hibernation = true},
               const FleetLimits& limits = {})
      : fleet({.note_changes = true, .limits = limits}, {}) {
    fleet.advance(1);
    fleet.register_subscription(kSetId.subscription);
    scale_set.id = kSetId;
    fleet.put_scale_set(scale_set, instances);
    put_pool(pool);
  }

  [[nodiscard]] const ScaleSet& set() const { return fleet.scale_set(kSetId); }
  void put_pool(PoolSpec pool) {
    pool.id = kPoolId;
    pool.location = set().spec.location;
    fleet.put_pool(pool, kSetId);
  }
  void scale(uint64_t capacity) { fleet.scale(set(), capacity); }
  Machine claim(const Claim& wish = {}) { return fleet.claim(set(), wish); }
  void pass(uint64_t duration_ms) { fleet.advance(fleet.fleet_state().now_ms() + duration_ms); }

  std::vector<Leased> lease(uint64_t max = UINT64_MAX) {
    std::vector<Leased> leased;
    for (const Order& order : fleet.lease({.max = max}, throttle)) leased.push_back({order.id(), order.action()});
    return leased;
  }

  // Carries out the orders that are waiting now, and returns their actions.
  std::vector<Action> step() {
    std::vector<Action> actions;
    for (const Leased& order : lease()) {
      fleet.report(order.id, {});
      actions.push_back(order.action);
    }
    return actions;
  }

  // Carries out orders until none is left.
  Rig& settle() {
    while (!step().empty()) {
    }
    return *this;
  }

  Fleet fleet;
  Throttle throttle = {};
};

// The code of the Refusal that the call throws.
inline std::string refusal_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Refusal& refusal) {
    return refusal.code;
  }
  return "no refusal";
}

struct TemporaryFolder {
  TemporaryFolder() {
    if (mkdtemp(path.data()) == nullptr) throw std::runtime_error("cannot make " + path);
  }
  ~TemporaryFolder() { std::filesystem::remove_all(path); }

  [[nodiscard]] std::string ledger() const { return path + "/pools.db"; }

  std::string path = testing::TempDir() + "sluice-pools-XXXXXX";
};

}  // namespace sluice::pools
