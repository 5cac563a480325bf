#pragma once

#include <chrono>
#include <stdexcept>
#include <string>

#include "io/admin/exchange.h"

namespace sluice {

// The server answered, but not with a 2xx. what() is its message, safe to print.
struct AdminRefusal : std::runtime_error {
  AdminRefusal(unsigned http_status, std::string error_code, const std::string& message)
      : std::runtime_error(message), status(http_status), code(std::move(error_code)) {}

  unsigned status;
  std::string code;
};

// Calls an admin port, on a new connection each time, so any number of threads may share one client.
class AdminClient {
 public:
  // `address` is HOST:PORT or unix:PATH; `token` may be empty.
  AdminClient(std::string address, std::string token) : address_(std::move(address)), token_(std::move(token)) {}

  // Returns the body of a 2xx. Throws AdminRefusal for any other status, and std::runtime_error if no answer came in
  // time. The request's path is sent unchanged, so the caller must percent-encode any user's text in it.
  std::string call(const AdminRequest& request, std::chrono::seconds timeout = std::chrono::seconds(30)) const;

  [[nodiscard]] const std::string& address() const { return address_; }

 private:
  std::string address_;
  std::string token_;
};

}  // namespace sluice
