#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/admission/verdict_counts.h"

namespace sluice {

// The keys of CL.THROTTLE are shown as a policy of this name.
inline constexpr std::string_view kThrottlePolicyName = "CL.THROTTLE";

struct PolicyStatistics {
  std::string name;
  bool shadow = false;
  VerdictCounts counts;
};

struct ShardStatistics {
  VerdictCounts counts;
  uint64_t buckets_live = 0;
  uint64_t buckets_promised = 0;
  uint64_t forwarded = 0;  // checks that this worker sent to other shards
  uint64_t connections = 0;
  uint64_t passes = 0;
};

// A much-throttled name. The names are users' text, and may be cut short. The count is never too high.
struct Offender {
  std::string policy;
  std::string subscription;
  std::string resource;  // empty among subscriptions
  uint64_t throttled = 0;
};

// A copy of the server's counters at one moment.
struct Statistics {
  std::string version;
  std::string io;  // "uring" or "epoll"
  uint64_t uptime_ms = 0;
  uint64_t table_bytes = 0;
  uint64_t resident_bytes = 0;  // of the whole process
  VerdictCounts counts;
  uint64_t errors = 0;     // checks with a fault, and requests that could not be read
  uint64_t unmatched = 0;  // requests that no route fitted
  uint64_t resent_datagrams = 0;
  uint64_t shed = 0;  // connections and datagrams turned away or cut off at a limit
  uint64_t reloads = 0;
  uint64_t reload_failures = 0;
  std::string reload_error;  // of the last reload; empty if it worked
  std::vector<PolicyStatistics> policies;
  std::vector<ShardStatistics> shards;
  std::vector<Offender> top_subscriptions;  // most throttled first
  std::vector<Offender> top_resources;
};

}  // namespace sluice
