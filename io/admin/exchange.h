#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sluice {

// A request to the admin port that has passed its size limits and access checks.
struct AdminRequest {
  std::string method = {};
  std::string path = {};  // raw, without the query
  std::string body = {};
  std::string idempotency_key = {};
  std::string query = {};        // raw, without the question mark
  std::string host = {};         // by which the client named the server, with any port; empty if it did not
  bool is_from_operator = true;  // and not from a reader or a provisioner
};

struct AdminResponse {
  unsigned status = 200;
  std::string body = {};
  std::string content_type = "application/json";
  std::string allow = {};           // the Allow header of a 405
  std::string operation_link = {};  // where to poll for the end of the change, as Azure's clients do
};

// Sends the response. Call it once, from any thread, now or later; it does nothing if the client has gone. If its last
// copy is destroyed uncalled, as by an exception, the client gets a 500.
using Respond = std::function<void(AdminResponse)>;

// {"error":{"code":…,"message":…}}. The message may hold any bytes.
AdminResponse admin_error(unsigned status, std::string_view code, std::string_view message);

// The 405 of a route that takes only these methods. One that takes GET takes HEAD too.
AdminResponse method_not_allowed(const std::vector<std::string_view>& methods);

struct AdminError {
  std::string code;
  std::string message;
};

// Reads a body that admin_error() wrote. Returns nothing if the body has another shape.
std::optional<AdminError> read_admin_error(std::string_view body);

}  // namespace sluice
