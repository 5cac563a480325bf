#include "tools/replay/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "io/base/duration_text.h"
#include "io/base/text.h"
#include "tools/report/format_time.h"
#include "tools/report/html_report.h"

namespace sluice {
namespace {

constexpr size_t kOffendersPerPolicy = 5;
constexpr size_t kMostUnmatchedPaths = 10;
constexpr size_t kMostPolicyPlots = 8;
constexpr int64_t kMostPlotBins = 500;
constexpr int64_t kNsPerSecond = 1'000'000'000;
constexpr std::string_view kLegend =
    "Least left: the fewest tokens that any one bucket held. Capacity needed: the least that refuses nothing, at the "
    "same refill.";

bool is_refused(const ReplayedRequest& request) {
  return request.subscription != kNoBucket && request.verdict != Verdict::admitted;
}

// Totals over all the buckets that share one limit.
struct LimitTotals {
  int64_t least_left = INT64_MAX;
  uint64_t needed_capacity = 0;
};

struct LimitName {
  bool is_subscription;
  bool is_override;
  uint32_t capacity;
  uint32_t refill;

  auto operator<=>(const LimitName&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct PolicyTotals {
  const PolicyEntry* policy = nullptr;
  uint64_t requests = 0;
  uint64_t refused = 0;
  std::map<LimitName, LimitTotals> limits = {};
  std::vector<const ReplayedBucket*> offenders = {};
};

struct Totals {
  int64_t first_ns = INT64_MAX;
  int64_t last_ns = 0;
  uint64_t unmatched = 0;
  std::map<Verdict, uint64_t> by_verdict = {{Verdict::admitted, 0}, {Verdict::throttled, 0}};
  std::vector<PolicyTotals> policies = {};  // most refusals first
};

void add_bucket(const ReplayedBucket& bucket, PolicyTotals& totals) {
  const bool is_subscription = bucket.parent == kNoBucket;
  const LimitVersion& common = is_subscription ? *bucket.policy->common.subscription : *bucket.policy->common.resource;
  const Terms& terms = *bucket.version;
  LimitTotals& limit = totals.limits[{is_subscription, terms != common, terms.capacity, terms.refill}];
  limit = {std::min(limit.least_left, bucket.least_left), std::max(limit.needed_capacity, bucket.needed_capacity)};
  if (bucket.refused > 0) totals.offenders.push_back(&bucket);
}

Totals add_up(const Replay& replay) {
  Totals totals;
  std::map<uint32_t, PolicyTotals> by_policy;
  for (const ReplayedRequest& request : replay.requests()) {
    totals.first_ns = std::min(totals.first_ns, request.time_ns);
    totals.last_ns = std::max(totals.last_ns, request.time_ns);
    ++(request.unmatched ? totals.unmatched : totals.by_verdict[request.verdict]);
    if (const PolicyEntry* policy = replay.policy_of(request)) {
      PolicyTotals& of_policy = by_policy[policy->index];
      of_policy.policy = policy;
      ++of_policy.requests;
      of_policy.refused += is_refused(request) ? 1 : 0;
    }
  }
  for (const ReplayedBucket& bucket : replay.buckets()) {
    if (bucket.version != nullptr) add_bucket(bucket, by_policy[bucket.policy->index]);
  }
  // Ties are broken by name, so that the report does not depend on the order of the log's rows.
  const auto rank_of = [&](const ReplayedBucket* bucket) {
    const std::string& subscription = (bucket->parent == kNoBucket ? *bucket : replay.buckets()[bucket->parent]).name;
    return std::tuple(~bucket->refused, std::string_view(subscription), bucket->parent != kNoBucket,
                      std::string_view(bucket->name), std::string_view(replay.regions()[bucket->region]));
  };
  const auto is_worse = [&](const ReplayedBucket* left, const ReplayedBucket* right) {
    return rank_of(left) < rank_of(right);
  };
  for (auto& [index, policy] : by_policy) {
    const auto shown = policy.offenders.begin() + std::min(policy.offenders.size(), kOffendersPerPolicy);
    std::partial_sort(policy.offenders.begin(), shown, policy.offenders.end(), is_worse);
    policy.offenders.erase(shown, policy.offenders.end());
    totals.policies.push_back(std::move(policy));
  }
  std::stable_sort(totals.policies.begin(), totals.policies.end(), [](const auto& left, const auto& right) {
    return std::tie(left.refused, left.requests) > std::tie(right.refused, right.requests);
  });
  return totals;
}

std::string headline(const Replay& replay, const Totals& totals) {
  const size_t count = replay.requests().size();
  if (count == 0) return "The log has no requests.";
  std::string text = fmt::format("{} request{} from {} to {}: ", with_commas(count), count == 1 ? "" : "s",
                                 format_time(totals.first_ns), format_time(totals.last_ns));
  for (const auto& [verdict, times] : totals.by_verdict)
    text += fmt::format("{} {}, ", with_commas(times), name_of(verdict));
  return text + with_commas(totals.unmatched) + " unmatched.";
}

TextTable unmatched_table(const Replay& replay) {
  using Counted = std::pair<std::string_view, uint64_t>;
  std::vector<Counted> commonest(replay.unmatched_paths().begin(), replay.unmatched_paths().end());
  std::sort(commonest.begin(), commonest.end(), [](const Counted& left, const Counted& right) {
    return std::tie(right.second, left.first) < std::tie(left.second, right.first);
  });
  commonest.resize(std::min(commonest.size(), kMostUnmatchedPaths));
  TextTable table{{{"requests", Align::right}, {"method and path"}}};
  for (const auto& [path, count] : commonest) table.rows.push_back({with_commas(count), std::string(path)});
  return table;
}

TextTable limit_table(const Replay& replay, const Totals& totals) {
  constexpr Align kRight = Align::right;
  TextTable table{{{"policy"},
                   {"requests", kRight},
                   {"refused", kRight},
                   {"level"},
                   {"refill", kRight},
                   {"capacity", kRight},
                   {"least left", kRight},
                   {"capacity needed", kRight}}};
  for (const PolicyTotals& of : totals.policies) {
    std::vector<std::string> row = {of.policy->name + (replay.in_shadow(*of.policy) ? " (shadow)" : ""),
                                    with_commas(of.requests), with_commas(of.refused)};
    for (const auto& [name, limit] : of.limits) {
      row.insert(row.end(),
                 {fmt::format("{}{}", name.is_subscription ? "subscription" : "resource",
                              name.is_override ? " (override)" : ""),
                  with_commas(name.refill) + "/" + format_duration(of.policy->period_ms), with_commas(name.capacity),
                  with_commas(limit.least_left), with_commas(limit.needed_capacity)});
      table.rows.push_back(std::exchange(row, std::vector<std::string>(3)));
    }
  }
  return table;
}

TextTable offender_table(const Replay& replay, const Totals& totals) {
  constexpr Align kRight = Align::right;
  TextTable table{{{"policy"},
                   {"region"},
                   {"subscription"},
                   {"resource"},
                   {"requests", kRight},
                   {"refused", kRight},
                   {"capacity needed", kRight}}};
  for (const PolicyTotals& of : totals.policies) {
    for (const ReplayedBucket* bucket : of.offenders) {
      const bool is_resource = bucket->parent != kNoBucket;
      table.rows.push_back({of.policy->name, replay.regions()[bucket->region],
                            is_resource ? replay.buckets()[bucket->parent].name : bucket->name,
                            is_resource ? bucket->name : "(all)", with_commas(bucket->requests),
                            with_commas(bucket->refused), with_commas(bucket->needed_capacity)});
    }
  }
  return table;
}

int64_t bin_seconds_for(int64_t span_seconds) {
  for (const int64_t seconds : {1, 10, 60, 600, 3'600, 21'600}) {
    if (span_seconds / seconds < kMostPlotBins) return seconds;
  }
  return (span_seconds / 86'400 / kMostPlotBins + 1) * 86'400;
}

// Plots the requests of one policy, or of all policies if `policy` is null.
Plot plot_over_time(const Replay& replay, const Totals& totals, const PolicyEntry* policy) {
  const int64_t bin_seconds = bin_seconds_for((totals.last_ns - totals.first_ns) / kNsPerSecond);
  const auto bin_of = [&](int64_t time_ns) { return time_ns / kNsPerSecond / bin_seconds; };
  std::vector<Plot::Point> admitted;
  for (int64_t bin = bin_of(totals.first_ns); bin <= bin_of(totals.last_ns) + 1; ++bin) {
    admitted.push_back({static_cast<double>(bin * bin_seconds), 0});
  }
  std::vector<Plot::Point> refused = admitted;
  for (const ReplayedRequest& request : replay.requests()) {
    if (request.subscription == kNoBucket || (policy != nullptr && replay.policy_of(request) != policy)) continue;
    ++(is_refused(request) ? refused : admitted)[bin_of(request.time_ns) - bin_of(totals.first_ns)].y;
  }
  return {.title = policy != nullptr ? policy->name : "All policies",
          .x_axis = Plot::Axis::unix_seconds,
          .x_label = "time (UTC)",
          .y_label = "requests per " + format_duration(bin_seconds * 1000),
          .series = {{"admitted", std::move(admitted), true}, {"refused", std::move(refused), true}}};
}

}  // namespace

std::string unmatched_text(const Replay& replay) {
  return replay.unmatched_paths().empty() ? "" : "\nCommonest unmatched paths\n" + to_text(unmatched_table(replay));
}

std::string summary_text(const Replay& replay) {
  const Totals totals = add_up(replay);
  std::string text = headline(replay, totals) + '\n';
  if (totals.policies.empty()) return text + unmatched_text(replay);
  text += '\n' + to_text(limit_table(replay, totals));
  if (totals.policies[0].refused > 0) text += "\nWorst offenders\n" + to_text(offender_table(replay, totals));
  return text;
}

std::string summary_html(const Replay& replay, const std::string& log_name) {
  const Totals totals = add_up(replay);
  HtmlReport report("Replay of " + log_name);
  report.add_paragraph(headline(replay, totals));
  if (!replay.first_error().empty()) report.add_paragraph("The first error is at " + replay.first_error() + ".");
  if (!replay.unmatched_paths().empty()) {
    report.add_heading("Commonest unmatched paths");
    report.add_table(unmatched_table(replay));
  }
  if (totals.policies.empty()) return report.page();

  report.add_plot(plot_over_time(replay, totals, nullptr));
  report.add_heading("Policies");
  report.add_table(limit_table(replay, totals));
  report.add_paragraph(kLegend);
  if (totals.policies[0].refused == 0) return report.page();

  report.add_heading("Worst offenders");
  report.add_table(offender_table(replay, totals));
  for (size_t at = 0; totals.policies.size() > 1 && at < std::min(totals.policies.size(), kMostPolicyPlots); ++at) {
    if (totals.policies[at].refused > 0) report.add_plot(plot_over_time(replay, totals, totals.policies[at].policy));
  }
  return report.page();
}

}  // namespace sluice
