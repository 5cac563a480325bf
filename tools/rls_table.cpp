#include "tools/rls_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "io/base/text.h"
#include "tools/report/shell_word.h"
#include "tools/report/text_table.h"

namespace sluice {
namespace {

// Every row is padded to the widest, so one long text would widen them all.
std::string shortened(const std::string& text) {
  constexpr size_t kMostCharacters = 80;
  const std::string start = fmt::format("{:.{}}", text, kMostCharacters);
  return start.size() < text.size() ? start + "..." : text;
}

std::string limit_text(const RlsNode& node) {
  if (!node.limit) return node.children.empty() ? "no limit" : "-";
  if (node.limit->unit == RlsUnit::none) return "unlimited";
  return fmt::format("{} per {}", with_commas(node.limit->requests_per_unit), lower_case(name_of(node.limit->unit)));
}

std::string options_text(const RlsNode& node) {
  std::vector<std::string> options;
  if (node.limit) {
    if (!node.limit->name.empty()) options.push_back("name " + node.limit->name);
    for (const std::string& name : node.limit->replaces) options.push_back("replaces " + name);
  }
  for (const auto& [name, is_set] : {std::pair{"shadow_mode", node.shadow_mode},
                                     {"quota_mode", node.quota_mode},
                                     {"share_threshold", node.share_threshold},
                                     {"detailed_metric", node.detailed_metric},
                                     {"value_to_metric", node.value_to_metric},
                                     {"refusals charged", node.charges_refusals}}) {
    if (is_set) options.emplace_back(name);
  }
  return fmt::to_string(fmt::join(options, ", "));
}

// Returns how many of the nodes are rules.
size_t add_rows(std::span<const RlsNode> nodes, const std::string& indent, TextTable& table) {
  size_t rule_count = 0;
  for (const RlsNode& node : nodes) {
    table.rows.push_back({indent + shortened(node.value.empty() ? node.key : node.key + '=' + node.value),
                          limit_text(node), node.place, options_text(node)});
    rule_count += (node.limit ? 1 : 0) + add_rows(node.children, indent + "  ", table);
  }
  return rule_count;
}

// Empty for a text that could not be pasted as it is printed, or that would be taken for a flag.
std::string pasteable_word(const std::string& text) {
  if (printable(text) != text || text.find('\'') != std::string::npos || text.starts_with('-')) return {};
  return shell_word(text);
}

std::string words_to_rule(std::span<const RlsNode> nodes) {
  for (const RlsNode& node : nodes) {
    const std::string word = pasteable_word(node.key + '=' + (node.value.empty() ? "example" : node.value));
    if (word.empty() || node.key.find('=') != std::string::npos) continue;
    if (node.limit) return ' ' + word;
    if (const std::string rest = words_to_rule(node.children); !rest.empty()) return fmt::format(" {}{}", word, rest);
  }
  return {};
}

}  // namespace

std::string rls_rules_text(const RlsConfiguration& configuration) {
  std::string tables;
  size_t rule_count = 0;
  for (const RlsDomain& domain : configuration.domains) {
    TextTable table{{{"descriptor"}, {"limit"}, {"place"}, {"options"}}};
    rule_count += add_rows(domain.descriptors, "", table);
    tables += fmt::format("\ndomain {}\n{}", printable(domain.name),
                          table.rows.empty() ? "It has no descriptors.\n" : to_text(table));
  }
  return fmt::format(
      "Rate-limit domains: {}. Rules: {}. Refusals are {}. A key alone counts each of its values apart.\n{}",
      with_commas(configuration.domains.size()), with_commas(rule_count),
      configuration.settings.refusals_are_free ? "free" : "charged", tables);
}

std::string rls_sample_words(const RlsConfiguration& configuration) {
  for (const RlsDomain& domain : configuration.domains) {
    const std::string name = pasteable_word(domain.name);
    const std::string entries = words_to_rule(domain.descriptors);
    if (!name.empty() && !entries.empty()) return name + entries;
  }
  return {};
}

}  // namespace sluice
