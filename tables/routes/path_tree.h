#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "sluice/check.h"
#include "tables/hash.h"
#include "tables/hash_index.h"
#include "tables/routes/route_pattern.h"

namespace sluice {

// Finds the most specific of many patterns that a path fits. The patterns form a tree with a node for each segment.
// All literal edges share one hash index, so a step costs the same however many patterns there are.
//
// The owner stores a number with each pattern. Once the tree is filled, any thread may search it.
class PathTree {
 public:
  static constexpr uint32_t kNone = 0;

  // `segment_count` is at least the number of segments in all the patterns that will be added.
  explicit PathTree(size_t segment_count);

  // Adds the pattern if none of its shape is there yet. Returns its number for the caller to set, which is kNone at
  // first. The reference is valid until the next call.
  uint32_t& add(const PathPattern& pattern);

  // Calls `choose` with the number of each pattern that the decoded segments fit, most specific first, and returns
  // the first result that is not kNone. From the left, a literal beats a capture, which beats **. It does not allocate.
  template <class Segments, class Choose>
  [[nodiscard]] uint32_t find(const Segments& path, const Choose& choose) const {
    return search(0, path, 0, choose);
  }

 private:
  // Node 0 is the root. It is no node's child, so kNone can stand for a missing child.
  struct Node {
    uint64_t only_literal_hash = 0;  // this and the next spare most steps the index
    uint32_t only_literal = kNone;   // the child, if there is exactly one literal one
    uint32_t capture = kNone;
    uint32_t any_segments = kNone;
    uint32_t number = kNone;   // of the pattern that ends here
    uint8_t longest_tail = 0;  // the most segments that any pattern has after this node
    bool has_literals = false;

    [[nodiscard]] bool has_one_kind_of_child() const {
      return any_segments == kNone && has_literals != (capture != kNone);
    }
  };

  uint32_t add_child(uint32_t parent, const PatternSegment& segment);

  // The parent is mixed in after hashing, so the processor can hash a segment before the previous step has finished.
  static uint64_t hash_edge(uint32_t parent, uint64_t segment_hash) {
    return segment_hash + parent * 0x9E3779B97F4A7C16ULL;
  }

  [[nodiscard]] uint32_t literal_child(uint32_t parent, std::string_view segment) const {
    const Node& node = nodes_[parent];
    if (!node.has_literals || segment.size() > kMaxNameBytes) return kNone;
    const uint64_t hash = hash_in_any_case(segment, seed_);
    if (node.only_literal != kNone) return hash == node.only_literal_hash ? node.only_literal : kNone;
    const uint32_t* child = literals_.find(hash_edge(parent, hash));
    return child != nullptr ? *child : kNone;
  }

  // Matches the segments from `at` on against the subtree at `index`. It recurses no deeper than kMaxPatternSegments.
  template <class Segments, class Choose>
  [[nodiscard, gnu::flatten]] uint32_t search(uint32_t index, const Segments& path, size_t at,
                                              const Choose& choose) const {
    // Where there is only one way on, there is nothing to come back to.
    for (; at < path.size() && nodes_[index].has_one_kind_of_child(); ++at) {
      index = nodes_[index].has_literals ? literal_child(index, path[at]) : nodes_[index].capture;
      if (index == kNone) return kNone;
    }
    const Node& node = nodes_[index];
    uint32_t found = kNone;
    if (at == path.size()) {
      if (node.number != kNone) found = choose(node.number);
    } else {
      if (const uint32_t child = literal_child(index, path[at]); child != kNone)
        found = search(child, path, at + 1, choose);
      if (found == kNone && node.capture != kNone) found = search(node.capture, path, at + 1, choose);
    }
    if (found != kNone || node.any_segments == kNone) return found;
    // ** takes as few segments as it can.
    at = path.size() - std::min<size_t>(path.size() - at, nodes_[node.any_segments].longest_tail);
    for (; found == kNone && at <= path.size(); ++at) found = search(node.any_segments, path, at, choose);
    return found;
  }

  HashIndex literals_;
  // Edges are told apart by their hashes alone. A secret seed keeps anyone from choosing a segment that collides.
  uint64_t seed_;
  std::vector<Node> nodes_{1};
};

}  // namespace sluice
