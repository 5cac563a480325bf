#include "tools/stats/sum.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace sluice {
namespace {

template <class Row>
void append(std::vector<Row>& rows, const std::vector<Row>& more) {
  rows.insert(rows.end(), more.begin(), more.end());
}

// Combines the rows that have the same key, by adding each later one to the first.
template <class Row>
void merge(std::vector<Row>& rows, auto key_of, auto add) {
  std::map<decltype(key_of(rows[0])), size_t> places;
  std::vector<Row> merged;
  for (const Row& row : rows) {
    const auto [place, is_new] = places.try_emplace(key_of(row), merged.size());
    if (is_new) {
      merged.push_back(row);
    } else {
      add(merged[place->second], row);
    }
  }
  rows = std::move(merged);
}

void merge_offenders(std::vector<Offender>& offenders) {
  merge(
      offenders, [](const Offender& each) { return std::tuple(each.policy, each.subscription, each.resource); },
      [](Offender& sum, const Offender& each) { sum.throttled += each.throttled; });
  std::stable_sort(offenders.begin(), offenders.end(),
                   [](const Offender& left, const Offender& right) { return left.throttled > right.throttled; });
}

void mention(std::string& list, const std::string& item) {
  if (("," + list + ",").find("," + item + ",") == std::string::npos) list += "," + item;
}

// Clusters on different etcds may have the same name, so they must also list a member in common.
bool is_same_cluster(const Status& one, const Status& other) {
  const std::optional<ClusterStatistics>& left = one.server.cluster;
  const std::optional<ClusterStatistics>& right = other.server.cluster;
  if (!left || !right || left->name != right->name) return false;
  const auto is_same = [](const MemberStatistics& a, const MemberStatistics& b) { return a.address == b.address; };
  return std::find_first_of(left->nodes.begin(), left->nodes.end(), right->nodes.begin(), right->nodes.end(),
                            is_same) != left->nodes.end();
}

// Leaves the node only what it did itself, and gives its part of the cluster's figures to the one that speaks for all.
void defer_to(ClusterStatistics& speaker, Status& copy) {
  const ClusterStatistics& own = *copy.server.cluster;
  speaker.forwarded += own.forwarded;
  speaker.takeovers += own.takeovers;
  speaker.copies += own.copies;
  speaker.lag_ms = std::max(speaker.lag_ms, own.lag_ms);
  speaker.reaches_etcd &= own.reaches_etcd;
  if (speaker.trouble.empty()) speaker.trouble = own.trouble;

  copy.server.cluster.reset();
  copy.pools.clear();
  copy.server.removed_policy_buckets = 0;
  for (PolicyStatistics& policy : copy.server.policies) policy.buckets_live = 0;
  for (ShardStatistics& shard : copy.server.shards) shard.is_copy = true;
}

// The nodes of a cluster hold the same buckets and pools. Those of its leader count, or else those of a ready node.
void set_copies_aside(std::vector<Status>& nodes) {
  const auto rank = [](const Status& node) {
    return std::pair(node.server.cluster->role == "leader", node.server.cluster->trouble.empty());
  };
  for (size_t later = 1; later < nodes.size(); ++later) {
    for (size_t earlier = 0; earlier < later; ++earlier) {
      if (!is_same_cluster(nodes[earlier], nodes[later])) continue;
      const bool is_better = rank(nodes[later]) > rank(nodes[earlier]);
      defer_to(*nodes[is_better ? later : earlier].server.cluster, nodes[is_better ? earlier : later]);
    }
  }
}

}  // namespace

Status sum_of(std::vector<Status> nodes) {
  if (nodes.size() < 2) return nodes.empty() ? Status{} : nodes[0];
  set_copies_aside(nodes);
  Status sum = nodes[0];
  Statistics& total = sum.server;
  for (size_t at = 1; at < nodes.size(); ++at) {
    const Statistics& node = nodes[at].server;
    mention(total.version, node.version);
    mention(total.io, node.io);
    total.uptime_ms = std::min(total.uptime_ms, node.uptime_ms);
    total.tenants = std::max(total.tenants, node.tenants);  // every node is given the same ones
    total.counts += node.counts;
    total.latency += node.latency;
    sum.has_latency &= nodes[at].has_latency;
    for (const auto count :
         {&Statistics::table_bytes, &Statistics::resident_bytes, &Statistics::errors, &Statistics::unmatched,
          &Statistics::shed, &Statistics::resent_datagrams, &Statistics::reloads, &Statistics::reload_failures,
          &Statistics::removed_policy_buckets, &Statistics::stalled_ms}) {
      total.*count += node.*count;
    }
    if (total.reload_error.empty()) total.reload_error = node.reload_error;
    if (!total.cluster) total.cluster = node.cluster;
    append(total.policies, node.policies);
    append(total.shards, node.shards);
    append(total.top_subscriptions, node.top_subscriptions);
    append(total.top_resources, node.top_resources);
    append(sum.pools, nodes[at].pools);
    if (!node.rls) continue;
    RlsStatistics& rls = total.rls ? *total.rls : total.rls.emplace();
    rls.calls += node.rls->calls;
    rls.errors += node.rls->errors;
    append(rls.series, node.rls->series);
  }
  if (total.rls) merge_series(total.rls->series);
  merge(
      total.policies, [](const PolicyStatistics& policy) { return policy.name; },
      [](PolicyStatistics& merged, const PolicyStatistics& policy) {
        merged.counts += policy.counts;
        merged.buckets_live += policy.buckets_live;
        merged.shadow |= policy.shadow;
      });
  merge_offenders(total.top_subscriptions);
  merge_offenders(total.top_resources);
  return sum;
}

void add_to(pacer::Statistics& sum, const pacer::Statistics& more) {
  using pacer::Statistics;
  if (sum.upstream != more.upstream) sum.upstream = sum.upstream.empty() ? more.upstream : "several upstreams";
  sum.uptime_ms = std::max(sum.uptime_ms, more.uptime_ms);
  for (const auto total : {&Statistics::waiting, &Statistics::in_flight, &Statistics::answered, &Statistics::throttled,
                           &Statistics::refused, &Statistics::dropped, &Statistics::failed}) {
    sum.*total += more.*total;
  }
  for (const auto& [names, spending] : more.spending) {
    pacer::Spending& total = sum.spending[names];
    total = {total.tokens + spending.tokens, total.waited_us + spending.waited_us,
             std::max(total.longest_wait_us, spending.longest_wait_us), total.throttled + spending.throttled,
             total.refused + spending.refused};
  }
}

}  // namespace sluice
