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
  uint32_t* child =
      segment.kind == PatternSegment::Kind::capture ? &nodes_[parent].capture : &nodes_[parent].any_segments;
  if (segment.kind == PatternSegment::Kind::literal) {
    nodes_[parent].has_literals = true;
    child = &literals_.at(hash_edge(parent, segment.text), kNone);
  }
  if (*child != kNone) return *child;
  *child = nodes_.size();
  nodes_.emplace_back();
  return nodes_.size() - 1;
}

}  // namespace sluice
