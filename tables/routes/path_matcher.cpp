#include "tables/routes/path_matcher.h"

#include <cassert>

#include "tables/routes/path_tree.h"

namespace sluice {

using Kind = PatternSegment::Kind;

PathMatcher::PathMatcher(const std::vector<std::string>& patterns) {
  size_t segment_count = 0;
  for (const std::string& text : patterns) {
    PathPattern& pattern = patterns_.emplace_back();
    for (const std::string& segment : segments_of(text, false)) {
      pattern.push_back({segment == "*" ? Kind::capture : Kind::literal, lower_case(segment)});
    }
    segment_count += pattern.size();
  }
  tree_ = std::make_unique<PathTree>(segment_count);
  for (size_t index = 0; index < patterns_.size(); ++index) {
    uint32_t& number = tree_->add(patterns_[index]);
    assert(number == PathTree::kNone);
    number = index + 1;
  }
}

PathMatcher::~PathMatcher() = default;

std::optional<PathMatcher::Match> PathMatcher::match(const std::vector<std::string>& segments) const {
  const uint32_t number = tree_->find(segments, [](uint32_t fitting) { return fitting; });
  if (number == PathTree::kNone) return std::nullopt;
  Match found{.index = number - 1};
  for (size_t at = 0; at < segments.size(); ++at) {
    if (patterns_[found.index][at].kind == Kind::capture) found.captured.push_back(segments[at]);
  }
  return found;
}

}  // namespace sluice
