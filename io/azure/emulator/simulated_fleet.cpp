#include "io/azure/emulator/simulated_fleet.h"

#include <fmt/format.h>

#include "io/azure/emulator/ids.h"
#include "io/base/percent_encoding.h"
#include "io/pools/ledger.h"
#include "io/pools/saved_json.h"
#include "io/pools/time_zones.h"
#include "tables/routes/route_pattern.h"

namespace sluice::emulator {
namespace {

// Not the server's name, so that a server's folder is never taken for the emulator's.
constexpr std::string_view kLedgerName = "emulator-pools.db";
constexpr const char* kNoPermission =
    "AuthorizationFailed: the Standby Pool Resource Provider may not perform Microsoft.Compute/virtualMachines/write; "
    "it needs the roles Virtual Machine Contributor, Network Contributor and Managed Identity Operator, which "
    "pool_permissions in [emulate] withholds";

pools::Durations durations_of(uint64_t create_ms) {
  return {.create_ms = create_ms, .start_ms = create_ms / 2, .resume_ms = create_ms / 4, .stop_ms = create_ms / 4};
}

}  // namespace

SimulatedFleet::SimulatedFleet(Cloud& cloud)
    : cloud_(cloud), provisioner_(durations_of(cloud.options.config.emulator.machine_ms), {}) {
  const std::string path = fmt::format("{}/{}", cloud.options.state_dir, kLedgerName);
  if (!cloud.options.state_dir.empty()) ledger_ = std::make_unique<pools::Ledger>(path);
  try {
    pools::Records records = ledger_ ? ledger_->read() : pools::Records{};
    pools::require_saved_json(records);
    // No result ever comes late, so a deleted machine need not be remembered.
    const pools::Fleet::Options options{.prices = cloud.options.config.prices,
                                        .note_changes = ledger_ != nullptr,
                                        .remember_ms = 0,
                                        .time_zones = pools::system_time_zones};
    fleet_ = std::make_unique<pools::Fleet>(options, std::move(records));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        fmt::format("cannot read {}: {}; to start afresh, give --state an empty folder", path, error.what()));
  }
  cloud.now_ms = std::max(cloud.now_ms, state().now_ms());
  fleet_->set_calendar(cloud.now_ms, 0);
  provisioner_.resume(*fleet_);
  if (!cloud.options.config.emulator.has_pool_permissions) provisioner_.refuse_to_fill_pools(kNoPermission);
}

SimulatedFleet::RouteOutcome SimulatedFleet::ask(const std::string& method, const std::string& id, std::string body) {
  AdminRequest request{.method = method, .body = std::move(body)};
  for (const std::string& segment : segments_of(id, false)) request.path += '/' + percent_encoded(segment);
  const pools::Throttle unpaced;
  const pools::RouteContext context{
      .fleet = *fleet_,
      .throttle = unpaced,
      .simulates_machines = true,
      .azure_shapes = true,
      .refill_trouble = cloud_.options.config.emulator.has_pool_permissions ? "" : kNoPermission};
  pools::RouteResult result = pools::route(context, request);
  AdminResponse response = std::move(result.response).value_or(AdminResponse{});
  if (response.status >= 400) {
    const AdminError error = read_admin_error(response.body).value_or(AdminError{});
    // Nothing is claimed here but what a client has protected.
    const bool is_of_claims = error.code == "CapacityBelowClaims";
    throw ArmError(response.status, error.code,
                   is_of_claims ? "sku.capacity is below the number of instances that are protected from scale-in"
                                : error.message);
  }
  return {response.status, std::move(response.body), result.operation.value_or(pools::Operation{})};
}

void SimulatedFleet::advance() {
  provisioner_.run_until(*fleet_, cloud_.now_ms);
  fleet_->review_health();
}

void SimulatedFleet::save() {
  while (unsaved_ || state().has_changes()) {
    if (!unsaved_) unsaved_ = fleet_->take_changes();
    unsaved_->machine_kind = pools::MachineKind::simulated;
    ledger_->write(*unsaved_);
    unsaved_.reset();
  }
}

std::string SimulatedFleet::argument_for(const pools::Operation& operation) {
  return pools::operation_id_text(operation, "");
}

std::optional<Outcome> SimulatedFleet::outcome_of(const AsyncOperation& operation) const {
  switch (pools::progress_of(pools::operation_in(operation.argument, "").value_or(pools::Operation{}), state())) {
    case pools::Progress::in_progress:
      return std::nullopt;
    case pools::Progress::canceled:
      return Outcome{"", "OperationPreempted", "The scale set was deleted before the operation ended."};
    default:
      return Outcome{};
  }
}

pools::ResourceId resource_id_of(std::string_view id) {
  return {name_of(ancestor_of(id, kSubscriptionDepth)), name_of(ancestor_of(id, kGroupDepth)),
          name_of(ancestor_of(id, kResourceDepth))};
}

}  // namespace sluice::emulator
