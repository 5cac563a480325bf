#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engine/pools/simulated_provisioner.h"
#include "io/azure/emulator/cloud.h"
#include "io/pools/record_store.h"
#include "io/pools/routes.h"

namespace sluice::emulator {

// The server's own scale sets and pools, with simulated machines, on the cloud's clock and in its state folder.
class SimulatedFleet {
 public:
  // Throws, naming the cause, if the saved fleet cannot be read.
  explicit SimulatedFleet(Cloud& cloud);

  [[nodiscard]] pools::Fleet& fleet() { return *fleet_; }
  [[nodiscard]] const pools::FleetState& state() const { return fleet_->fleet_state(); }

  // Makes a request of the routes of `serve --azure-shapes`. `id` is not percent-encoded. Throws what they refuse.
  struct RouteOutcome {
    unsigned status;
    std::string body;
    pools::Operation operation;
  };
  RouteOutcome ask(const std::string& method, const std::string& id, std::string body = {});

  // Both are the cloud's hooks.
  void advance();
  void save();

  // An AsyncOperation carries the fleet's operation as its argument, and is over when that is.
  [[nodiscard]] static std::string argument_for(const pools::Operation& operation);
  [[nodiscard]] std::optional<Outcome> outcome_of(const AsyncOperation& operation) const;

 private:
  Cloud& cloud_;
  std::unique_ptr<pools::RecordStore> ledger_;
  std::unique_ptr<pools::Fleet> fleet_;
  pools::SimulatedProvisioner provisioner_;
  std::optional<pools::Records> unsaved_;  // taken from the fleet for a write that failed
};

// Of a top-level resource, or of its child.
pools::ResourceId resource_id_of(std::string_view id);

}  // namespace sluice::emulator
