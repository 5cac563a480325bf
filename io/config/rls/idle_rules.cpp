#include "io/config/rls/idle_rules.h"

#include <fmt/core.h>

#include <map>
#include <set>
#include <span>

#include "tables/rls/rule_tree.h"

namespace sluice {
namespace {

// Only the first few short patterns of a key are tried against its others, which keeps the time linear.
constexpr size_t kMostPatternsTried = 32;
constexpr size_t kLongestPatternTriedBytes = 256;

// Calls `visit` with each list of siblings.
void for_each_list(std::span<const RlsNode> nodes, const auto& visit) {
  visit(nodes);
  for (const RlsNode& node : nodes) for_each_list(node.children, visit);
}

// If a pattern fits the text of another, stars and all, then it fits every value that the other does.
void warn_of_hidden(std::span<const RlsNode> siblings, const std::string& folder, RlsWarnings& warnings) {
  std::map<std::string_view, std::vector<const RlsNode*>> patterns_by_key;
  const auto warn_if_hidden = [&](const RlsNode& node, std::string_view cure) {
    const auto patterns = patterns_by_key.find(node.key);
    if (patterns == patterns_by_key.end()) return;
    for (const RlsNode* const pattern : patterns->second) {
      if (!fits_pattern(pattern->value, node.value)) continue;
      return warnings.add(
          folder + node.place,
          fmt::format(R"(this descriptor is hidden by "{:.80}" at {}, which takes its values first; {})",
                      pattern->value, pattern->place, cure));
    }
  };
  for (const RlsNode& node : siblings) {
    if (node.value.find('*') == std::string::npos) continue;
    warn_if_hidden(node, "put the narrower pattern first");
    std::vector<const RlsNode*>& patterns = patterns_by_key[node.key];
    if (patterns.size() < kMostPatternsTried && node.value.size() <= kLongestPatternTriedBytes)
      patterns.push_back(&node);
  }
  for (const RlsNode& node : siblings) {
    if (node.value.empty()) warn_if_hidden(node, "remove one of the two");
  }
}

}  // namespace

void warn_of_idle_rules(const RlsDomain& domain, const std::string& folder, RlsWarnings& warnings) {
  std::set<std::string_view> names;
  for_each_list(domain.descriptors, [&](std::span<const RlsNode> siblings) {
    for (const RlsNode& node : siblings) {
      if (node.limit) names.insert(node.limit->name);
    }
  });
  for_each_list(domain.descriptors, [&](std::span<const RlsNode> siblings) {
    warn_of_hidden(siblings, folder, warnings);
    for (const RlsNode& node : siblings) {
      if (!node.limit) continue;
      for (const std::string& name : node.limit->replaces) {
        if (names.contains(name)) continue;
        warnings.add(
            folder + node.place,
            fmt::format(R"(this rule replaces "{:.80}", but no rate_limit of its domain has that name)", name));
      }
    }
  });
}

}  // namespace sluice
