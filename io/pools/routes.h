#pragma once

#include <functional>
#include <optional>

#include "engine/pools/fleet.h"
#include "io/admin/exchange.h"
#include "io/pools/operation.h"

namespace sluice::pools {

struct RouteContext {
  Fleet& fleet;
  const Throttle& throttle;
  double time_scale = 1;
  bool simulates_machines = false;
  std::string_view ledger_trouble = {};  // why the latest write failed, if it did
  bool azure_shapes = false;
  std::string_view refill_trouble = {};  // why no pool can get new machines, if that is known beforehand

  // Why the scale set's pool is not healthy, or an empty string if it is.
  [[nodiscard]] std::string trouble_of(const ScaleSet& set) const {
    if (!ledger_trouble.empty()) return std::string(ledger_trouble);
    if (!refill_trouble.empty() && set.pooled_count() < set.target()) return std::string(refill_trouble);
    return fleet.trouble_of(set);
  }
};

struct RouteResult {
  // Empty if the request is a long poll with nothing to report yet. The caller then calls `poll` whenever the fleet
  // changes, until that returns a response, which it must once `wait_ms` of real time is up.
  std::optional<AdminResponse> response = {};
  uint64_t wait_ms = 0;
  std::function<std::optional<AdminResponse>(const RouteContext&, bool time_is_up)> poll = {};
  // Whether `poll` leaves the fleet unchanged, as a claim's does. A lease's takes orders.
  bool poll_is_read_only = false;
  bool is_order_success = false;            // a provisioner has vouched for one of the machines
  std::optional<Operation> operation = {};  // what the response's `operation_link` names
};

[[nodiscard]] bool is_pool_path(std::string_view path, bool azure_shapes);
[[nodiscard]] AdminResponse no_such_route(std::string_view path);

// Does what the request asks. A response that is an error means that nothing has changed. If this throws, the
// fleet may be half changed, unless the request is a GET.
[[nodiscard]] RouteResult route(const RouteContext& context, const AdminRequest& request);

}  // namespace sluice::pools
