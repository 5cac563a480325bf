#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/admission/verdict_counts.h"
#include "io/stats/latency_histogram.h"
#include "io/stats/rls_statistics.h"

namespace sluice {

inline constexpr std::string_view kThrottlePolicyName = "CL.THROTTLE";

inline uint64_t refusals_in(const VerdictCounts& counts) {
  return counts.throttled + counts.too_costly + counts.overloaded + counts.blocked;
}
inline uint64_t checks_in(const VerdictCounts& counts) { return counts.admitted + refusals_in(counts); }

struct PolicyStatistics {
  std::string name;
  bool shadow = false;
  VerdictCounts counts;
  uint64_t buckets_live = 0;
};

// The keys of CL.THROTTLE are shown as a policy. If a real one has that name, they get a name that none can have.
inline std::string throttle_policy_name(const std::vector<PolicyStatistics>& policies) {
  for (const PolicyStatistics& policy : policies) {
    if (policy.name == kThrottlePolicyName) return policy.name + " keys";
  }
  return std::string(kThrottlePolicyName);
}

struct ShardStatistics {
  VerdictCounts counts;
  uint64_t buckets_live = 0;
  uint64_t buckets_promised = 0;
  uint64_t forwarded = 0;  // checks that this worker read for shards other than its own
  uint64_t connections = 0;
  uint64_t passes = 0;
  uint64_t input_paused_ms = 0;  // for which this worker read nothing, for want of a batch
  bool is_copy = false;          // only in a sum of nodes: its buckets are counted on another node of its cluster
};

// Adds up the shards' buckets, live or promised, leaving out the copies.
inline uint64_t buckets_in(const std::vector<ShardStatistics>& shards, uint64_t ShardStatistics::*count) {
  uint64_t sum = 0;
  for (const ShardStatistics& shard : shards) sum += shard.is_copy ? 0 : shard.*count;
  return sum;
}

// A subscription or resource that is throttled often. The names come from users, and may be cut short. The count is a
// lower bound.
struct Offender {
  std::string policy;
  std::string subscription;
  std::string resource;  // empty in the list of subscriptions
  uint64_t throttled = 0;
};

// One node of a cluster, as the node that reports it last heard.
struct MemberStatistics {
  std::string address;  // of its peer port
  std::string role;     // "leader" or "follower"; empty if it cannot be reached
  std::string copy;     // "whole", "joining" or "too small"; empty if it cannot be reached
  bool is_this_node = false;
  bool holds_lease = false;
  bool files_differ = false;  // from those whose rules are in force
  uint64_t lag_ms = 0;
};

struct ClusterStatistics {
  std::string name;
  std::string role;      // "leader" or "follower"
  uint64_t members = 0;  // that this node can reach, with itself
  uint64_t lag_ms = 0;   // how old a follower's copy is; for the leader, the most of its followers with a whole copy
  std::string leader;    // its address; empty if there is none
  bool reaches_etcd = false;
  std::string trouble;     // why /readyz fails; empty if it does not
  uint64_t forwarded = 0;  // checks that this node sent to a leader
  uint64_t takeovers = 0;  // times that it began to lead
  uint64_t copies = 0;     // whole copies that it has fetched
  std::vector<MemberStatistics> nodes;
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
  uint64_t shed = 0;                    // connections and datagrams turned away or cut off at a limit
  uint64_t removed_policy_buckets = 0;  // live buckets whose policy, or its level, has left the configuration
  uint64_t tenants = 0;                 // that have settings
  uint64_t reloads = 0;
  uint64_t reload_failures = 0;
  std::string reload_error;  // of the last reload; empty if it worked
  LatencyHistogram latency;
  uint64_t stalled_ms = 0;  // for which the process did not get to run
  std::vector<PolicyStatistics> policies;
  std::vector<ShardStatistics> shards;
  std::vector<Offender> top_subscriptions;  // most throttled first
  std::vector<Offender> top_resources;
  std::optional<RlsStatistics> rls;  // with --rls-config
  uint64_t rls_config_loads = 0;
  uint64_t rls_config_errors = 0;
  std::optional<ClusterStatistics> cluster;  // with --etcd
};

struct WaitBucket {
  uint64_t up_to_ms = 0;  // 0 in the last bucket, which has no bound
  uint64_t count = 0;     // of the waits that no earlier bucket holds
};

// One standby pool, for `sluice stats` and /metrics.
struct PoolStatistics {
  std::string id;  // the resource id, which is unique
  std::string name;
  bool healthy = true;
  uint64_t target = 0;
  uint64_t ready = 0;
  uint64_t pooled = 0;  // machines that are ready, or are being made ready
  uint64_t instances = 0;
  uint64_t warm = 0;
  uint64_t cold = 0;
  double cost_per_hour = 0;
  double cost_total = 0;
  std::string trouble = {};       // why it is degraded
  std::string trouble_kind = {};  // the same in a word, for a label
  bool deleting = false;          // it has been deleted, and some of its machines are left
  uint64_t deleting_machines = 0;
  std::vector<WaitBucket> waits = {};  // empty until an instance has run
  uint64_t wait_total_ms = 0;
};

}  // namespace sluice
