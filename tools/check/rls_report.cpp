#include "tools/check/rls_report.h"

#include <fmt/core.h>

#include "io/base/text.h"
#include "io/protocol/http/json.h"
#include "tools/check/rls_wording.h"

namespace sluice {
namespace {

// By RlsReason.
constexpr std::string_view kReasonNames[] = {"rule",          "own_limit", "replaced",  "unknown_domain", "unknown_key",
                                             "unknown_value", "too_long",  "too_short", "exempt"};

std::string refusal_in_words(const GroupAnswer& refusal) {
  if (refusal.verdict == Verdict::too_costly) return "over the limit, and waiting will not help";
  if (refusal.verdict == Verdict::overloaded) return "over the limit, as the server's table is full";
  return fmt::format("over the limit, retry in {} s", whole_seconds(refusal.retry_after_ms));
}

std::string sentence_for(const RlsCall& call, const RlsAnswer& answer) {
  if (answer.has_flag(wire::kRlsIsOver)) return refusal_in_words(answer.by_rules());
  if (!answer.by_rules().admitted()) return "admitted only because the server runs with --shadow";
  if (call.hits == 0) return "nothing changed";
  return call.is_refund ? "refunded" : "admitted";
}

void print_line(std::string_view label, std::string_view words) {
  if (!words.empty()) fmt::print("    {:<5}  {}\n", label, words);
}

void write_entries(JsonWriter& json, std::string_view name, std::span<const RlsEntry> entries) {
  json.begin_array(name);
  for (const auto& [key, value] : entries) {
    json.begin_object();
    json.member("key", key);
    json.member("value", value);
    json.end_object();
  }
  json.end_array();
}

void write_texts(JsonWriter& json, std::string_view name, std::span<const std::string_view> texts) {
  json.begin_array(name);
  for (const std::string_view text : texts) json.value(text);
  json.end_array();
}

void write_rule(JsonWriter& json, const RlsExplanation& explanation, const RlsWording& wording) {
  json.begin_object("rule");
  write_entries(json, "path", explanation.path());
  json.member("place", explanation.place);
  json.member("name", explanation.limit_name);
  json.member("unlimited", explanation.numbers.unit == RlsUnit::none);
  if (explanation.numbers.unit != RlsUnit::none) {
    json.member("requests_per_unit", explanation.numbers.requests_per_unit);
    json.member("unit", name_of(explanation.numbers.unit));
  }
  write_texts(json, "modes", wording.modes());
  json.end_object();
}

void write_descriptor(JsonWriter& json, const RlsCall& call, const RlsAnswer& answer, size_t index) {
  const RlsExplanation& explanation = answer.explanations()[index];
  const RlsExplanation::Numbers& numbers = explanation.numbers;
  const RlsWording wording(call, answer, index);
  json.begin_object();
  write_entries(json, "entries", call.descriptors[index]);
  json.member("code", explanation.has_outcome(RlsExplanation::kIsOver) ? "OVER_LIMIT" : "OK");
  json.member("reason", kReasonNames[static_cast<size_t>(numbers.reason)]);
  if (wording.has_rule()) write_rule(json, explanation, wording);
  if (numbers.reason == RlsReason::rule && numbers.unit != RlsUnit::none) {
    json.member("remaining", numbers.remaining);
    json.member("reset_s", numbers.reset_s);
    json.member("shadowed", explanation.has_outcome(RlsExplanation::kIsShadowed));
  }
  if (numbers.reason == RlsReason::replaced) json.member("replaced_by", numbers.replaced_by);
  if (!explanation.choices().empty()) write_texts(json, "choices", explanation.choices());
  if (const std::string why = wording.why_no_rule(); !why.empty()) json.member("why", why);
  if (const std::string hint = wording.hint(); !hint.empty()) json.member("hint", hint);
  json.end_object();
}

}  // namespace

void print_rls_text(const RlsCall& call, const RlsAnswer& answer, bool is_from_files) {
  const bool was_free = answer.has_flag(wire::kRlsRefusalsAreFree) && !answer.by_rules().admitted();
  fmt::print("{}{}{}\n", sentence_for(call, answer), was_free ? "; refusals are free" : "",
             is_from_files ? " (by the files alone, with nothing counted before)" : "");
  for (size_t index = 0; index < call.descriptors.size(); ++index) {
    const RlsWording wording(call, answer, index);
    fmt::print("  {}: {}\n", wording.descriptor(), wording.outcome());
    print_line("rule", wording.rule());
    print_line("limit", wording.limit());
    if (wording.has_rule()) print_line("name", printable(answer.explanations()[index].limit_name));
    std::string modes;
    for (const std::string_view mode : wording.modes()) modes.append(modes.empty() ? "" : ", ").append(mode);
    print_line("modes", modes);
    print_line("why", wording.why_no_rule());
    print_line("hint", wording.hint());
  }
}

void print_rls_json(const RlsCall& call, const RlsAnswer& answer, bool is_from_files) {
  const auto write_members = [&](JsonWriter& json) {
    write_verdict_members(json, answer.outcome().verdict, answer.outcome().retry_after_ms);
    json.member("overall_code", answer.has_flag(wire::kRlsIsOver) ? "OVER_LIMIT" : "OK");
    json.member("shadow", answer.has_flag(wire::kRlsInShadow));
    json.member("from_files", is_from_files);
    json.member("domain", call.domain);
    json.begin_array("descriptors");
    for (size_t index = 0; index < call.descriptors.size(); ++index) write_descriptor(json, call, answer, index);
    json.end_array();
  };
  fmt::print("{}\n", json_object(write_members, JsonEscapes::ascii));
}

}  // namespace sluice
