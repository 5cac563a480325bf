#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sluice {

// Counts since the server started. Looks (cost 0) are not counted.
struct VerdictCounts {
  uint64_t admitted = 0;  // with the two below
  uint64_t shadow_refused = 0;
  uint64_t admitted_when_full = 0;
  uint64_t throttled = 0;
  uint64_t too_costly = 0;
  uint64_t overloaded = 0;
  uint64_t refunds = 0;

  VerdictCounts& operator+=(const VerdictCounts& other) {
    admitted += other.admitted;
    shadow_refused += other.shadow_refused;
    admitted_when_full += other.admitted_when_full;
    throttled += other.throttled;
    too_costly += other.too_costly;
    overloaded += other.overloaded;
    refunds += other.refunds;
    return *this;
  }
};

struct PolicyStatistics {
  std::string name;  // "CL.THROTTLE" for that command's keys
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
  VerdictCounts counts;
  uint64_t errors = 0;     // checks with a fault, and requests that could not be read
  uint64_t unmatched = 0;  // requests that no route fitted
  uint64_t resent_datagrams = 0;
  uint64_t shed = 0;       // connections and datagrams turned away or cut off at a limit
  uint64_t reloads = 0;
  uint64_t reload_failures = 0;
  std::string reload_error;  // of the last reload; empty if it worked
  std::vector<PolicyStatistics> policies;
  std::vector<ShardStatistics> shards;
  std::vector<Offender> top_subscriptions;  // most throttled first
  std::vector<Offender> top_resources;
};

}  // namespace sluice
