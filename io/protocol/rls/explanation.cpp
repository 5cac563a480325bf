#include "io/protocol/rls/explanation.h"

#include <algorithm>

#include "tables/ascii_case.h"
#include "tables/rls/descriptor_text.h"
#include "tables/rls/rule_tree.h"

namespace sluice {
namespace {

// Choices and near misses are found by looking through siblings, and a worker must not spend long on that. The entries
// of a request share this many evenly.
constexpr size_t kMaxSearchedNodes = 200'000;
constexpr size_t kMaxComparedBytes = 128;

bool fits_but_for_case(std::string_view pattern, std::string_view value) {
  if (pattern.find('*') == std::string_view::npos) return pattern != value && equal_folded(pattern, value);
  using Room = std::array<char, kMaxComparedBytes>;
  if (std::max(pattern.size(), value.size()) > sizeof(Room) || fits_pattern(pattern, value)) return false;
  const auto folded = [](std::string_view text, Room& room) {
    return std::string_view(room.data(), std::ranges::transform(text, room.data(), fold_case).out);
  };
  Room pattern_room;
  Room value_room;
  return fits_pattern(folded(pattern, pattern_room), folded(value, value_room));
}

// Envoy's :path includes the query string.
bool fits_but_for_query(std::string_view pattern, std::string_view value) {
  const size_t query = value.substr(0, kMaxComparedBytes).find('?');
  return query != std::string_view::npos && !pattern.empty() && fits_pattern(pattern, value.substr(0, query)) &&
         !fits_pattern(pattern, value);
}

// Rules may list API keys, and whoever can reach the port can ask for an explanation.
bool is_secret(const RlsNode& node) { return names_credential(node.key) || looks_like_credential(node.value); }

class Explainer {
 public:
  Explainer(const RlsRequest& request, size_t index, RlsExplanation& out)
      : entries_(request.descriptors()[index].entries),
        max_siblings_(kMaxSearchedNodes / request.descriptors().size() / (std::min(entries_.size(), kMaxRlsDepth) + 1)),
        out_(out) {}

  void explain_unknown_domain(const RlsRuleTree& tree, std::string_view domain) {
    out_.numbers.reason = RlsReason::unknown_domain;
    for (const RlsRoot& root : tree.roots()) {
      add_choice(root.domain->name);
      if (equal_folded(root.domain->name, domain)) out_.near_miss = root.domain->name;
    }
  }

  void explain_match(const RlsRoot& root, const RlsMatch& match) {
    std::span<const RlsNode> next_nodes = root.domain->descriptors;
    for (size_t at = 0; at < match.depth; ++at) {
      const RlsNode& node = *match.path[at]->node;
      if (node.value != entries_[at].value) find_near_value(next_nodes, at);
      add_to_path(node);
      next_nodes = node.children;
    }
    if (match.depth > 0) describe_last_node(*match.path[match.depth - 1]->node);
    if (match.rule == nullptr) out_.numbers.reason = explain_miss(next_nodes, match.depth);
  }

 private:
  [[nodiscard]] std::span<const RlsNode> searched(std::span<const RlsNode> nodes) const {
    return nodes.first(std::min(nodes.size(), max_siblings_));
  }

  // `nodes` are those that follow the path, which has `depth` nodes.
  RlsReason explain_miss(std::span<const RlsNode> nodes, size_t depth) {
    const bool has_entry = depth < entries_.size();
    if (nodes.empty() && depth > 0) return has_entry ? RlsReason::too_long : RlsReason::exempt;
    if (nodes.size() > max_siblings_) out_.numbers.outcome |= RlsExplanation::kHasMoreChoices;
    if (has_entry && list_values(nodes, entries_[depth].key)) {
      find_near_value(nodes, depth);
      return RlsReason::unknown_value;
    }
    for (const RlsNode& node : searched(nodes)) {
      add_choice(node.key);
      if (has_entry && equal_folded(node.key, entries_[depth].key)) note_near_miss(node.key, depth);
    }
    return has_entry ? RlsReason::unknown_key : RlsReason::too_short;
  }

  // Returns whether any node has the key.
  bool list_values(std::span<const RlsNode> nodes, std::string_view key) {
    bool has_key = false;
    for (const RlsNode& node : searched(nodes)) {
      if (node.key != key) continue;
      has_key = true;
      if (out_.numbers.choice_count == RlsExplanation::kMaxChoices || is_secret(node)) {
        out_.numbers.outcome |= RlsExplanation::kHasMoreChoices;
      } else {
        add_choice(node.value);
      }
    }
    return has_key;
  }

  void find_near_value(std::span<const RlsNode> nodes, size_t entry_index) {
    const RlsEntry& entry = entries_[entry_index];
    for (const RlsNode& node : searched(nodes)) {
      if (node.key != entry.key) continue;
      const bool is_near = fits_but_for_case(node.value, entry.value) || fits_but_for_query(node.value, entry.value);
      if (is_near && !is_secret(node)) {
        return note_near_miss(node.value, entry_index);
      }
    }
  }

  // The first is kept, as it may be the cause of any later one.
  void note_near_miss(std::string_view text, size_t entry_index) {
    if (!out_.near_miss.empty()) return;
    out_.near_miss = text;
    out_.numbers.near_miss_entry = static_cast<uint8_t>(entry_index);
  }

  void add_choice(std::string_view text) {
    if (std::ranges::find(out_.choices(), text) != out_.choices().end()) return;
    if (out_.numbers.choice_count < RlsExplanation::kMaxChoices) {
      out_.choice_room[out_.numbers.choice_count++] = text;
    } else {
      out_.numbers.outcome |= RlsExplanation::kHasMoreChoices;
    }
  }

  void add_to_path(const RlsNode& node) {
    out_.path_room[out_.numbers.path_size++] = {node.key, node.value};
    if (node.share_threshold) out_.numbers.modes |= RlsExplanation::kSharesThreshold;
  }

  void describe_last_node(const RlsNode& node) {
    out_.place = node.place;
    if (!node.limit) return;
    out_.limit_name = node.limit->name;
    out_.numbers.unit = node.limit->unit;
    out_.numbers.requests_per_unit = node.limit->requests_per_unit;
    out_.numbers.modes |= RlsExplanation::kHasLimit | (node.shadow_mode ? RlsExplanation::kShadowMode : 0) |
                          (node.quota_mode ? RlsExplanation::kQuotaMode : 0) |
                          (node.charges_refusals ? RlsExplanation::kChargesRefusals : 0);
  }

  std::span<const RlsEntry> entries_;
  size_t max_siblings_;
  RlsExplanation& out_;
};

uint8_t index_of_replacer(std::span<const RlsStatus> statuses, std::string_view name) {
  const auto replacer = std::ranges::find_if(statuses, [&](const RlsStatus& status) {
    if (status.node == nullptr) return false;
    const std::vector<std::string>& names = status.node->limit->replaces;
    return std::ranges::find(names, name) != names.end();
  });
  return replacer != statuses.end() ? static_cast<uint8_t>(replacer - statuses.begin()) : 0;
}

}  // namespace

RlsExplanation explain_rls_descriptor(const RlsRuleTree& tree, const RlsRequest& request, const RlsResponse& response,
                                      size_t index) {
  const RlsStatus& status = response.statuses()[index];
  RlsExplanation explanation;
  RlsExplanation::Numbers& numbers = explanation.numbers;
  numbers.outcome = (status.is_over ? RlsExplanation::kIsOver : 0) |
                    (status.is_shadowed ? RlsExplanation::kIsShadowed : 0) |
                    (status.lacked_room ? RlsExplanation::kLackedRoom : 0);
  numbers.remaining = status.remaining;
  numbers.reset_s = status.has_limit() ? status.reset_s : 0;

  Explainer explainer(request, index, explanation);
  const RlsRoot* const root = tree.find(request.domain);
  if (root == nullptr) {
    explainer.explain_unknown_domain(tree, request.domain);
  } else if (status.source == RlsStatus::Source::own_limit) {
    numbers.reason = RlsReason::own_limit;
    numbers.modes = RlsExplanation::kHasLimit;
    numbers.unit = status.unit;
    numbers.requests_per_unit = status.requests_per_unit;
  } else {
    explainer.explain_match(*root, tree.match(*root, request.descriptors()[index].entries));
  }
  if (status.source == RlsStatus::Source::replaced) {
    numbers.reason = RlsReason::replaced;
    numbers.replaced_by = index_of_replacer(response.statuses(), status.limit_name());
  }
  return explanation;
}

}  // namespace sluice
