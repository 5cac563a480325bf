#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tables/routes/route_pattern.h"

namespace sluice {

class PathTree;

// Matches paths against patterns that are fixed in our code, such as "/v1/orders/*/renew". A `*` fits any one segment,
// and other segments are compared without regard to case. Matching allocates, so this is not for the decision path.
class PathMatcher {
 public:
  struct Match {
    size_t index;                       // of the pattern, in the constructor's list
    std::vector<std::string> captured;  // the segments that stood at its `*`s
  };

  // No two of the patterns may have the same shape.
  explicit PathMatcher(const std::vector<std::string>& patterns);
  ~PathMatcher();

  // `segments` come from segments_of. Any thread may call this.
  [[nodiscard]] std::optional<Match> match(const std::vector<std::string>& segments) const;

 private:
  std::vector<PathPattern> patterns_;
  std::unique_ptr<PathTree> tree_;  // numbers the patterns from 1
};

}  // namespace sluice
