#include "tools/stats/summary.h"

#include <fmt/format.h>

#include "io/base/text.h"
#include "tools/report/text_table.h"

namespace sluice {
namespace {

std::string uptime_text(uint64_t ms) {
  const uint64_t seconds = ms / 1000;
  const std::string days = seconds < 86'400 ? "" : fmt::format("{}d ", seconds / 86'400);
  return fmt::format("{}{}:{:02}:{:02}", days, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
}

std::string cluster_lines(const ClusterStatistics& cluster, bool is_sum) {
  std::string lead = cluster.leader.empty() ? "with no leader" : "led by " + printable(cluster.leader);
  if (!is_sum && cluster.role == "leader") lead = "led by this node";
  std::string text =
      fmt::format("nodes:  {} in the cluster {}, {}; lag {} ms, {} checks forwarded\n", cluster.members,
                  printable(cluster.name), lead, with_commas(cluster.lag_ms), with_commas(cluster.forwarded));
  if (!is_sum) text += "Checks are counted on the node that led at the time; give --admin every node for the total.\n";
  const char* const node = is_sum ? "A node" : "This node";
  if (!cluster.reaches_etcd) text += fmt::format("{} cannot reach etcd.\n", node);
  if (!cluster.trouble.empty()) text += fmt::format("{} is not ready: {}\n", node, printable_message(cluster.trouble));
  return text;
}

std::string time_text(uint64_t us) {
  if (us < 1'000) return fmt::format("{} us", us);
  return us < 1'000'000 ? fmt::format("{} ms", us / 1e3) : fmt::format("{} s", us / 1e6);
}

std::string latency_line(const LatencyHistogram& latency) {
  if (latency.count() == 0) return "time:   no requests\n";
  const auto quantile = [&](uint64_t per_mille) {
    const std::optional<uint64_t> bound_us = latency.quantile_us(per_mille);
    return bound_us ? "within " + time_text(*bound_us) : "not within " + time_text(LatencyHistogram::kBoundsUs.back());
  };
  return fmt::format("time:   50% {}, 99% {}, 99.9% {}\n", quantile(500), quantile(990), quantile(999));
}

}  // namespace

std::string summary_text(const StatsSample& sample, const StatsSample* earlier) {
  const Statistics& now = sample.status.server;
  const VerdictCounts& counts = now.counts;
  std::string text = fmt::format(
      "sluice {} on {}, up {}, {} of {} buckets live ({:.1f} MB)\n"
      "checks: {} admitted, {} throttled, {} too costly, {} overloaded\n"
      "other:  {} errors, {} unmatched, {} resent, {} shed, {} reloads\n",
      printable(now.version), printable(now.io), uptime_text(now.uptime_ms),
      with_commas(buckets_in(now.shards, &ShardStatistics::buckets_live)),
      with_commas(buckets_in(now.shards, &ShardStatistics::buckets_promised)), now.table_bytes / 1e6,
      with_commas(counts.admitted), with_commas(counts.throttled), with_commas(counts.too_costly),
      with_commas(counts.overloaded), with_commas(now.errors), with_commas(now.unmatched),
      with_commas(now.resent_datagrams), with_commas(now.shed), with_commas(now.reloads));
  if (now.tenants + counts.blocked + counts.settlements > 0) {
    text += fmt::format("also:   {} tenants with settings, {} checks blocked, {} settlements\n",
                        with_commas(now.tenants), with_commas(counts.blocked), with_commas(counts.settlements));
  }
  if (now.rls) {
    text += fmt::format("rls:    {} calls, {} errors\n", with_commas(now.rls->calls), with_commas(now.rls->errors));
  }
  if (now.cluster) text += cluster_lines(*now.cluster, sample.is_sum);
  if (earlier != nullptr) {
    const auto rate = [&](auto measure) {
      return with_commas(per_second(growth(measure(counts), measure(earlier->status.server.counts)), sample, *earlier));
    };
    text += fmt::format("now:    {} checks/s, {} refused/s\n", rate(checks_in), rate(refusals_in));
  }
  if (now.latency.count() > 0) {
    text += latency_line(earlier != nullptr ? now.latency.since(earlier->status.server.latency) : now.latency);
    if (!sample.status.has_latency) text += "These times leave out the nodes whose release does not measure them.\n";
  }
  if (!now.reload_error.empty()) text += "The last reload failed: " + printable_message(now.reload_error) + '\n';
  return text;
}

}  // namespace sluice
