#include "io/config/rls/node_section.h"

#include <fmt/format.h>

#include "io/base/suggestion.h"
#include "io/config/setting_names.h"

namespace sluice {
namespace {

RlsUnit unit_named(std::string_view name) {
  for (size_t number = 1; number < kRlsUnitNames.size(); ++number) {
    if (equal_folded(name, kRlsUnitNames[number])) return static_cast<RlsUnit>(number);
  }
  return RlsUnit::none;
}

RlsUnit read_unit(const YamlSection& limit) {
  const std::string name = limit.text("unit");
  const RlsUnit unit = unit_named(name);
  if (limit.flag("unlimited")) {
    if (unit != RlsUnit::none) limit.fail("unit", "a rate_limit cannot have a unit and be unlimited; remove one");
    for (const std::string_view key : {"unit", "requests_per_unit"}) {
      if (limit.find(key) != nullptr)
        limit.warn(key, fmt::format("{} has no effect beside unlimited; remove one", key));
    }
  } else if (name.empty()) {
    limit.fail("unit", fmt::format("rate_limit needs a unit ({}), or unlimited: true", fmt::join(kWindowNames, ", ")));
  } else if (unit == RlsUnit::none) {
    const std::string suggestion = suggestion_for(name, kWindowNames);
    limit.fail("unit", fmt::format(R"(unknown unit "{:.80}"{})", name,
                                   suggestion.empty() ? fmt::format("; the units are {}", fmt::join(kWindowNames, ", "))
                                                      : suggestion));
  } else if (limit.find("requests_per_unit") == nullptr) {
    limit.warn("unit", "without requests_per_unit this rule refuses everything; if that is meant, write 0 for it");
  }
  return unit;
}

RlsLimit read_limit(const YamlSection& section, const YamlSource& source) {
  RlsLimit limit{read_unit(section), section.whole_number("requests_per_unit"), section.text("name")};
  if (limit.unit == RlsUnit::none) limit.requests_per_unit = 0;
  for (const YamlValue* const item : section.list("replaces")) {
    const YamlSection replaced(*item, kRlsReplacedShape, source);
    const std::string& name = limit.replaces.emplace_back(replaced.text("name"));
    if (name.empty()) replaced.fail("name", "an item of replaces needs the name of another rule's rate_limit");
    if (name == limit.name) replaced.fail("name", "a rule cannot replace its own name; give that of another rule");
  }
  return limit;
}

// envoyproxy/ratelimit takes any metadata, so none is an error.
bool read_whether_refusals_are_charged(const YamlSection& node, const YamlSource& source) {
  constexpr std::string_view kOwnKeys[] = {"refusals"};
  constexpr const char* kNotSent = "has no effect, since Sluice sends Envoy no dynamic metadata";
  const YamlValue* const metadata = node.find("metadata");
  if (metadata == nullptr) return false;
  if (metadata->kind != YamlValue::Kind::mapping) {
    node.warn("metadata", fmt::format("metadata {}", kNotSent));
    return false;
  }
  bool is_charged = false;
  for (const YamlField& field : fields_of(*metadata, source)) {
    const std::string place = source.place(field.key->line);
    if (field.key->text != kOwnKeys[0]) {
      source.warnings.add(place, fmt::format(R"(the metadata "{:.80}" {}{})", field.key->text, kNotSent,
                                             suggestion_for(field.key->text, kOwnKeys)));
      continue;
    }
    is_charged = equal_folded(field.value->text, "charged");
    if (is_charged) continue;
    source.warnings.add(place,
                        R"(refusals has an effect only as "charged"; --rls-refusals decides for the other rules)");
  }
  return is_charged;
}

void warn_of_settings_without_limit(const RlsNode& node, const YamlSection& section) {
  // Two of the settings also act on the rules below.
  const bool is_leaf = section.list("descriptors").empty();
  for (const auto& [key, is_idle] : {std::pair{"shadow_mode", node.shadow_mode},
                                     {"quota_mode", node.quota_mode},
                                     {"detailed_metric", node.detailed_metric},
                                     {"metadata", node.charges_refusals},
                                     {"share_threshold", node.share_threshold && is_leaf},
                                     {"value_to_metric", node.value_to_metric && is_leaf}}) {
    if (!is_idle) continue;
    section.warn(key, fmt::format("{} has no effect on a descriptor without a rate_limit; put it beside one", key));
  }
}

// Empty unless the value is unlikely to fit the requests that it was written for.
std::string_view likely_mistake_in_value(const RlsNode& node) {
  const std::string_view value = node.value;
  if (value.starts_with('^')) return "it looks like a regular expression, but only * has a meaning";
  if (value.starts_with("\u201C") || value.starts_with("\u2018"))
    return "its curly quotes are part of it; use plain ones";
  if (value.ends_with('\n')) return "it ends in a line break; write it on the line of its key";
  if (value.starts_with(' ') || value.ends_with(' ')) return "it starts or ends with a space";
  if (node.key == "remote_address" && value.find('/') != std::string_view::npos) {
    return "a network does not fit its addresses; use Envoy's action masked_remote_address, or a pattern such as 10.*";
  }
  return {};
}

}  // namespace

RlsNode read_rls_node(const YamlSection& section, const YamlSource& source, const RlsSettings& settings) {
  RlsNode node{.key = section.text("key"),
               .value = section.text("value"),
               .shadow_mode = section.flag("shadow_mode"),
               .quota_mode = section.flag("quota_mode"),
               .share_threshold = section.flag("share_threshold"),
               .detailed_metric = section.flag("detailed_metric"),
               .value_to_metric = section.flag("value_to_metric"),
               .charges_refusals = read_whether_refusals_are_charged(section, source)};
  if (node.key.empty()) section.fail("key", R"(a descriptor needs a key, as in "key: remote_address")");
  if (node.share_threshold && node.value.find('*') == std::string::npos) {
    section.fail("share_threshold", "share_threshold needs a value with a * in it, whose matches then share a counter");
  }
  if (const std::string_view mistake = likely_mistake_in_value(node); !mistake.empty()) {
    section.warn("value", fmt::format("this value may never match: {}", mistake));
  }
  if (const std::optional<YamlSection> limit = section.section("rate_limit", kRlsLimitShape)) {
    node.limit = read_limit(*limit, source);
  } else {
    warn_of_settings_without_limit(node, section);
  }
  const bool is_budget = node.quota_mode && node.limit && node.limit->unit != RlsUnit::none;
  if (is_budget && settings.refusals_are_free && !node.charges_refusals) {
    section.warn("quota_mode",
                 "under --rls-refusals free a charge that does not fit is dropped, so this budget may never run out; "
                 "add metadata: {refusals: charged}");
  }
  return node;
}

}  // namespace sluice
