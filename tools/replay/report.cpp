#include "tools/replay/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "io/base/duration_text.h"
#include "io/base/text.h"
#include "io/config/setting_names.h"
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
    "same refill. A quota's capacity is the quota.";

using Outcome = ReplayedRequest::Outcome;

// Whether the policy refused the request. Empty if the request was not checked under it.
std::optional<bool> is_refused_by(const PolicyEntry& policy, const Replay& replay, const ReplayedRequest& request) {
  std::optional<bool> refused;
  for (const ReplayedCheck& check : replay.checks_of(request)) {
    if (&replay.policy_of(check) == &policy) refused = refused.value_or(false) || check.refused;
  }
  return refused;
}

// Totals over all the buckets that share one limit.
struct LimitTotals {
  int64_t least_left = INT64_MAX;
  uint64_t needed_capacity = 0;
};

struct LimitName {
  bool is_subscription;
  bool is_override;
  std::string_view plan;
  uint64_t capacity;  // or the quota
  uint32_t refill;    // 0 for a quota

  auto operator<=>(const LimitName&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct PolicyTotals {
  const PolicyEntry* policy = nullptr;
  uint64_t requests = 0;
  uint64_t refused = 0;
  std::map<LimitName, LimitTotals> limits = {};
  std::vector<const ReplayedBucket*> offenders = {};
  const ReplayedRequest* last_request = nullptr;  // a request counts once, even if two of its limits have this policy
};

struct Totals {
  int64_t first_ns = INT64_MAX;
  int64_t last_ns = 0;
  uint64_t unmatched = 0;
  uint64_t free = 0;
  std::map<Verdict, uint64_t> by_verdict = {{Verdict::admitted, 0}, {Verdict::throttled, 0}};
  std::vector<PolicyTotals> policies = {};  // most refusals first
};

void add_bucket(const ReplayedBucket& bucket, PolicyTotals& totals) {
  const uint8_t level = bucket.level();
  const SubscriptionLimits& common = bucket.policy->common;
  const Terms* const terms = bucket.limits->timeline_at(level);
  const bool is_special =
      terms != nullptr ? *terms != *common.timeline_at(level) : bucket.limits->most_at(level) != common.most_at(level);
  const std::string_view plan = is_special && bucket.plan != nullptr ? std::string_view(*bucket.plan) : "";
  LimitTotals& limit = totals.limits[{level == kSubscriptionLevel, is_special && plan.empty(), plan,
                                      bucket.limits->most_at(level), terms != nullptr ? terms->refill : 0}];
  limit = {std::min(limit.least_left, bucket.least_left), std::max(limit.needed_capacity, bucket.needed_capacity)};
  if (bucket.refused > 0) totals.offenders.push_back(&bucket);
}

Totals add_up(const Replay& replay) {
  Totals totals;
  std::map<uint32_t, PolicyTotals> by_policy;
  for (const ReplayedRequest& request : replay.requests()) {
    totals.first_ns = std::min(totals.first_ns, request.time_ns);
    totals.last_ns = std::max(totals.last_ns, request.time_ns);
    ++(request.outcome == Outcome::unmatched ? totals.unmatched : totals.by_verdict[request.verdict]);
    totals.free += request.outcome == Outcome::free ? 1 : 0;
    for (const ReplayedCheck& check : replay.checks_of(request)) {
      const PolicyEntry& policy = replay.policy_of(check);
      PolicyTotals& of_policy = by_policy[policy.index];
      if (std::exchange(of_policy.last_request, &request) == &request) continue;
      of_policy.policy = &policy;
      ++of_policy.requests;
      of_policy.refused += is_refused_by(policy, replay, request) == true ? 1 : 0;
    }
  }
  for (const ReplayedBucket& bucket : replay.buckets()) {
    if (bucket.requests > 0) add_bucket(bucket, by_policy[bucket.policy->index]);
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
  text += with_commas(totals.unmatched) + " unmatched.";
  if (totals.free > 0) text += fmt::format(" Of the admitted, {} met no limit.", with_commas(totals.free));
  return text;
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

std::string level_text(const LimitName& name) {
  const std::string level = name.is_subscription ? "subscription" : "resource";
  if (!name.plan.empty()) return fmt::format("{} (plan {})", level, name.plan);
  return name.is_override ? level + " (override)" : level;
}

std::string refill_text(const LimitName& name, const PolicyEntry& policy) {
  if (policy.kind == PolicyKind::quota) return fmt::format("each {}", name_of(policy.window));
  return with_commas(name.refill) + "/" + format_duration(policy.period_ms);
}

bool has_offenders(const Totals& totals) {
  return std::ranges::any_of(totals.policies, [](const PolicyTotals& of) { return !of.offenders.empty(); });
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
      row.insert(row.end(), {level_text(name), refill_text(name, *of.policy), with_commas(name.capacity),
                             with_commas(limit.least_left), with_commas(limit.needed_capacity)});
      table.rows.push_back(std::exchange(row, std::vector<std::string>(3)));
    }
    if (!of.limits.empty()) continue;
    row.resize(table.columns.size(), "-");  // every tenant was exempt, or another policy refused first
    table.rows.push_back(std::move(row));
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
    if (request.outcome != Outcome::judged) continue;
    const std::optional<bool> is_refused =
        policy != nullptr ? is_refused_by(*policy, replay, request) : request.verdict != Verdict::admitted;
    if (is_refused) ++(*is_refused ? refused : admitted)[bin_of(request.time_ns) - bin_of(totals.first_ns)].y;
  }
  return {.title = policy != nullptr ? policy->name : "All policies",
          .x_axis = Plot::Axis::unix_seconds,
          .x_label = "time (UTC)",
          .y_label = "requests per " + format_duration(bin_seconds * 1000),
          .series = {{"admitted", std::move(admitted), true}, {"refused", std::move(refused), true}}};
}

void write_limit(const LimitName& name, const LimitTotals& limit, const PolicyEntry& policy, JsonWriter& json) {
  json.begin_object();
  json.member("level", name.is_subscription ? "subscription" : "resource");
  if (!name.plan.empty()) json.member("plan", name.plan);
  if (name.is_override) json.member("override", true);
  if (policy.kind == PolicyKind::quota) {
    json.member("window", name_of(policy.window));
  } else {
    json.member("refill", name.refill);
    json.member("period_ms", policy.period_ms);
  }
  json.member("capacity", name.capacity);
  json.member("least_left", limit.least_left);
  json.member("capacity_needed", limit.needed_capacity);
  json.end_object();
}

void write_offender(const ReplayedBucket& bucket, const Replay& replay, JsonWriter& json) {
  const bool is_resource = bucket.parent != kNoBucket;
  json.begin_object();
  json.member("region", replay.regions()[bucket.region]);
  json.member("subscription", is_resource ? replay.buckets()[bucket.parent].name : bucket.name);
  if (is_resource) json.member("resource", bucket.name);
  json.member("requests", bucket.requests);
  json.member("refused", bucket.refused);
  json.member("capacity_needed", bucket.needed_capacity);
  json.end_object();
}

void write_policy(const PolicyTotals& of, const Replay& replay, JsonWriter& json) {
  json.begin_object();
  json.member("policy", of.policy->name);
  json.member("shadow", replay.in_shadow(*of.policy));
  json.member("requests", of.requests);
  json.member("refused", of.refused);
  json.begin_array("limits");
  for (const auto& [name, limit] : of.limits) write_limit(name, limit, *of.policy, json);
  json.end_array();
  json.begin_array("offenders");
  for (const ReplayedBucket* bucket : of.offenders) write_offender(*bucket, replay, json);
  json.end_array();
  json.end_object();
}

}  // namespace

std::string unmatched_text(const Replay& replay) {
  return replay.unmatched_paths().empty() ? "" : "\nCommonest unmatched paths\n" + to_text(unmatched_table(replay));
}

std::string summary_text(const Replay& replay, const Spending* spending) {
  const Totals totals = add_up(replay);
  std::string text = headline(replay, totals) + '\n';
  if (totals.policies.empty()) return text + unmatched_text(replay);
  text += '\n' + to_text(limit_table(replay, totals));
  if (has_offenders(totals)) text += "\nWorst offenders\n" + to_text(offender_table(replay, totals));
  return spending != nullptr ? text + spending_text(*spending) : text;
}

std::string summary_html(const Replay& replay, const Spending* spending, const std::string& log_name) {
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
  if (spending != nullptr) add_spending(*spending, report);
  report.add_heading("Policies");
  report.add_table(limit_table(replay, totals));
  report.add_paragraph(kLegend);
  if (!has_offenders(totals)) return report.page();

  report.add_heading("Worst offenders");
  report.add_table(offender_table(replay, totals));
  for (size_t at = 0; totals.policies.size() > 1 && at < std::min(totals.policies.size(), kMostPolicyPlots); ++at) {
    if (totals.policies[at].refused > 0) report.add_plot(plot_over_time(replay, totals, totals.policies[at].policy));
  }
  return report.page();
}

std::string summary_json(const Replay& replay, const Spending* spending) {
  Totals totals = add_up(replay);
  const auto write_members = [&](JsonWriter& json) {
    json.member("requests", replay.requests().size());
    if (!replay.requests().empty()) {
      json.member("from", format_time(totals.first_ns));
      json.member("to", format_time(totals.last_ns));
    }
    json.member("admitted", totals.by_verdict[Verdict::admitted]);
    json.member("throttled", totals.by_verdict[Verdict::throttled]);
    json.member("too_costly", totals.by_verdict[Verdict::too_costly]);
    json.member("blocked", totals.by_verdict[Verdict::blocked]);
    json.member("errors", totals.by_verdict[Verdict::error]);
    json.member("unmatched", totals.unmatched);
    json.begin_array("policies");
    for (const PolicyTotals& of : totals.policies) write_policy(of, replay, json);
    json.end_array();
    if (spending != nullptr) write_spending_members(*spending, json);
  };
  return json_object(write_members, JsonEscapes::ascii) + '\n';
}

}  // namespace sluice
