#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace sluice {

// A request to the admin port that has passed its size limits and access checks.
struct AdminRequest {
  std::string method = {};
  std::string path = {};  // raw, without the query
  std::string body = {};
  std::string idempotency_key = {};
};

struct AdminResponse {
  unsigned status = 200;
  std::string body = {};
  std::string content_type = "application/json";
};

// Sends the response. Call it once, from any thread, now or later; it does nothing if the client has gone.
using Respond = std::function<void(AdminResponse)>;

// {"error":{"code":…,"message":…}}. The message may hold any bytes.
AdminResponse admin_error(unsigned status, std::string_view code, std::string_view message);

struct AdminError {
  std::string code;
  std::string message;
};

// The reverse; nothing if the body has another shape.
std::optional<AdminError> read_admin_error(std::string_view body);

// One standby pool, for `sluice stats` and /metrics.
struct PoolStatistics {
  std::string id;  // the resource id, which is unique
  std::string name;
  bool healthy = true;
  uint64_t target = 0;
  uint64_t ready = 0;
  uint64_t pooled = 0;  // ready or on their way
  uint64_t instances = 0;
  uint64_t warm = 0;
  uint64_t cold = 0;
  double cost_per_hour = 0;
  double cost_total = 0;
};

}  // namespace sluice
