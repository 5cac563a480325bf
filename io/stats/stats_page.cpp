#include <nlohmann/json.hpp>

#include "io/base/json_writer.h"
#include "io/stats/status_pages.h"

namespace sluice {
namespace {

using Json = nlohmann::json;

// Each overload of fields() lists one record's fields, for both the Writer and the Reader. `Is` lets an overload accept
// its record either const, for writing, or not, for reading.
template <class Record, class Type>
concept Is = std::same_as<std::remove_const_t<Record>, Type>;

void fields(auto& field, Is<VerdictCounts> auto& counts) {
  field("admitted", counts.admitted);
  field("throttled", counts.throttled);
  field("too_costly", counts.too_costly);
  field("overloaded", counts.overloaded);
  field("shadow_refused", counts.shadow_refused);
  field("admitted_when_full", counts.admitted_when_full);
  field("refunds", counts.refunds);
  field("blocked", counts.blocked);
  field("settlements", counts.settlements);
  field("settled_when_full", counts.settled_when_full);
}

void fields(auto& field, Is<PolicyStatistics> auto& policy) {
  field("name", policy.name);
  field("shadow", policy.shadow);
  fields(field, policy.counts);
  field("buckets_live", policy.buckets_live);
}

void fields(auto& field, Is<ShardStatistics> auto& shard) {
  fields(field, shard.counts);
  field("buckets_live", shard.buckets_live);
  field("buckets_promised", shard.buckets_promised);
  field("forwarded", shard.forwarded);
  field("connections", shard.connections);
  field("passes", shard.passes);
  field("input_paused_ms", shard.input_paused_ms);
}

void fields(auto& field, Is<Offender> auto& offender) {
  field("policy", offender.policy);
  field("subscription", offender.subscription);
  field("resource", offender.resource);
  field("throttled", offender.throttled);
}

void fields(auto& field, Is<WaitBucket> auto& bucket) {
  field("up_to_ms", bucket.up_to_ms);
  field("count", bucket.count);
}

void fields(auto& field, Is<PoolStatistics> auto& pool) {
  field("id", pool.id);
  field("name", pool.name);
  field("healthy", pool.healthy);
  field("target", pool.target);
  field("ready", pool.ready);
  field("pooled", pool.pooled);
  field("instances", pool.instances);
  field("warm", pool.warm);
  field("cold", pool.cold);
  field("cost_per_hour", pool.cost_per_hour);
  field("cost_total", pool.cost_total);
  field("trouble", pool.trouble);
  field("trouble_kind", pool.trouble_kind);
  field("deleting", pool.deleting);
  field("deleting_machines", pool.deleting_machines);
  field("waits", pool.waits);
  field("wait_total_ms", pool.wait_total_ms);
}

void fields(auto& field, Is<RlsSeriesStatistics> auto& series) {
  field("domain", series.domain);
  field("key1", series.key1);
  field("key2", series.key2);
  field("total_hits", series.total_hits);
  field("within_limit", series.within_limit);
  field("over_limit", series.over_limit);
  field("near_limit", series.near_limit);
  field("shadow_mode", series.shadow_mode);
  field("negative_hits", series.negative_hits);
}

void fields(auto& field, Is<RlsStatistics> auto& rls) {
  field("calls", rls.calls);
  field("errors", rls.errors);
  field("series", rls.series);
}

void fields(auto& field, Is<MemberStatistics> auto& node) {
  field("address", node.address);
  field("role", node.role);
  field("copy", node.copy);
  field("is_this_node", node.is_this_node);
  field("holds_lease", node.holds_lease);
  field("files_differ", node.files_differ);
  field("lag_ms", node.lag_ms);
}

void fields(auto& field, Is<ClusterStatistics> auto& cluster) {
  field("name", cluster.name);
  field("role", cluster.role);
  field("members", cluster.members);
  field("lag_ms", cluster.lag_ms);
  field("leader", cluster.leader);
  field("reaches_etcd", cluster.reaches_etcd);
  field("trouble", cluster.trouble);
  field("forwarded", cluster.forwarded);
  field("takeovers", cluster.takeovers);
  field("copies", cluster.copies);
  field("nodes", cluster.nodes);
}

void fields(auto& field, Is<Statistics> auto& server) {
  field("version", server.version);
  field("io", server.io);
  field("uptime_ms", server.uptime_ms);
  field("table_bytes", server.table_bytes);
  field("resident_bytes", server.resident_bytes);
  fields(field, server.counts);
  field("errors", server.errors);
  field("unmatched", server.unmatched);
  field("resent_datagrams", server.resent_datagrams);
  field("shed", server.shed);
  field("reloads", server.reloads);
  field("reload_failures", server.reload_failures);
  field("reload_error", server.reload_error);
  field("removed_policy_buckets", server.removed_policy_buckets);
  field("tenants", server.tenants);
  field("latency", server.latency);
  field("stalled_ms", server.stalled_ms);
  field("policies", server.policies);
  field("shards", server.shards);
  field("top_subscriptions", server.top_subscriptions);
  field("top_resources", server.top_resources);
  field("rls", server.rls);
  field("cluster", server.cluster);
}

// Writes field by field, because a tree of thousands of policies would take megabytes.
struct Writer {
  JsonWriter& json;

  void operator()(const char* name, const auto& value) { json.member(name, value); }

  // nlohmann's form marks a whole number as a double too: 1.0, and not 1.
  void operator()(const char* name, double value) { json.member(name, JsonRaw{Json(value).dump()}); }

  void operator()(const char* name, const LatencyHistogram& latency) {
    json.begin_object(name);
    json.member("count", latency.count());
    json.member("total_us", latency.total_us);
    for (const auto& [quantile, per_mille] : {std::pair("p50_us", 500), {"p99_us", 990}, {"p999_us", 999}}) {
      const std::optional<uint64_t> bound_us = latency.quantile_us(per_mille);
      bound_us ? json.member(quantile, *bound_us) : json.member(quantile, nullptr);
    }
    json.begin_array("buckets");
    for (size_t at = 0; at < latency.counts.size(); ++at) {
      json.begin_object();
      json.member("up_to_us", at < LatencyHistogram::kBoundsUs.size() ? LatencyHistogram::kBoundsUs[at] : 0);
      json.member("count", latency.counts[at]);
      json.end_object();
    }
    json.end_array();
    json.end_object();
  }

  template <class Record>
  void operator()(const char* name, const std::vector<Record>& records) {
    json.begin_array(name);
    for (const Record& record : records) {
      json.begin_object();
      fields(*this, record);
      json.end_object();
    }
    json.end_array();
  }

  template <class Record>
  void operator()(const char* name, const std::optional<Record>& record) {
    if (!record) return;
    json.begin_object(name);
    fields(*this, *record);
    json.end_object();
  }
};

struct Reader {
  const Json& object;

  void operator()(const char* name, auto& value) {
    if (object.contains(name)) object[name].get_to(value);
  }

  // A bucket is found by its bound, and not by its place, since another release may have other bounds.
  void operator()(const char* name, LatencyHistogram& latency) {
    if (!object.contains(name)) return;
    object[name].at("total_us").get_to(latency.total_us);
    for (const Json& bucket : object[name].at("buckets")) {
      const auto up_to_us = bucket.at("up_to_us").get<uint64_t>();
      latency.counts[LatencyHistogram::bucket_of(up_to_us == 0 ? UINT64_MAX : up_to_us)] +=
          bucket.at("count").get<uint64_t>();
    }
  }

  template <class Record>
  void operator()(const char* name, std::vector<Record>& records) {
    if (!object.contains(name)) return;
    for (const Json& element : object[name]) {
      Reader reader{element};
      fields(reader, records.emplace_back());
    }
  }

  template <class Record>
  void operator()(const char* name, std::optional<Record>& record) {
    if (!object.contains(name)) return;
    Reader reader{object[name]};
    fields(reader, record.emplace());
  }
};

}  // namespace

std::string stats_page(const Statistics& statistics, const std::vector<PoolStatistics>& pools) {
  const auto write_members = [&](JsonWriter& json) {
    Writer writer{json};
    writer("buckets_live", buckets_in(statistics.shards, &ShardStatistics::buckets_live));
    fields(writer, statistics);
    writer("pools", pools);
  };
  return json_object(write_members, JsonEscapes::ascii) + '\n';
}

std::optional<Status> read_stats_page(std::string_view body) {
  try {
    const Json document = Json::parse(body);
    if (!document.contains("buckets_live")) return std::nullopt;
    Status status;
    Reader reader{document};
    fields(reader, status.server);
    reader("pools", status.pools);
    status.has_latency = document.contains("latency");
    return status;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace sluice
