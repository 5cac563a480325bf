#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "sluice/policy.h"
#include "tables/refusal_body.h"
#include "tables/routes/ip_address.h"

namespace sluice {

struct RlsConfiguration;

// What to do with a request that has none of the keys that a limit names.
enum class IfMissing : uint8_t { error, skip };

// One of the checks that a route makes. Each name has a list of templates, and comes from the first that the request
// can fill in.
struct RouteLimit {
  std::string policy = {};
  std::vector<std::string> subscription = {};
  std::vector<std::string> resource = {};  // empty: the check names no resource
  uint64_t cost = 1;
  IfMissing if_missing = IfMissing::error;
};

struct Route {
  std::string name = {};                  // optional; in the Azure catalogue, the operation's name
  std::vector<std::string> methods = {};  // empty: every method
  std::string path = {};                  // "/tenants/{tenant}/indexes/{index}/**"
  // These four are the short way to write one limit. They are ignored if `limits` has any.
  std::string policy = {};
  std::string subscription = {};  // a template: "{tenant}", "{header:X-Tenant}"
  std::string resource = {};      // a template too; empty: the check names no resource
  uint64_t cost = 1;
  std::vector<RouteLimit> limits = {};  // up to kMaxGroupSize, which are admitted together or not at all
  std::vector<std::string> hosts = {};  // "api.example.com" or "*.example.com"; empty: every host
  std::string region = {};              // a capture, such as "{location}", for every limit; empty: the route names none

  // The route's limits, whichever way they are written.
  [[nodiscard]] std::vector<RouteLimit> all_limits() const {
    if (!limits.empty()) return limits;
    return {{policy, {subscription}, resource.empty() ? std::vector<std::string>{} : std::vector{resource}, cost}};
  }
};

// Who a request's client is, and which requests no route limits.
struct ClientRules {
  IpNetworks trusted_proxies = {};
  IpNetworks exempt = {};
  uint8_t ipv6_prefix_bits = 64;  // the IPv6 addresses that share this many bits are one client
  bool free_preflight = false;

  // The addresses that count as one client with this one.
  [[nodiscard]] IpNetwork network_of(IpAddress address) const {
    return {address, address.is_v4() ? 128U : ipv6_prefix_bits};
  }
};

// What to do with a request that fits no route.
enum class Unmatched : uint8_t { admit, deny };

// Whether Azure's header, the IETF's two, all three or none tell an HTTP client what it has left.
enum class LimitHeaders : uint8_t { azure, ietf, both, none };

// All that a reload replaces.
struct Configuration {
  PolicySet limits = {};
  std::vector<Route> routes = {};
  Unmatched unmatched = Unmatched::admit;
  LimitHeaders headers = LimitHeaders::azure;
  bool shadow = false;  // --shadow: the proxy routes also admit what they cannot match to a policy
  ClientRules clients = {};
  bool x_ratelimit_headers = false;  // send X-RateLimit-Limit, -Remaining and -Reset, beside `headers`
  bool speaks_azure = true;          // if false, no answer holds a header, an error code or a sentence of Azure's
  RefusalBody refusal_body = {};
  std::shared_ptr<const RlsConfiguration> rls = {};  // null without --rls-config
};

}  // namespace sluice
