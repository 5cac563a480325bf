// What the proxy's GET /v1/stats shows. Times are on Azure's clock, which --time-scale speeds up.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace sluice::pacer {

// Of one caller under one policy.
struct Spending {
  uint64_t tokens = 0;
  uint64_t waited_us = 0;  // for this policy's buckets, by all the calls
  uint64_t longest_wait_us = 0;
  uint64_t throttled = 0;  // the upstream's 429s
  uint64_t refused = 0;    // the 429s that the caller was given
};

struct Statistics {
  std::string upstream = {};
  uint64_t uptime_ms = 0;  // in real time
  uint64_t waiting = 0;
  uint64_t in_flight = 0;
  uint64_t answered = 0;   // calls that got the upstream's answer
  uint64_t throttled = 0;  // the upstream's 429s
  uint64_t refused = 0;    // calls that got a 429 or a 503 from the proxy
  uint64_t dropped = 0;    // calls whose caller left while they waited
  uint64_t failed = 0;     // calls that the upstream did not answer
  std::map<std::pair<std::string, std::string>, Spending> spending = {};  // by caller and policy
};

std::string stats_page(const Statistics& statistics);
// The reverse. Returns nothing if the body is not a proxy's page.
std::optional<Statistics> read_stats_page(std::string_view body);

}  // namespace sluice::pacer
