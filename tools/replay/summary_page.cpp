// The page answers in the order of a reader's questions: what was refused, who spent the tokens, and when.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/base/duration_text.h"
#include "io/base/text.h"
#include "tools/replay/plots.h"
#include "tools/replay/summary.h"
#include "tools/report/format_time.h"

namespace sluice {
namespace {

constexpr size_t kMostPolicyPlots = 8;
constexpr size_t kMostHopelessRows = 5;
constexpr size_t kMostSpendersOfABucket = 3;
constexpr std::string_view kLegend =
    "Least left: the fewest tokens that any one bucket held. Capacity needed: the least that refuses nothing, at the "
    "same refill. A quota's capacity is the quota.";

std::string share_text(uint64_t part, uint64_t whole) {
  const double percent = 100.0 * static_cast<double>(part) / static_cast<double>(whole);
  if (percent < 0.1) return "under 0.1%";
  return percent < 10 || (percent > 99 && part < whole) ? fmt::format("{:.1f}%", std::floor(10 * percent) / 10)
                                                        : fmt::format("{:.0f}%", percent);
}

// To the second, or to the minute if it is long.
std::string length_text(int64_t length_ns) {
  const int64_t seconds = length_ns / kNsPerMs / 1000;
  if (seconds == 0) return "under 1s";
  return format_duration(1000 * (seconds < 3'600 ? seconds : seconds / 60 * 60));
}

std::string name_of(const ReplayedBucket& bucket, const Replay& replay) {
  std::string name = bucket.name;
  if (bucket.parent != kNoBucket) name += fmt::format(" of {}", replay.subscription_of(bucket));
  if (replay.regions().size() > 1) name += " in " + replay.regions()[bucket.region];
  return name;
}

std::string policy_of(const ReplayedBucket& bucket, const Replay& replay) {
  return bucket.policy->name + (replay.in_shadow(*bucket.policy) ? " (shadow)" : "");
}

// The requests of blocked tenants, and those that cost more than a bucket can ever hold.
TextTable hopeless_table(const Replay& replay) {
  std::map<std::pair<uint32_t, Verdict>, uint64_t> counts;  // by the bucket
  for (const ReplayedRequest& request : replay.requests()) {
    if (request.verdict != Verdict::blocked && request.verdict != Verdict::too_costly) continue;
    const ReplayedCheck& check = replay.checks_of(request)[request.shown_check];
    ++counts[{check.refused_by == kResourceLevel ? check.resource : check.subscription, request.verdict}];
  }
  std::vector<std::pair<std::pair<uint32_t, Verdict>, uint64_t>> most(counts.begin(), counts.end());
  std::ranges::stable_sort(most, {}, [](const auto& counted) { return ~counted.second; });
  most.resize(std::min(most.size(), kMostHopelessRows));
  TextTable table{{{"policy"}, {"bucket"}, {"refused", Align::right}, {"because"}}};
  for (const auto& [key, count] : most) {
    const ReplayedBucket& bucket = replay.buckets()[key.first];
    table.rows.push_back({policy_of(bucket, replay), name_of(bucket, replay), with_commas(count),
                          key.second == Verdict::blocked
                              ? "the tenant is blocked"
                              : "the cost is above its capacity of " + with_commas(bucket.capacity())});
  }
  return table;
}

std::string shadow_sentence(const Replay& replay) {
  const size_t count = std::ranges::count_if(replay.requests(), [&](const ReplayedRequest& request) {
    return request.outcome == ReplayedRequest::Outcome::judged && request.verdict != Verdict::admitted &&
           replay.in_shadow(replay.policy_of(replay.checks_of(request)[request.shown_check]));
  });
  return count == 0 ? ""
                    : fmt::format(" For {} of them the limit is in shadow, so a server would have let them pass.",
                                  with_commas(count));
}

std::string refusals_sentence(const Totals& totals) {
  uint64_t refused = 0;
  uint64_t decided = 0;
  for (const auto& [verdict, count] : totals.by_verdict) {
    decided += verdict == Verdict::error ? 0 : count;
    refused += verdict == Verdict::error || verdict == Verdict::admitted ? 0 : count;
  }
  if (refused == 0) return "No request was refused.";
  return fmt::format("{} of the {} requests that got a verdict {} refused ({}).", with_commas(refused),
                     with_commas(decided), refused == 1 ? "was" : "were", share_text(refused, decided));
}

TextTable refusal_table(const Replay& replay, std::span<const WorstBucket> buckets) {
  constexpr Align kRight = Align::right;
  TextTable table{{{"policy"},
                   {"bucket"},
                   {"refused", kRight},
                   {"first at"},
                   {"refusing for", kRight},
                   {"spells", kRight},
                   {"capacity", kRight},
                   {"needed", kRight}}};
  for (const WorstBucket& worst : buckets) {
    const ReplayedBucket& bucket = replay.buckets()[worst.number];
    table.rows.push_back({policy_of(bucket, replay), name_of(bucket, replay),
                          with_commas(worst.refusals_ns.size()) + " of " + with_commas(bucket.requests),
                          format_time(worst.refusals_ns.front()), length_text(worst.dry_ns()),
                          with_commas(worst.spells.size()), with_commas(bucket.capacity()),
                          with_commas(bucket.needed_capacity)});
  }
  return table;
}

// Names the spenders by the first of the ways that tells them apart.
std::string spenders_sentence(const Replay& replay, const Origins& origins, RankedBy first_way,
                              const WorstBucket& worst, TimeRange draining) {
  Ranking ranking = rank_spenders(replay, origins, first_way, worst.number, draining);
  for (const RankedBy by : {RankedBy::resource, RankedBy::operation}) {
    if (ranking.spenders.size() == 1 && (ranking.spenders[0].name.empty() || ranking.by == RankedBy::resource)) {
      if (by != first_way) ranking = rank_spenders(replay, origins, by, worst.number, draining);
    }
  }
  if (ranking.tokens == 0) return "No tokens were spent.";
  std::vector<std::string> parts;
  for (const Spender& spender : ranking.spenders) {
    if (parts.size() == kMostSpendersOfABucket || spender.tokens == 0) break;
    parts.push_back(fmt::format("{} ({})", spender.name.empty() ? "requests with no name" : spender.name,
                                share_text(spender.tokens, ranking.tokens)));
  }
  const size_t others = std::ranges::count_if(ranking.spenders, &Spender::tokens) - parts.size();
  const std::string when =
      worst.spells.empty() ? ""
                           : fmt::format(" That is from when it was last full, at {}, to the end of its worst spell.",
                                         format_time(draining.from_ns));
  return fmt::format("Its tokens went to {}{}.{}", fmt::join(parts, ", "),
                     others == 0 ? "" : fmt::format(" and {} more", with_commas(others)), when);
}

void add_tokens_left(const Findings& findings, const Origins& origins, RankedBy by,
                     std::span<const WorstBucket> buckets, HtmlReport& report) {
  const Replay& replay = findings.replay;
  const std::vector<BucketHistory> histories = histories_of(replay, findings.totals, buckets);
  for (size_t at = 0; at < buckets.size(); ++at) {
    const ReplayedBucket& bucket = replay.buckets()[buckets[at].number];
    report.add_subheading(policy_of(bucket, replay) + ": " + name_of(bucket, replay));
    report.add_paragraph(spenders_sentence(replay, origins, by, buckets[at], histories[at].draining));
    for (const Plot& plot : histories[at].plots) report.add_plot(plot);
  }
}

// The buckets that refused, who spent the tokens, and how they ran out.
void add_trouble(const Findings& findings, const Origins& origins, HtmlReport& report) {
  const Replay& replay = findings.replay;
  const std::vector<WorstBucket> worst = worst_buckets(replay, findings.totals);
  const bool any_refused = !worst.empty() && !worst.front().spells.empty();
  report.add_heading("What was refused");
  report.add_paragraph(refusals_sentence(findings.totals) + shadow_sentence(replay));
  if (any_refused) {
    report.add_table(refusal_table(replay, worst));
    report.add_paragraph(
        "These are the buckets that refused most often, and those that refused for longest. A spell is a stretch of "
        "time in which one kept refusing. With the capacity that it needed, it would have refused nothing.");
  }
  if (const TextTable hopeless = hopeless_table(replay); !hopeless.rows.empty()) report.add_table(hopeless);

  const bool names_callers = origins.callers.size() > 2;  // the list has the empty name too
  const RankedBy by = findings.spending ? findings.spending->ranking.by
                      : names_callers   ? RankedBy::caller
                                        : RankedBy::resource;
  add_ranking(findings.spending ? findings.spending->ranking : rank_spenders(replay, origins, by), report);
  if (findings.spending) add_advice(*findings.spending, report);

  report.add_heading("When");
  report.add_plot(requests_over_time(replay, findings.totals, nullptr));
  if (worst.empty()) return;
  report.add_heading(any_refused ? "Tokens left in the worst buckets" : "Tokens left in the buckets that came closest");
  add_tokens_left(findings, origins, by, worst, report);
}

void add_policies(const Replay& replay, const Totals& totals, HtmlReport& report) {
  report.add_heading("Policies");
  report.add_table(limit_table(replay, totals));
  report.add_paragraph(kLegend);
  const TextTable offenders = offender_table(replay, totals);
  if (offenders.rows.empty()) return;
  report.add_heading("Worst offenders of each policy");
  report.add_table(offenders);
  for (size_t at = 0; totals.policies.size() > 1 && at < std::min(totals.policies.size(), kMostPolicyPlots); ++at) {
    if (totals.policies[at].refused > 0)
      report.add_plot(requests_over_time(replay, totals, totals.policies[at].policy));
  }
}

}  // namespace

std::string summary_page(const Findings& findings, const Origins& origins, const std::string& log_name) {
  HtmlReport report("Replay of " + log_name);
  report.add_paragraph(headline(findings));
  for (const std::string& sentence : findings.unused.sentences("requests")) report.add_paragraph(sentence);
  if (!findings.first_error.empty()) report.add_paragraph("The first error is at " + findings.first_error + ".");
  const bool has_policies = !findings.totals.policies.empty();
  if (has_policies) add_trouble(findings, origins, report);
  if (!findings.unmatched.empty()) {
    report.add_heading("Commonest unmatched paths");
    report.add_paragraph("No route fits these, so nothing limits them.");
    report.add_table(findings.unmatched.commonest());
  }
  if (has_policies) add_policies(findings.replay, findings.totals, report);
  return report.page();
}

}  // namespace sluice
