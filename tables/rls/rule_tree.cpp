#include "tables/rls/rule_tree.h"

#include <algorithm>
#include <bitset>
#include <cassert>
#include <cstring>

#include "tables/buckets/counting_entry.h"
#include "tables/rls/descriptor_text.h"

namespace sluice {
namespace {

size_t count_of(std::span<const RlsNode> nodes) {
  size_t count = nodes.size();
  for (const RlsNode& node : nodes) count += count_of(node.children);
  return count;
}

// As a policy's does, a domain's tag comes from its name, and so stays the same through reloads and restarts.
void give_tags(std::span<RlsRoot> roots, const PolicyTable& policies) {
  std::bitset<kTagCount> taken;
  for (const PolicyEntry& policy : policies.policies()) {
    if (policy.kind != PolicyKind::bucket && taken.count() + roots.size() < kTagCount) taken.set(policy.tag);
  }
  for (RlsRoot& root : roots) {
    root.tag = root.seed % kTagCount;
    while (taken[root.tag]) root.tag = (root.tag + 1) % kTagCount;
    taken.set(root.tag);
  }
}

}  // namespace

RlsRuleTree::RlsRuleTree(std::shared_ptr<const RlsConfiguration> configuration, const PolicyTable& policies)
    : configuration_(std::move(configuration)),
      seed_((policies.history().seed() | 1) * 11),
      roots_by_name_(configuration_->domains.size()) {
  static_assert(kMaxRlsDomains <= kTagCount);
  assert(configuration_->domains.size() <= kMaxRlsDomains);
  size_t node_count = 0;
  for (const RlsDomain& domain : configuration_->domains) node_count += count_of(domain.descriptors);
  branches_.reserve(node_count);
  branches_by_value_ = HashIndex(node_count);
  fallbacks_by_key_ = HashIndex(node_count);
  for (const RlsDomain& domain : configuration_->domains) {
    const uint64_t seed = hash_bytes(domain.name, seed_);
    roots_by_name_.at(seed, roots_.size());
    roots_.push_back({&domain, seed, 0, domain.name + " (rls)"});
    add_children(domain.descriptors, seed);
  }
  give_tags(roots_, policies);
}

void RlsRuleTree::add_children(std::span<const RlsNode> nodes, uint64_t parent_seed) {
  for (const RlsNode& node : nodes) {
    const uint64_t key_hash = hash_bytes(node.key, parent_seed);
    const uint64_t seed = hash_bytes(node.value, key_hash);
    const auto index = static_cast<uint32_t>(branches_.size());
    RlsBranch& branch =
        branches_.emplace_back(RlsBranch{.node = &node, .seed = seed, .names_credential = names_credential(node.key)});
    if (node.limit) {
      if (!node.limit->name.empty()) branch.name_hash = hash_bytes(node.limit->name, seed_) | 1;
      for (const std::string& name : node.limit->replaces)
        branch.replaced_hashes.push_back(hash_bytes(name, seed_) | 1);
      std::ranges::sort(branch.replaced_hashes);
    }
    // A pattern is here too, because a request whose value is the pattern itself takes that node before any other.
    if (!node.value.empty()) branches_by_value_.at(seed, index);
    if (node.value.empty() || node.value.find('*') != std::string::npos) {
      const uint32_t place = fallbacks_by_key_.at(key_hash, fallbacks_.size());
      if (place == fallbacks_.size()) fallbacks_.emplace_back();
      if (node.value.empty()) {
        fallbacks_[place].without_value = index;
      } else {
        fallbacks_[place].patterns.push_back(index);
      }
    }
    add_children(node.children, seed);
  }
}

const RlsRoot* RlsRuleTree::find(std::string_view domain) const {
  const uint32_t* const index = roots_by_name_.find(hash_bytes(domain, seed_));
  return index != nullptr ? &roots_[*index] : nullptr;
}

const RlsBranch* RlsRuleTree::child_for(const RlsEntry& entry, uint64_t parent_seed) const {
  const uint64_t key_hash = hash_bytes(entry.key, parent_seed);
  if (const uint32_t* const index = branches_by_value_.find(hash_bytes(entry.value, key_hash))) {
    return &branches_[*index];
  }
  const uint32_t* const place = fallbacks_by_key_.find(key_hash);
  if (place == nullptr) return nullptr;
  const Fallbacks& fallbacks = fallbacks_[*place];
  for (const uint32_t index : fallbacks.patterns) {
    if (fits_pattern(branches_[index].node->value, entry.value)) return &branches_[index];
  }
  return fallbacks.without_value != kNone ? &branches_[fallbacks.without_value] : nullptr;
}

RlsMatch RlsRuleTree::match(const RlsRoot& root, std::span<const RlsEntry> entries) const {
  RlsMatch found;
  found.depth = 0;
  found.rule = nullptr;
  const RlsBranch* branch = nullptr;
  for (const RlsEntry& entry : entries) {
    branch = found.depth < kMaxRlsDepth ? child_for(entry, branch != nullptr ? branch->seed : root.seed) : nullptr;
    if (branch == nullptr) return found;
    found.path[found.depth++] = branch;
  }
  if (branch != nullptr && branch->node->limit) found.rule = branch;
  return found;
}

// Each text is hashed under the hash of those before it, so no two lists of texts run together as one.
uint64_t rls_counter_id(const RlsRoot& root, std::span<const RlsEntry> entries, const RlsMatch& match, RlsUnit unit) {
  uint64_t id = hash_bytes(name_of(unit), ~root.seed);
  for (size_t at = 0; at < entries.size(); ++at) {
    const RlsNode* const node = at < match.depth ? match.path[at]->node : nullptr;
    const bool is_shared = node != nullptr && node->share_threshold;
    id = hash_bytes(is_shared ? std::string_view(node->value) : entries[at].value, hash_bytes(entries[at].key, id));
  }
  return id;
}

// The first and last pieces of the pattern are fixed to the ends. Each piece between them takes its earliest place,
// which leaves the most room for the rest.
bool fits_pattern(std::string_view pattern, std::string_view value) {
  const size_t first_star = pattern.find('*');
  if (first_star == std::string_view::npos) return pattern == value;
  const size_t last_star = pattern.rfind('*');
  const std::string_view head = pattern.substr(0, first_star);
  const std::string_view tail = pattern.substr(last_star + 1);
  if (value.size() < head.size() + tail.size() || !value.starts_with(head) || !value.ends_with(tail)) return false;
  value = value.substr(head.size(), value.size() - head.size() - tail.size());
  for (size_t star = first_star; star < last_star;) {
    const size_t next_star = pattern.find('*', star + 1);
    const std::string_view piece = pattern.substr(star + 1, next_star - star - 1);
    star = next_star;
    if (piece.empty()) continue;
    if (value.size() < piece.size()) return false;
    // memmem takes linear time on any value, which string_view::find does not.
    const void* const place = memmem(value.data(), value.size(), piece.data(), piece.size());
    if (place == nullptr) return false;
    value.remove_prefix(static_cast<const char*>(place) - value.data() + piece.size());
  }
  return true;
}

}  // namespace sluice
