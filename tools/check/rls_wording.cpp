#include "tools/check/rls_wording.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/base/text.h"
#include "tables/rls/rule_tree.h"

namespace sluice {
namespace {

// In quotes only where it could otherwise be misread.
std::string word(std::string_view text) {
  const bool is_plain =
      !text.empty() && text.find_first_of(" \",") == std::string_view::npos && printable(text) == text;
  return is_plain ? std::string(text) : in_quotes(text);
}

// "account path=/search* (shop.yaml:13)". A node without a value stands for every value.
std::string path_and_place(const RlsExplanation& explanation) {
  std::string words;
  for (const auto& [key, value] : explanation.path())
    words += word(key) + (value.empty() ? " " : "=" + word(value) + " ");
  return fmt::format("{}({})", words, printable(explanation.place));
}

}  // namespace

RlsWording::RlsWording(const RlsCall& call, const RlsAnswer& answer, size_t index)
    : call_(call),
      answer_(answer),
      entries_(call.descriptors[index]),
      explanation_(answer.explanations()[index]),
      numbers_(explanation_.numbers) {}

bool RlsWording::has_rule() const {
  return numbers_.reason == RlsReason::rule || numbers_.reason == RlsReason::replaced;
}

std::string RlsWording::descriptor() const {
  std::string words;
  for (const auto& [key, value] : entries_) words += (words.empty() ? "" : " ") + word(key) + "=" + word(value);
  return words;
}

std::string RlsWording::outcome() const {
  if (numbers_.reason == RlsReason::replaced) return "not limited, as its rule is replaced";
  if (numbers_.reason > RlsReason::replaced) return "not limited, as no rule matches";
  if (numbers_.unit == RlsUnit::none) return "not limited, as its rule is unlimited";
  std::string words = fmt::format("{} left", numbers_.remaining);
  if (explanation_.has_outcome(RlsExplanation::kIsOver | RlsExplanation::kIsShadowed)) {
    words = explanation_.has_outcome(RlsExplanation::kLackedRoom) ? "no room for its counter" : "over the limit";
  }
  if (explanation_.has_outcome(RlsExplanation::kIsShadowed)) words += ", but in shadow_mode";
  return fmt::format("{}; the window ends in {} s", words, numbers_.reset_s);
}

std::string RlsWording::rule() const { return has_rule() ? path_and_place(explanation_) : ""; }

std::string RlsWording::limit() const {
  if (numbers_.reason > RlsReason::replaced) return "";
  if (numbers_.unit == RlsUnit::none) return "unlimited";
  return fmt::format("{} per {}", numbers_.requests_per_unit, lower_case(name_of(numbers_.unit)));
}

std::vector<std::string_view> RlsWording::modes() const {
  constexpr std::pair<uint8_t, std::string_view> kModes[] = {{RlsExplanation::kShadowMode, "shadow_mode"},
                                                             {RlsExplanation::kQuotaMode, "quota_mode"},
                                                             {RlsExplanation::kSharesThreshold, "share_threshold"},
                                                             {RlsExplanation::kChargesRefusals, "refusals_charged"}};
  std::vector<std::string_view> names;
  for (const auto& [bit, name] : kModes) {
    if (has_rule() && explanation_.has_mode(bit)) names.push_back(name);
  }
  return names;
}

std::string RlsWording::where() const {
  return explanation_.path().empty() ? "at the top of " + word(call_.domain) : "under " + path_and_place(explanation_);
}

std::string RlsWording::choices(std::string_view noun) const {
  const bool has_more = explanation_.has_outcome(RlsExplanation::kHasMoreChoices);
  std::string list;
  for (const std::string_view choice : explanation_.choices()) list += (list.empty() ? "" : ", ") + word(choice);
  if (list.empty()) {
    return has_more ? fmt::format("the {}s are not shown, as they may be credentials", noun)
                    : fmt::format("there are no {}s", noun);
  }
  if (explanation_.choices().size() == 1 && !has_more) return fmt::format("the only {} is {}", noun, list);
  return fmt::format("the {}s are {}{}", noun, list, has_more ? " and more" : "");
}

std::string RlsWording::why_an_entry_is_left() const {
  const size_t at = std::min<size_t>(numbers_.path_size, entries_.size() - 1);
  const auto& [key, value] = entries_[at];
  if (numbers_.reason == RlsReason::unknown_key) {
    return fmt::format("entry {} has the key {}, but {} {}", at + 1, word(key), where(), choices("key"));
  }
  if (numbers_.reason == RlsReason::unknown_value) {
    return fmt::format("entry {} has the value {}, but for {} {} {}", at + 1, word(value), word(key), where(),
                       choices("value"));
  }
  return fmt::format("the descriptor is too long: there is nothing {} for entry {} to match", where(), at + 1);
}

std::string RlsWording::why_no_rule() const {
  switch (numbers_.reason) {
    case RlsReason::rule:
    case RlsReason::own_limit:
      break;
    case RlsReason::replaced:
      return fmt::format("it is replaced by the rule {}, which descriptor {} matches",
                         path_and_place(answer_.explanations()[numbers_.replaced_by]), numbers_.replaced_by + 1);
    case RlsReason::unknown_domain:
      return fmt::format("there is no domain {}; {}", word(call_.domain), choices("domain"));
    case RlsReason::unknown_key:
    case RlsReason::unknown_value:
    case RlsReason::too_long:
      return why_an_entry_is_left();
    case RlsReason::too_short:
      return fmt::format("the descriptor is too short: {} has no rate_limit, and under it {}",
                         path_and_place(explanation_), choices("key"));
    case RlsReason::exempt:
      return fmt::format("{} has no rate_limit, which exempts it", path_and_place(explanation_));
  }
  return "";
}

std::string RlsWording::hint_at_near_miss() const {
  const std::string near_miss = word(explanation_.near_miss);
  if (numbers_.reason == RlsReason::unknown_domain) return "case matters, and the rules have the domain " + near_miss;
  const std::string_view value = entries_[std::min<size_t>(numbers_.near_miss_entry, entries_.size() - 1)].value;
  const bool is_by_query = value.find('?') != std::string_view::npos &&
                           fits_pattern(explanation_.near_miss, value.substr(0, value.find('?')));
  return fmt::format("{}, and for entry {} the rules have {}",
                     is_by_query ? "a query string is part of the value" : "case matters", numbers_.near_miss_entry + 1,
                     near_miss);
}

std::string RlsWording::hint_at_order() const {
  if (numbers_.reason != RlsReason::unknown_key) return "";
  for (size_t at = numbers_.path_size + 1; at < entries_.size(); ++at) {
    if (std::ranges::count(explanation_.choices(), entries_[at].key) == 0) continue;
    return fmt::format("order matters, and the key of entry {} would fit there", at + 1);
  }
  return "";
}

std::string RlsWording::hint() const {
  if (!explanation_.near_miss.empty()) return hint_at_near_miss();
  if (std::string words = hint_at_order(); !words.empty()) return words;
  if (has_rule() || !explanation_.has_mode(RlsExplanation::kHasLimit) || explanation_.path().empty()) return "";
  std::string words = fmt::format(
      "limits are not inherited; that node's own is for a descriptor that ends after entry {}", numbers_.path_size);
  if (numbers_.reason != RlsReason::too_long) return words;
  if (!explanation_.path().back().value.empty()) return words + ", and no wider node is tried in its place";
  return words + ", so the rest may be meant as another descriptor";
}

}  // namespace sluice
