#include "tables/routes/path_tree.h"

#include "tables/random_seed.h"

namespace sluice {

PathTree::PathTree(size_t segment_count) : literals_(segment_count), seed_(random_seed()) {}

uint32_t& PathTree::add(const PathPattern& pattern) {
  uint32_t node = 0;
  for (size_t at = 0; at < pattern.size(); ++at) {
    nodes_[node].longest_tail = std::max<size_t>(nodes_[node].longest_tail, pattern.size() - at);
    node = add_child(node, pattern[at]);
  }
  return nodes_[node].number;
}

uint32_t PathTree::add_child(uint32_t parent, const PatternSegment& segment) {
  Node& node = nodes_[parent];
  const bool is_literal = segment.kind == PatternSegment::Kind::literal;
  const uint64_t hash = is_literal ? hash_in_any_case(segment.text, seed_) : 0;
  uint32_t& child = is_literal                                      ? literals_.at(hash_edge(parent, hash), kNone)
                    : segment.kind == PatternSegment::Kind::capture ? node.capture
                                                                    : node.any_segments;
  if (child != kNone) return child;
  child = nodes_.size();
  if (is_literal) {
    node.only_literal = node.has_literals ? kNone : child;
    node.only_literal_hash = hash;
    node.has_literals = true;
  }
  nodes_.emplace_back();
  return nodes_.size() - 1;
}

}  // namespace sluice
