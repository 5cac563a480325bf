// A request as the routes see it, and the ways to read a key from one. Nothing here allocates.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "tables/routes/ip_address.h"

namespace sluice {

struct Header {
  std::string_view name;
  std::string_view value;
};

struct RequestToRoute {
  std::string_view method = {};
  std::string_view url = {};  // a raw request target with its query; it may start with a scheme and a host
  std::span<const Header> headers = {};
  // A proxy asks about a request that it describes, as under /v1/auth, so X-Forwarded-Host names the host.
  bool is_forwarded = false;
  // The address that the request came from, which is the client unless X-Forwarded-For names one. A Unix socket has
  // none. See RouteTable::needs_caller().
  std::optional<IpAddress> caller = {};
  // The caller gives the checks a region of its own, so the route's is not wanted.
  bool has_region = false;
};

// A key's text as the request spells it. It is empty if the request has none.
struct KeyText {
  std::string_view text = {};
  // The request gives it more than once. Servers differ in which one they use, so neither can be trusted.
  bool is_repeated = false;
};

KeyText header_of(const RequestToRoute& request, std::string_view name);
KeyText bearer_token_of(const RequestToRoute& request);
// These two leave the value's percent escapes as they are, and let one value be repeated.
KeyText query_parameter_of(const RequestToRoute& request, std::string_view name);
KeyText cookie_of(const RequestToRoute& request, std::string_view name);

// The host in lower case, with no port and no final dot; empty if there is none, or if it is too long to be one. It is
// the first there is of X-Forwarded-Host if the request is forwarded, the URL's host, and the Host header.
inline constexpr size_t kMaxHostBytes = 255;
using HostBuffer = std::array<char, kMaxHostBytes>;
std::string_view host_of(const RequestToRoute& request, HostBuffer& buffer);

struct ClientAddress {
  std::optional<IpAddress> address = {};
  // An entry that is no address, such as "unknown", stands between it and us, so the client may have written it.
  bool is_hearsay = false;
};

// The last address in X-Forwarded-For that is not a trusted proxy, or the first if all are, or else the caller's.
ClientAddress client_of(const RequestToRoute& request, const IpNetworks& trusted_proxies);

// Whether a browser is asking if it may send a request to another origin.
bool is_preflight(const RequestToRoute& request);

}  // namespace sluice
