#pragma once

#include <functional>
#include <optional>

#include "engine/pools/fleet.h"
#include "io/admin/exchange.h"

namespace sluice::pools {

struct RouteContext {
  Fleet& fleet;
  const Throttle& throttle;
  double time_scale = 1;
  bool stand_in = false;
};

struct Reply {
  // Empty if it is worth waiting for a better one: up to `wait_ms` of real time, asking `poll` as things change.
  std::optional<AdminResponse> response = {};
  uint64_t wait_ms = 0;
  std::function<std::optional<AdminResponse>(const RouteContext&, bool time_is_up)> poll = {};
  bool poll_only_looks = false;
};

[[nodiscard]] bool is_pool_path(std::string_view path);
[[nodiscard]] AdminResponse no_such_route(std::string_view path);

// Does what the request asks. A response that is an error means that nothing has changed.
[[nodiscard]] Reply route(const RouteContext& context, const AdminRequest& request);

}  // namespace sluice::pools
