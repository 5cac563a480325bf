#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "io/base/text.h"
#include "io/stats/status_pages.h"

namespace sluice {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

class Metrics {
 public:
  // The metric's type follows from its name, since by Prometheus's convention exactly the counters end in _total.
  void start(const std::string& name, const char* help) {
    using prometheus::MetricType;
    families_.push_back({"sluice_" + name, help, name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge});
  }

  // For a counter that has another program's name for it.
  void start_foreign_counter(const std::string& name, const char* help) {
    families_.push_back({name, help, prometheus::MetricType::Counter});
  }

  void add(Labels labels, double value) {
    prometheus::ClientMetric& metric = families_.back().metric.emplace_back();
    metric.label = std::move(labels);
    metric.counter.value = metric.gauge.value = value;
  }

  void start_histogram(const std::string& name, const char* help) {
    families_.push_back({"sluice_" + name, help, prometheus::MetricType::Histogram});
  }

  void add_histogram(Labels labels, double total_seconds) {
    add(std::move(labels), 0);
    families_.back().metric.back().histogram.sample_sum = total_seconds;
  }

  // Adds the next bucket to that histogram. `count` leaves out the earlier buckets, and the last has the bound 0.
  void add_bucket(double up_to_seconds, uint64_t count) {
    prometheus::ClientMetric::Histogram& histogram = families_.back().metric.back().histogram;
    histogram.sample_count += count;
    histogram.bucket.push_back(
        {histogram.sample_count, up_to_seconds == 0 ? std::numeric_limits<double>::infinity() : up_to_seconds});
  }

  void one(const std::string& name, const char* help, double value) {
    start(name, help);
    add({}, value);
  }

  // Turns the samples added so far into text, and frees them, because a sample takes several times the memory of its
  // line. A metric that has no samples is left out.
  void flush() {
    std::erase_if(families_, [](const prometheus::MetricFamily& family) { return family.metric.empty(); });
    text_ += prometheus::TextSerializer().Serialize(std::exchange(families_, {}));
  }

  std::string finish() {
    flush();
    return std::move(text_);
  }

 private:
  std::vector<prometheus::MetricFamily> families_;
  std::string text_;
};

void add_server(Metrics& metrics, const Statistics& server) {
  metrics.start("build_info", "The version and the event loop in use.");
  metrics.add({{"version", server.version}, {"io", server.io}}, 1);
  metrics.one("uptime_seconds", "Time since the server started.", server.uptime_ms / 1000.0);
  metrics.one("table_bytes", "Memory of the bucket tables.", server.table_bytes);
  metrics.one("resident_bytes", "Memory of the whole process.", server.resident_bytes);
  metrics.one("removed_policy_buckets", "Live buckets of policies that a reload removed.",
              server.removed_policy_buckets);
  metrics.one("tenants", "Tenants that have a plan, or are blocked or exempt.", server.tenants);
  metrics.one("errors_total", "Checks with a fault, and requests that could not be read.", server.errors);
  metrics.one("unmatched_requests_total", "Requests that no route fitted.", server.unmatched);
  metrics.one("resent_datagrams_total", "Datagrams that got their first answer again.", server.resent_datagrams);
  metrics.one("shed_total", "Connections and datagrams turned away or cut off at a limit.", server.shed);
  metrics.one("stalled_seconds_total", "Time for which the process was seen not to run.", server.stalled_ms / 1000.0);
  metrics.one("reloads_total", "Configurations put in force by a reload.", server.reloads);
  metrics.one("reload_failures_total", "Reloads that left the old configuration in force.", server.reload_failures);
  metrics.one("last_reload_successful", "0 if the last reload failed.", server.reload_error.empty());
}

void add_latency(Metrics& metrics, const LatencyHistogram& latency) {
  metrics.start_histogram("request_duration_seconds", "Time from a request's arrival to its answer.");
  metrics.add_histogram({}, latency.total_us / 1e6);
  for (size_t at = 0; at < LatencyHistogram::kBoundsUs.size(); ++at) {
    metrics.add_bucket(LatencyHistogram::kBoundsUs[at] / 1e6, latency.counts[at]);
  }
  metrics.add_bucket(0, latency.counts.back());
}

void add_policies(Metrics& metrics, const std::vector<PolicyStatistics>& policies) {
  metrics.start("decisions_total", "Checks answered, by policy and verdict.");
  for (const PolicyStatistics& policy : policies) {
    const auto add = [&](const char* verdict, uint64_t count) {
      metrics.add({{"policy", printable(policy.name)}, {"verdict", verdict}}, count);
    };
    add("admitted", policy.counts.admitted);
    add("throttled", policy.counts.throttled);
    add("too-costly", policy.counts.too_costly);
    add("overloaded", policy.counts.overloaded);
    add("blocked", policy.counts.blocked);
  }
  const auto each = [&](const char* name, const char* help, uint64_t VerdictCounts::*count) {
    metrics.flush();
    metrics.start(name, help);
    for (const PolicyStatistics& policy : policies)
      metrics.add({{"policy", printable(policy.name)}}, policy.counts.*count);
  };
  each("shadow_refusals_total", "Checks admitted only because of shadow mode.", &VerdictCounts::shadow_refused);
  each("admitted_when_full_total", "Checks admitted with no room for their bucket.",
       &VerdictCounts::admitted_when_full);
  each("refunds_total", "Refunds made.", &VerdictCounts::refunds);
  each("settlements_total", "Costs settled after the fact.", &VerdictCounts::settlements);
  each("settled_when_full_total", "Settlements that were not recorded for lack of room.",
       &VerdictCounts::settled_when_full);
  metrics.flush();
  metrics.start("policy_buckets_live", "Buckets of the policy, in all shards.");
  for (const PolicyStatistics& policy : policies)
    metrics.add({{"policy", printable(policy.name)}}, policy.buckets_live);
}

void add_shards(Metrics& metrics, const std::vector<ShardStatistics>& shards) {
  const auto each = [&](const char* name, const char* help, auto value) {
    metrics.start(name, help);
    for (size_t at = 0; at < shards.size(); ++at) metrics.add({{"shard", std::to_string(at)}}, value(shards[at]));
  };
  each("shard_decisions_total", "Checks that the shard answered.", [](auto& shard) { return checks_in(shard.counts); });
  each("buckets_live", "Buckets in the shard's table.", [](auto& shard) { return shard.buckets_live; });
  each("buckets_promised", "The shard's share of --buckets.", [](auto& shard) { return shard.buckets_promised; });
  each("forwarded_checks_total", "Checks sent on to other shards.", [](auto& shard) { return shard.forwarded; });
  each("connections", "Open connections to the decision ports.", [](auto& shard) { return shard.connections; });
  each("refill_passes_total", "Complete refill passes.", [](auto& shard) { return shard.passes; });
  each("input_paused_seconds_total", "Time for which the worker read no requests, because earlier ones were waiting.",
       [](auto& shard) { return shard.input_paused_ms / 1000.0; });
}

Labels labels_of(const PoolStatistics& pool) { return {{"pool", printable(pool.name)}, {"id", printable(pool.id)}}; }

void add_pools(Metrics& metrics, const std::vector<PoolStatistics>& pools) {
  const auto each = [&](const char* name, const char* help, auto PoolStatistics::*value) {
    metrics.start(name, help);
    for (const PoolStatistics& pool : pools) metrics.add(labels_of(pool), pool.*value);
  };
  each("pool_healthy", "0 while the pool is degraded.", &PoolStatistics::healthy);
  each("pool_target_machines", "Machines that the pool should hold.", &PoolStatistics::target);
  each("pool_ready_machines", "Machines that can be handed out.", &PoolStatistics::ready);
  each("pool_machines", "Pooled machines, ready or on their way.", &PoolStatistics::pooled);
  each("pool_instances", "Instances of the pool's scale set.", &PoolStatistics::instances);
  each("pool_warm_starts_total", "Instances that came from the pool.", &PoolStatistics::warm);
  each("pool_cold_starts_total", "Instances that found no ready machine.", &PoolStatistics::cold);
  each("pool_hourly_cost", "What the pooled machines cost per hour now.", &PoolStatistics::cost_per_hour);
  each("pool_cost_total", "What the pooled machines have cost so far.", &PoolStatistics::cost_total);
  each("pool_deleting", "1 while a deleted pool still has machines.", &PoolStatistics::deleting);
  each("pool_deleting_machines", "Machines that wait to be deleted.", &PoolStatistics::deleting_machines);
  metrics.start_histogram("pool_wait_seconds", "How long instances took to run.");
  for (const PoolStatistics& pool : pools) {
    if (pool.waits.empty()) continue;
    metrics.add_histogram(labels_of(pool), pool.wait_total_ms / 1000.0);
    for (const WaitBucket& bucket : pool.waits) metrics.add_bucket(bucket.up_to_ms / 1000.0, bucket.count);
  }
  metrics.start("pool_degraded", "1 for the reason that the pool is degraded.");
  for (const PoolStatistics& pool : pools) {
    if (pool.trouble_kind.empty()) continue;
    Labels labels = labels_of(pool);
    labels.push_back({"reason", pool.trouble_kind});
    metrics.add(std::move(labels), 1);
  }
}

// Each node tells only of itself, so that addresses that come and go add no series.
void add_cluster(Metrics& metrics, const ClusterStatistics& cluster) {
  const auto own = [&](bool MemberStatistics::*fact) {
    return std::any_of(cluster.nodes.begin(), cluster.nodes.end(),
                       [&](const MemberStatistics& node) { return node.is_this_node && node.*fact; });
  };
  metrics.start("cluster_info", "The name of the node's cluster.");
  metrics.add({{"name", printable(cluster.name)}}, 1);
  metrics.one("cluster_is_leader", "1 while this node decides.", cluster.role == "leader");
  metrics.one("cluster_holds_lease", "1 while this node may change pools and tenants.",
              own(&MemberStatistics::holds_lease));
  metrics.one("cluster_ready", "0 while /readyz fails because of the cluster.", cluster.trouble.empty());
  metrics.one("cluster_reaches_etcd", "0 while etcd cannot be reached.", cluster.reaches_etcd);
  metrics.one("cluster_files_differ", "1 while this node's files differ from those in force.",
              own(&MemberStatistics::files_differ));
  metrics.one("cluster_members", "Nodes that this one can reach, with itself.", cluster.members);
  metrics.one("cluster_lag_seconds", "The age of a follower's copy; on the leader, of the oldest whole copy.",
              cluster.lag_ms / 1000.0);
  metrics.one("cluster_forwarded_checks_total", "Checks that this node sent to a leader.", cluster.forwarded);
  metrics.one("cluster_takeovers_total", "Times that this node began to lead.", cluster.takeovers);
  metrics.one("cluster_copies_total", "Whole copies that this node has fetched.", cluster.copies);
}

// These have the names and labels that envoyproxy/ratelimit gives them.
void add_rls(Metrics& metrics, const Statistics& server) {
  const auto one = [&](const char* name, const char* help, Labels labels, uint64_t value) {
    metrics.start_foreign_counter(std::string("ratelimit_service_") + name, help);
    metrics.add(std::move(labels), value);
  };
  one("total_requests", "Calls of the rate-limit service.", {{"grpc_method", "ShouldRateLimit"}}, server.rls->calls);
  one("should_rate_limit_error", "Calls that got an error.", {{"err_type", "service_error"}}, server.rls->errors);
  one("config_load_success", "Times that the folder of rules was put in force.", {}, server.rls_config_loads);
  one("config_load_error", "Times that the folder of rules had an error.", {}, server.rls_config_errors);
  const auto each = [&](const char* name, const char* help, uint64_t RlsSeriesStatistics::*count) {
    metrics.flush();
    metrics.start_foreign_counter(std::string("ratelimit_service_rate_limit_") + name, help);
    for (const RlsSeriesStatistics& series : server.rls->series) {
      Labels labels{{"domain", series.domain}, {"key1", series.key1}};
      if (!series.key2.empty()) labels.push_back({"key2", series.key2});
      metrics.add(std::move(labels), series.*count);
    }
  };
  each("total_hits", "Hits on the rule.", &RlsSeriesStatistics::total_hits);
  each("within_limit", "Hits of descriptors that were not over the limit.", &RlsSeriesStatistics::within_limit);
  each("over_limit", "Hits above the limit.", &RlsSeriesStatistics::over_limit);
  each("near_limit", "Hits that were near the limit, and not above it.", &RlsSeriesStatistics::near_limit);
  each("shadow_mode", "Hits above the limit of a rule in shadow mode.", &RlsSeriesStatistics::shadow_mode);
  each("total_negative_hits", "Hits that were given back.", &RlsSeriesStatistics::negative_hits);
}

}  // namespace

std::string metrics_page(const Statistics& statistics, const std::vector<PoolStatistics>& pools) {
  Metrics metrics;
  add_server(metrics, statistics);
  add_latency(metrics, statistics.latency);
  add_policies(metrics, statistics.policies);
  add_shards(metrics, statistics.shards);
  add_pools(metrics, pools);
  if (statistics.cluster) add_cluster(metrics, *statistics.cluster);
  if (statistics.rls) add_rls(metrics, statistics);
  return metrics.finish();
}

}  // namespace sluice
