#include "tools/check/report.h"

#include <fmt/core.h>

#include "io/base/hold_id_text.h"
#include "io/base/json_writer.h"
#include "io/base/text.h"
#include "io/protocol/http/json.h"
#include "tools/asking.h"

namespace sluice {
namespace {

// `Named` is a RoutedAnswer or a RoutedCheck.
template <class Named>
void write_name_members(JsonWriter& json, const Named& named, const Asked& asked) {
  json.member("policy", named.policy);
  json.member("subscription", named.subscription);
  json.member("resource", named.resource);
  if (!asked.by_route) return;
  json.member("override", named.overridden);
  json.member("shadow", named.shadow);
}

void write_checks_member(JsonWriter& json, const RoutedAnswer& routed, const Asked& asked) {
  json.begin_array("checks");
  for (const RoutedCheck& check : routed.checks) {
    json.begin_object();
    write_answer_members(json, check.answer);
    write_name_members(json, check, asked);
    json.end_object();
  }
  json.end_array();
}

// Without a word on the reserve, a refusal with tokens left would make no sense.
std::string refusal_of(const Answer& answer, const Asked& asked) {
  const bool is_short = answer.verdict == Verdict::throttled && (answer.refused_by & kSubscriptionLevel) != 0;
  if (!is_short || asked.reserve_percent == 0) return verdict_in_words(answer);
  return fmt::format("{}, so as to leave a reserve of {}%", verdict_in_words(answer), asked.reserve_percent);
}

std::string outcome_of(const Answer& answer, const Asked& asked) {
  if (!answer.admitted()) return refusal_of(answer, asked);
  if (asked.cost == 0) return "nothing changed";
  if (asked.operation == Operation::charge) return "admitted";
  return asked.operation == Operation::refund ? "refunded" : "settled";
}

std::string what_is_left(const Answer& answer) {
  std::string words;
  std::string_view joint = "; tokens left:";
  for (const auto& [name, level] : {std::pair{"resource", answer.resource}, {"subscription", answer.subscription}}) {
    if (level.remaining >= 0) words += fmt::format("{} {} {}", std::exchange(joint, ","), name, level.remaining);
  }
  if (answer.hold.id != 0) words += fmt::format("; hold {}", HoldIdText(answer.hold.id).view());
  return words;
}

std::string sentence_for(const RoutedAnswer& routed, const Asked& asked) {
  const Answer& answer = routed.answer;
  if (answer.fault == Fault::no_answer) return "admitted without an answer";
  if (asked.by_route && !routed.matched)
    return answer.admitted() ? "admitted: no route matches" : "denied: no route matches";
  if (routed.checks.empty()) return "admitted: no limit applies to this request";
  if (routed.checks.size() == 1) return outcome_of(answer, asked) + what_is_left(answer);
  if (answer.admitted()) return outcome_of(answer, asked);
  return fmt::format("{}; {} refused, and nothing was charged", refusal_of(answer, asked), printable(routed.policy));
}

void print_group(const RoutedAnswer& routed, const Asked& asked) {
  for (const RoutedCheck& check : routed.checks) {
    const bool was_held_back = check.answer.admitted() && !routed.answer.admitted();
    fmt::print("  {}{} for {}{}{}: {}{}\n", printable(check.policy), check.shadow ? " (in shadow)" : "",
               printable(check.subscription), check.resource.empty() ? "" : ", " + printable(check.resource),
               check.overridden ? " (override)" : "", was_held_back ? "would pass" : outcome_of(check.answer, asked),
               what_is_left(check.answer));
  }
}

}  // namespace

void print_json(const RoutedAnswer& routed, const Asked& asked) {
  const auto write_members = [&](JsonWriter& json) {
    write_answer_members(json, routed.answer);
    if (routed.answer.fault == Fault::no_answer) return json.member("answered", false);
    if (asked.by_route) {
      json.member("matched", routed.matched);
      json.member("route", routed.route);
      write_name_members(json, routed, asked);
    }
    if (routed.checks.size() > 1) write_checks_member(json, routed, asked);
  };
  fmt::print("{}\n", json_object(write_members, JsonEscapes::ascii));
}

void print_text(const RoutedAnswer& routed, const Asked& asked) {
  fmt::print("{}\n", sentence_for(routed, asked));
  if (routed.answer.fault == Fault::no_answer) return;
  if (!routed.route.empty()) fmt::print("  route         {}\n", printable(routed.route));
  if (routed.checks.size() > 1) return print_group(routed, asked);
  if (!routed.matched || routed.checks.empty()) return;
  fmt::print("  policy        {}{}\n  subscription  {}\n", printable(routed.policy),
             routed.shadow ? " (in shadow)" : "", printable(routed.subscription));
  if (!routed.resource.empty()) fmt::print("  resource      {}\n", printable(routed.resource));
  fmt::print("  override      {}\n", routed.overridden ? "this subscription's own limits apply" : "none");
}

}  // namespace sluice
