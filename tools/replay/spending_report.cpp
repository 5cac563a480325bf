#include "tools/replay/spending_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/base/text.h"

namespace sluice {
namespace {

using Kind = Change::Kind;

constexpr size_t kMostSpendersShown = 20;
constexpr size_t kMostSpendersOnPage = 10;  // so that the plots below them are in sight
constexpr size_t kMostPoliciesShown = 3;
constexpr size_t kMostChangesShown = 10;
constexpr std::string_view kAdviceHeading = "What callers can change";
constexpr std::string_view kKindNames[] = {"poll_less", "space_each", "space_all"};

std::string_view name_of(RankedBy by) { return kRankedByNames[static_cast<size_t>(by)]; }

std::string ranking_heading(const Ranking& ranking) { return fmt::format("Tokens spent, by {}", name_of(ranking.by)); }

std::string policies_text(const Spender& spender) {
  std::vector<std::string> parts;
  for (const Spender::UnderPolicy& under : spender.policies) {
    if (parts.size() == kMostPoliciesShown) {
      parts.push_back(fmt::format("{} more", spender.policies.size() - kMostPoliciesShown));
      break;
    }
    parts.push_back(fmt::format("{} {}", under.policy->name, with_commas(under.tokens)));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

TextTable ranking_table(const Ranking& ranking, size_t most_rows) {
  constexpr Align kRight = Align::right;
  const bool is_by_resource = ranking.by == RankedBy::resource;
  TextTable table{{{std::string(name_of(ranking.by))},
                   {"tokens", kRight},
                   {"share", kRight},
                   {"requests", kRight},
                   {"refused", kRight},
                   {"tokens by policy"}}};
  if (is_by_resource) table.columns.insert(table.columns.begin() + 1, {"subscription"});
  for (const Spender& spender : ranking.spenders) {
    if (table.rows.size() == most_rows) break;
    const double share =
        static_cast<double>(spender.tokens) / static_cast<double>(std::max<uint64_t>(ranking.tokens, 1));
    const std::string_view nameless = is_by_resource ? "(none)" : "(unknown)";
    std::vector<std::string> row = {std::string(spender.name.empty() ? nameless : spender.name),
                                    with_commas(spender.tokens),
                                    fmt::format("{:.0f}%", 100 * share),
                                    with_commas(spender.requests) + " of " + with_commas(ranking.requests),
                                    with_commas(spender.refused),
                                    policies_text(spender)};
    if (is_by_resource) row.emplace(row.begin() + 1, spender.subscription);
    table.rows.push_back(std::move(row));
  }
  return table;
}

// The sentences under the ranking.
std::vector<std::string> ranking_notes(const Ranking& ranking) {
  if (ranking.spenders.size() > kMostSpendersShown) {
    return {fmt::format("--json lists the other {}.", with_commas(ranking.spenders.size() - kMostSpendersShown))};
  }
  if (ranking.by == RankedBy::caller && ranking.spenders.size() == 1 && ranking.spenders[0].name.empty()) {
    return {"The log names no callers; give it a column called caller, or try --by resource."};
  }
  return {};
}

// To a tenth of its unit. An advised interval is always a whole number of those.
std::string time_text(uint64_t time_ms) {
  const auto in = [&](double unit_ms, std::string_view unit) {
    return fmt::format("{} {}", std::round(10 * static_cast<double>(time_ms) / unit_ms) / 10, unit);
  };
  if (time_ms < 1'000) return in(1, "ms");
  return time_ms < 120'000 ? in(1'000, "s") : time_ms < 7'200'000 ? in(60'000, "min") : in(3'600'000, "h");
}

std::string resources_text(const Change& change) {
  const std::string_view example =
      change.resources.front().empty() ? change.resources.back() : change.resources.front();
  if (change.resources.size() == 1) return std::string(example);
  return fmt::format("{} resources (such as {})", with_commas(change.resources.size()), example);
}

std::string habit_text(const Change& change, const Spending& spending) {
  const std::string resources = resources_text(change);
  std::string place;
  if (spending.names_subscriptions) place += fmt::format(" of {}", change.subscription);
  if (spending.names_regions) place += fmt::format(" in {}", change.region);
  if (change.kind == Kind::poll_less) {
    const std::string shortest = time_text(change.shortest_poll_ms);
    const std::string longest = time_text(change.longest_poll_ms);
    const std::string rhythm = shortest == longest ? shortest : shortest + " to " + longest;
    if (resources.empty()) return fmt::format("polls {}{} every {}", change.operation, place, rhythm);
    return fmt::format("polls {}{} with {} every {}", resources, place, change.operation, rhythm);
  }
  const uint64_t span_ms = static_cast<uint64_t>(change.last_ns - change.first_ns) / kNsPerMs;
  return fmt::format("calls {}{}{}{} {} times {}", change.operation, resources.empty() ? "" : " on ", resources, place,
                     with_commas(change.requests), span_ms == 0 ? "at once" : "in " + time_text(span_ms));
}

std::string effect_text(const Change& change) {
  if (change.throttled_if_followed > 0) {
    return fmt::format("would have {} throttled, where the log has {}", with_commas(change.throttled_if_followed),
                       with_commas(change.throttled));
  }
  return change.throttled > 0 ? "would never be throttled" : "would leave more for the other requests";
}

std::string sentence_for(const Change& change, const Spending& spending) {
  const std::string_view scope = change.resources.size() == 1 || change.kind == Kind::poll_less ? ""
                                 : change.kind == Kind::space_each                              ? " for each resource"
                                                                                                : " in all";
  return fmt::format("{} {}; {}every {}{} {}.", change.caller.empty() ? "A caller" : change.caller,
                     habit_text(change, spending), change.kind == Kind::poll_less ? "" : "one call ",
                     time_text(change.interval_ms), scope, effect_text(change));
}

std::string conclusion_of(const Advice& advice) {
  if (advice.throttled == 0) return "No request is throttled, so no caller needs to slow down.";
  if (advice.changes.empty()) {
    return "No slower pace was found that helps. Callers whose requests collide need to take turns, or to retry.";
  }
  const size_t count = advice.changes.size();
  const std::string start = count == 1
                                ? "With this change"
                                : fmt::format("These {} changes count on each other. With them", with_commas(count));
  if (advice.throttled_if_followed == 0) return start + ", no request of the log is throttled.";
  return fmt::format("{}, the throttled requests fall from {} to {}.", start, with_commas(advice.throttled),
                     with_commas(advice.throttled_if_followed));
}

std::vector<std::string> advice_sentences(const Spending& spending) {
  const std::vector<Change>& changes = spending.advice.changes;
  std::vector<std::string> sentences;
  for (size_t at = 0; at < std::min(changes.size(), kMostChangesShown); ++at) {
    sentences.push_back(sentence_for(changes[at], spending));
  }
  if (changes.size() > kMostChangesShown) {
    sentences.push_back(fmt::format("--json lists the other {}.", with_commas(changes.size() - kMostChangesShown)));
  }
  sentences.push_back(conclusion_of(spending.advice));
  return sentences;
}

void write_name(JsonWriter& json, std::string_view member, std::string_view name) {
  name.empty() ? json.member(member, nullptr) : json.member(member, name);
}

void write_spender(const Spender& spender, RankedBy by, JsonWriter& json) {
  json.begin_object();
  write_name(json, "name", spender.name);
  if (by == RankedBy::resource) json.member("subscription", spender.subscription);
  json.member("tokens", spender.tokens);
  json.member("requests", spender.requests);
  json.member("refused", spender.refused);
  json.begin_array("policies");
  for (const Spender::UnderPolicy& under : spender.policies) {
    json.begin_object();
    json.member("policy", under.policy->name);
    json.member("tokens", under.tokens);
    json.end_object();
  }
  json.end_array();
  json.end_object();
}

void write_change(const Change& change, const Spending& spending, JsonWriter& json) {
  json.begin_object();
  json.member("text", sentence_for(change, spending));
  json.member("kind", kKindNames[static_cast<size_t>(change.kind)]);
  json.member("interval_ms", change.interval_ms);
  write_name(json, "caller", change.caller);
  json.member("operation", change.operation);
  json.member("subscription", change.subscription);
  json.member("region", change.region);
  json.begin_array("resources");
  for (const std::string_view resource : change.resources)
    resource.empty() ? json.value(nullptr) : json.value(resource);
  json.end_array();
  json.member("requests", change.requests);
  json.member("throttled", change.throttled);
  json.member("throttled_if_followed", change.throttled_if_followed);
  json.end_object();
}

}  // namespace

Spending spending_in(const Replay& replay, const Origins& origins, RankedBy by) {
  uint32_t last_region = kNoBucket;
  bool has_several_regions = false;
  for (const ReplayedRequest& request : replay.requests()) {
    if (request.outcome != ReplayedRequest::Outcome::judged) continue;
    const uint32_t region = replay.buckets()[replay.all_checks_of(request).back().subscription].region;
    has_several_regions |= last_region != kNoBucket && region != last_region;
    last_region = region;
  }
  // The list has the empty name too.
  return {rank_spenders(replay, origins, by), advise(replay, origins), origins.subscriptions.size() > 2,
          has_several_regions};
}

std::string spending_text(const Spending& spending) {
  std::string text =
      '\n' + ranking_heading(spending.ranking) + '\n' + to_text(ranking_table(spending.ranking, kMostSpendersShown));
  for (const std::string& note : ranking_notes(spending.ranking)) text += note + '\n';
  text += fmt::format("\n{}\n", kAdviceHeading);
  for (const std::string& sentence : advice_sentences(spending)) text += printable(sentence) + '\n';
  return text;
}

void add_ranking(const Ranking& ranking, HtmlReport& report) {
  report.add_heading(ranking_heading(ranking));
  report.add_table(ranking_table(ranking, kMostSpendersOnPage));
  if (ranking.spenders.size() <= kMostSpendersOnPage) return;
  report.add_paragraph(fmt::format("--by {} --json lists the other {}.", name_of(ranking.by),
                                   with_commas(ranking.spenders.size() - kMostSpendersOnPage)));
}

void add_advice(const Spending& spending, HtmlReport& report) {
  report.add_heading(kAdviceHeading);
  for (const std::string& sentence : advice_sentences(spending)) report.add_paragraph(sentence);
}

void write_spending_members(const Spending& spending, JsonWriter& json) {
  json.member("by", name_of(spending.ranking.by));
  json.begin_array("ranking");
  for (const Spender& spender : spending.ranking.spenders) write_spender(spender, spending.ranking.by, json);
  json.end_array();
  json.begin_array("advice");
  for (const Change& change : spending.advice.changes) write_change(change, spending, json);
  json.end_array();
  json.member("throttled_if_followed", spending.advice.throttled_if_followed);
}

}  // namespace sluice
