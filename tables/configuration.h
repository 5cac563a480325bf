#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sluice/policy.h"

namespace sluice {

struct Route {
  std::string name = {};                  // optional; the Azure operation's, in the catalogue
  std::vector<std::string> methods = {};  // empty: all
  std::string path = {};                  // "/tenants/{tenant}/indexes/{index}/**"
  std::string policy = {};
  std::string subscription = {};  // a template: "{tenant}", "{header:X-Tenant}"
  std::string resource = {};      // a template; empty: none
  uint64_t cost = 1;
};

enum class Unmatched : uint8_t { admit, deny };

// Which headers tell an HTTP client what it has left.
enum class LimitHeaders : uint8_t { azure, ietf, both };

// All that a reload replaces.
struct Configuration {
  PolicySet limits = {};
  std::vector<Route> routes = {};
  Unmatched unmatched = Unmatched::admit;
  LimitHeaders headers = LimitHeaders::azure;
};

}  // namespace sluice
