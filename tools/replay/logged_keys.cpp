#include "tools/replay/logged_keys.h"

#include <algorithm>

#include "tables/ascii_case.h"

namespace sluice {
namespace {

constexpr std::string_view kPreflightHeader = "Access-Control-Request-Method";

}  // namespace

LoggedKeys::LoggedKeys(const Configuration& configuration, const RouteTable& routes, std::string host)
    : default_host_(std::move(host)),
      free_preflight_(configuration.clients.free_preflight),
      needs_client_(routes.needs_caller()) {
  for (const Route& route : configuration.routes) has_host_routes_ |= !route.hosts.empty();
}

void LoggedKeys::add_header(std::string_view name, std::string_view value) {
  if (value.empty() || !header_of({.headers = headers_}, name).text.empty()) return;
  std::erase_if(headers_, [&](const Header& header) { return equal_folded(header.name, name); });
  headers_.push_back({name, value});
}

// A server logs X-Forwarded-For as it came, and so as a client may have made it up. It appends the address that it saw
// only when it asks Sluice.
void LoggedKeys::append_hop(std::string_view client) {
  const auto is_hops = [](const Header& header) { return equal_folded(header.name, "X-Forwarded-For"); };
  const auto last = std::find_if(headers_.rbegin(), headers_.rend(), is_hops);
  if (last == headers_.rend() || last->value.empty()) return;
  last->value = hops_.assign(last->value).append(", ").append(client);
}

RequestToRoute LoggedKeys::request_of(const LoggedRequest& logged) {
  headers_.assign(logged.headers.begin(), logged.headers.end());
  add_header("Host", default_host_);
  const std::optional<IpAddress> client = needs_client_ ? parse_ip_address(logged.client) : std::nullopt;
  if (client) append_hop(logged.client);
  // Logs rarely keep the header that marks a preflight, and little else sends OPTIONS.
  if (free_preflight_ && !logged.has_all_headers && equal_folded(logged.method, "OPTIONS")) {
    const auto tells = [](const Header& header) { return equal_folded(header.name, kPreflightHeader); };
    if (std::ranges::none_of(headers_, tells)) add_header(kPreflightHeader, "GET");
  }
  const RequestToRoute request{logged.method, logged.url, headers_, true, client};
  HostBuffer host;
  missed_a_host_ |= has_host_routes_ && !logged.method.empty() && host_of(request, host).empty();
  return request;
}

}  // namespace sluice
