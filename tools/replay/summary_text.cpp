#include <fmt/format.h>

#include <utility>

#include "io/base/duration_text.h"
#include "io/base/text.h"
#include "io/config/setting_names.h"
#include "tools/replay/summary.h"
#include "tools/report/format_time.h"

namespace sluice {
namespace {

std::string level_text(const LimitName& name) {
  const std::string level = name.is_subscription ? "subscription" : "resource";
  if (!name.plan.empty()) return fmt::format("{} (plan {})", level, name.plan);
  return name.is_override ? level + " (override)" : level;
}

std::string refill_text(const LimitName& name, const PolicyEntry& policy) {
  if (policy.kind == PolicyKind::quota) return fmt::format("each {}", name_of(policy.window));
  return with_commas(name.refill) + "/" + format_duration(policy.period_ms);
}

}  // namespace

std::string headline(const Findings& findings) {
  const Totals& totals = findings.totals;
  const size_t count = findings.replay.requests().size();
  if (count == 0) return "The log has no requests.";
  std::string text = fmt::format("{} request{} from {} to {}: ", with_commas(count), count == 1 ? "" : "s",
                                 format_time(totals.first_ns), format_time(totals.last_ns));
  for (const auto& [verdict, times] : totals.by_verdict)
    text += fmt::format("{} {}, ", with_commas(times), name_of(verdict));
  text += with_commas(totals.unmatched) + " unmatched.";
  if (totals.free > 0) text += fmt::format(" Of the admitted, {} met no limit.", with_commas(totals.free));
  return text;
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
                            std::string(replay.subscription_of(*bucket)), is_resource ? bucket->name : "(all)",
                            with_commas(bucket->requests), with_commas(bucket->refused),
                            with_commas(bucket->needed_capacity)});
    }
  }
  return table;
}

std::string unmatched_text(const Findings& findings) {
  if (findings.replay.judged_any() || findings.unmatched.empty()) return {};
  return "\nCommonest unmatched paths\n" + to_text(findings.unmatched.commonest());
}

std::string summary_text(const Findings& findings) {
  std::string text = headline(findings) + '\n';
  for (const std::string& sentence : findings.unused.sentences("requests")) text += sentence + '\n';
  if (findings.totals.policies.empty()) return text + unmatched_text(findings);
  text += '\n' + to_text(limit_table(findings.replay, findings.totals));
  const TextTable offenders = offender_table(findings.replay, findings.totals);
  if (!offenders.rows.empty()) text += "\nWorst offenders\n" + to_text(offenders);
  return findings.spending ? text + spending_text(*findings.spending) : text;
}

}  // namespace sluice
