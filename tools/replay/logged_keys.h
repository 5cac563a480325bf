#pragma once

#include <string>
#include <vector>

#include "tables/configuration.h"
#include "tables/routes/route_table.h"
#include "tools/input/logged_request.h"

namespace sluice {

// Stands between a log and the routes. It turns what the log has into the request that a proxy would have sent.
class LoggedKeys {
 public:
  // `host` is for the requests that name none, and may be empty.
  LoggedKeys(const Configuration& configuration, const RouteTable& routes, std::string host);

  // The result is valid until the next call, and for as long as `logged` is.
  [[nodiscard]] RequestToRoute request_of(const LoggedRequest& logged);

  // Whether some route has hosts, and some request had none.
  [[nodiscard]] bool missed_a_host() const { return missed_a_host_; }

 private:
  void add_header(std::string_view name, std::string_view value);
  void append_hop(std::string_view client);

  std::string default_host_;
  bool free_preflight_;
  bool needs_client_;
  bool has_host_routes_ = false;
  bool missed_a_host_ = false;
  std::vector<Header> headers_;
  std::string hops_;
};

}  // namespace sluice
