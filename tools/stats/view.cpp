#include "tools/stats/view.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "io/base/text.h"
#include "tools/report/text_table.h"
#include "tools/stats/summary.h"

namespace sluice {
namespace {

using Row = std::vector<std::string>;

constexpr size_t kShownOffenders = 10;
constexpr size_t kShownRlsSeries = 20;

// The first `name_count` columns are names, and the rest numbers.
TextTable table_of(size_t name_count, const Row& headings) {
  TextTable table;
  for (const std::string& heading : headings) {
    table.columns.push_back({heading, table.columns.size() < name_count ? Align::left : Align::right});
  }
  return table;
}

void drop_columns_of_zeroes(TextTable& table, size_t first) {
  for (size_t at = table.columns.size(); at-- > first;) {
    if (std::any_of(table.rows.begin(), table.rows.end(), [&](const Row& row) { return row[at] != "0"; })) continue;
    table.columns.erase(table.columns.begin() + at);
    for (Row& row : table.rows) row.erase(row.begin() + at);
  }
}

class Tables {
 public:
  Tables(const StatsSample& sample, const StatsSample* earlier)
      : sample_(sample), earlier_(earlier), now_(sample.status.server) {}

  // The table of policies, busiest first. Policies that were never used are left out.
  [[nodiscard]] TextTable policies() const {
    std::map<std::string_view, VerdictCounts> before;
    if (earlier_ != nullptr) {
      for (const PolicyStatistics& policy : earlier_->status.server.policies) before[policy.name] = policy.counts;
    }
    std::vector<const PolicyStatistics*> used;
    for (const PolicyStatistics& policy : now_.policies) {
      if (checks_in(policy.counts) + policy.counts.refunds + policy.counts.settlements > 0) used.push_back(&policy);
    }
    const auto busyness = [&](const PolicyStatistics* policy) {
      return std::pair(growth(checks_in(policy->counts), checks_in(before[policy->name])), checks_in(policy->counts));
    };
    std::stable_sort(used.begin(), used.end(),
                     [&](auto* left, auto* right) { return busyness(left) > busyness(right); });

    TextTable table = table_of(1, {"policy", "admitted", "throttled", "too costly", "overloaded", "blocked",
                                   "would refuse", "let in when full", "refunds", "settlements", "not recorded"});
    for (const PolicyStatistics* policy : used) {
      const VerdictCounts& counts = policy->counts;
      table.rows.push_back(
          {policy->name + (policy->shadow ? " (shadow)" : ""), with_commas(counts.admitted),
           with_commas(counts.throttled), with_commas(counts.too_costly), with_commas(counts.overloaded),
           with_commas(counts.blocked), with_commas(counts.shadow_refused), with_commas(counts.admitted_when_full),
           with_commas(counts.refunds), with_commas(counts.settlements), with_commas(counts.settled_when_full)});
    }
    drop_columns_of_zeroes(table, 3);
    if (earlier_ == nullptr) return table;
    table.columns.insert(table.columns.begin() + 1, {{"checks/s", Align::right}, {"refused/s", Align::right}});
    for (size_t at = 0; at < used.size(); ++at) {
      const VerdictCounts& then = before[used[at]->name];
      Row& row = table.rows[at];
      row.insert(row.begin() + 1, {rate(checks_in, used[at]->counts, then), rate(refusals_in, used[at]->counts, then)});
    }
    return table;
  }

  // The policies that have buckets, the largest first, which shows a flood at the top.
  [[nodiscard]] TextTable buckets() const {
    std::multimap<uint64_t, std::string, std::greater<>> by_count;
    for (const PolicyStatistics& policy : now_.policies) {
      if (policy.buckets_live > 0) by_count.emplace(policy.buckets_live, policy.name);
    }
    if (now_.removed_policy_buckets > 0) by_count.emplace(now_.removed_policy_buckets, "(removed policies)");
    TextTable table{{{"buckets", Align::right}, {"policy"}}};
    for (const auto& [count, name] : by_count) table.rows.push_back({with_commas(count), name});
    return table;
  }

  [[nodiscard]] TextTable shards() const {
    TextTable table = table_of(1, {"shard", earlier_ != nullptr ? "checks/s" : "checks", "buckets", "fill",
                                   "overloaded", "forwarded", "connections"});
    for (size_t at = 0; at < now_.shards.size(); ++at) {
      const ShardStatistics& shard = now_.shards[at];
      table.rows.push_back(
          {sample_.shard_names[at] + (shard.is_copy ? " (copy)" : ""),
           earlier_ != nullptr ? rate(checks_in, shard.counts, earlier_->status.server.shards[at].counts)
                               : with_commas(checks_in(shard.counts)),
           with_commas(shard.buckets_live),
           fmt::format("{:.1f}%", 100.0 * shard.buckets_live / std::max<uint64_t>(shard.buckets_promised, 1)),
           with_commas(shard.counts.overloaded), with_commas(shard.forwarded), with_commas(shard.connections)});
    }
    return table;
  }

  [[nodiscard]] TextTable pools() const {
    TextTable table =
        table_of(2, {"pool", "health", "ready", "target", "pooled", "instances", "warm", "cold", "cost/h", "cost"});
    const std::vector<PoolStatistics>& pools = sample_.status.pools;
    const bool has_reasons = std::any_of(pools.begin(), pools.end(), [](const auto& pool) { return !pool.healthy; });
    if (has_reasons) table.columns.push_back({"reason"});
    for (const PoolStatistics& pool : pools) {
      const char* const health = pool.healthy ? "healthy" : "degraded";
      table.rows.push_back({pool.name, pool.deleting ? "Deleting" : health, with_commas(pool.ready),
                            with_commas(pool.target), with_commas(pool.pooled), with_commas(pool.instances),
                            with_commas(pool.warm), with_commas(pool.cold), fmt::format("{:.2f}", pool.cost_per_hour),
                            fmt::format("{:.2f}", pool.cost_total)});
      if (has_reasons) table.rows.back().push_back(pool.trouble);
    }
    return table;
  }

 private:
  using Measure = uint64_t (*)(const VerdictCounts&);

  [[nodiscard]] std::string rate(Measure measure, const VerdictCounts& now, const VerdictCounts& before) const {
    return with_commas(per_second(growth(measure(now), measure(before)), sample_, *earlier_));
  }

  const StatsSample& sample_;
  const StatsSample* earlier_;
  const Statistics& now_;
};

// The count comes first, since a long name can run off the screen.
TextTable offenders_table(const std::vector<Offender>& offenders, bool with_resource) {
  TextTable table{{{"throttled", Align::right}, {"policy"}, {"subscription"}}};
  if (with_resource) table.columns.push_back({"resource"});
  for (const Offender& each : offenders) {
    if (table.rows.size() == kShownOffenders) break;
    table.rows.push_back({with_commas(each.throttled), each.policy, each.subscription, each.resource});
  }
  return table;
}

// The rules of Envoy's rate-limit service that are most often over, and then those that have the most hits.
TextTable rls_table(const std::optional<RlsStatistics>& rls) {
  if (!rls) return {};
  std::vector<RlsSeriesStatistics> shown(std::min(rls->series.size(), kShownRlsSeries));
  std::partial_sort_copy(
      rls->series.begin(), rls->series.end(), shown.begin(), shown.end(), [](auto& left, auto& right) {
        return std::pair(left.over_limit, left.total_hits) > std::pair(right.over_limit, right.total_hits);
      });
  TextTable table = table_of(2, {"domain", "rule", "hits", "over limit", "near limit", "over in shadow"});
  for (const RlsSeriesStatistics& each : shown) {
    table.rows.push_back({each.domain, each.key2.empty() ? each.key1 : each.key1 + '.' + each.key2,
                          with_commas(each.total_hits), with_commas(each.over_limit), with_commas(each.near_limit),
                          with_commas(each.shadow_mode)});
  }
  drop_columns_of_zeroes(table, 4);
  return table;
}

// The most rows that each table may have, if all are to fit.
size_t rows_that_fit(const std::vector<TextTable>& tables, size_t max_lines) {
  size_t rows = 1;
  for (const TextTable& table : tables) rows = std::max(rows, table.rows.size());
  const auto line_count = [&] {
    size_t count = 0;
    for (const TextTable& table : tables) count += 2 + std::min(rows + 1, table.rows.size());
    return count;
  };
  while (rows > 1 && line_count() > max_lines) --rows;
  return rows;
}

}  // namespace

std::string stats_text(const StatsSample& sample, const StatsSample* earlier, size_t max_lines) {
  const Tables of_sample(sample, earlier);
  std::vector<TextTable> tables{of_sample.policies(),
                                rls_table(sample.status.server.rls),
                                of_sample.shards(),
                                of_sample.buckets(),
                                of_sample.pools(),
                                offenders_table(sample.status.server.top_subscriptions, false),
                                offenders_table(sample.status.server.top_resources, true)};
  std::erase_if(tables, [](const TextTable& table) { return table.rows.empty(); });

  std::string text = summary_text(sample, earlier);
  const size_t rows =
      rows_that_fit(tables, max_lines - std::min<size_t>(max_lines, std::count(text.begin(), text.end(), '\n')));
  for (TextTable& table : tables) {
    const size_t hidden = table.rows.size() > rows + 1 ? table.rows.size() - rows : 0;
    table.rows.resize(table.rows.size() - hidden);
    text += '\n' + to_text(table) + (hidden > 0 ? fmt::format("and {} more\n", with_commas(hidden)) : "");
  }
  return text;
}

}  // namespace sluice
