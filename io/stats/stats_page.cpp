#include <nlohmann/json.hpp>

#include "io/admin/status_pages.h"

namespace sluice {
namespace {

using Json = nlohmann::json;

// Each `fields` names a record's fields once, for both the Writer and the Reader.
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
}

void fields(auto& field, Is<PolicyStatistics> auto& policy) {
  field("name", policy.name);
  field("shadow", policy.shadow);
  fields(field, policy.counts);
}

void fields(auto& field, Is<ShardStatistics> auto& shard) {
  fields(field, shard.counts);
  field("buckets_live", shard.buckets_live);
  field("buckets_promised", shard.buckets_promised);
  field("forwarded", shard.forwarded);
  field("connections", shard.connections);
  field("passes", shard.passes);
}

void fields(auto& field, Is<Offender> auto& offender) {
  field("policy", offender.policy);
  field("subscription", offender.subscription);
  field("resource", offender.resource);
  field("throttled", offender.throttled);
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
  field("policies", server.policies);
  field("shards", server.shards);
  field("top_subscriptions", server.top_subscriptions);
  field("top_resources", server.top_resources);
}

// Appends one object to `text`, field by field: a tree of thousands of policies would take megabytes.
class Writer {
 public:
  explicit Writer(std::string& text) : text_(text) { text_ += '{'; }
  void close() { text_ += '}'; }

  // All ASCII, so that no name can steer a terminal.
  void operator()(const char* name, const Json& value) {
    start(name);
    text_ += value.dump(-1, ' ', true, Json::error_handler_t::replace);
  }

  template <class Record>
  void operator()(const char* name, const std::vector<Record>& records) {
    start(name);
    text_ += '[';
    for (const Record& record : records) {
      if (&record != records.data()) text_ += ',';
      Writer writer(text_);
      fields(writer, record);
      writer.close();
    }
    text_ += ']';
  }

 private:
  void start(const char* name) { text_.append(text_.back() == '{' ? "\"" : ",\"").append(name).append("\":"); }

  std::string& text_;
};

struct Reader {
  const Json& object;

  void operator()(const char* name, auto& value) {
    if (object.contains(name)) object[name].get_to(value);
  }

  template <class Record>
  void operator()(const char* name, std::vector<Record>& records) {
    if (!object.contains(name)) return;
    for (const Json& element : object[name]) {
      Reader reader{element};
      fields(reader, records.emplace_back());
    }
  }
};

}  // namespace

AdminResponse stats_page(const Statistics& statistics, const std::vector<PoolStatistics>& pools) {
  uint64_t buckets_live = 0;
  for (const ShardStatistics& shard : statistics.shards) buckets_live += shard.buckets_live;
  AdminResponse response;
  Writer writer(response.body);
  writer("buckets_live", buckets_live);
  fields(writer, statistics);
  writer("pools", pools);
  writer.close();
  response.body += '\n';
  return response;
}

std::optional<Status> read_stats_page(std::string_view body) {
  try {
    const Json document = Json::parse(body);
    if (!document.contains("buckets_live")) return std::nullopt;
    Status status;
    Reader reader{document};
    fields(reader, status.server);
    reader("pools", status.pools);
    return status;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace sluice
