#include "io/state/history_format_1.h"

#include <algorithm>
#include <map>

namespace sluice {
namespace {

struct TreeVersion {
  LimitChange change;
  uint64_t parent_code;
  bool is_dropped;
};
using Tree = std::map<uint64_t, TreeVersion>;  // by first code

const TreeVersion& version_at(const Tree& tree, uint64_t first_code) {
  const auto found = tree.find(first_code);
  require_intact(found != tree.end(), "the limit history has a reference to a missing version");
  return found->second;
}

LimitChanges path_to(const Tree& tree, uint64_t first_code) {
  LimitChanges changes;
  do {
    require_intact(changes.size() < tree.size(), "the limit history has a version that descends from itself");
    const TreeVersion& version = version_at(tree, first_code);
    changes.push_back(version.change);
    first_code = version.parent_code;
  } while (first_code != kNoVersion);
  std::reverse(changes.begin(), changes.end());
  changes.front().since_ms = 0;
  return changes;
}

}  // namespace

LimitHistory decode_format_1(uint64_t seed, Words version_words, Words assignment_words) {
  Tree tree;
  for (Words words = version_words; !words.empty(); words = words.subspan(kFormat1VersionWords)) {
    tree[words[4]] = {{decode_terms(words), decode_instant_ms(words[6]), words[4]}, words[5], words[7] != 0};
  }
  std::vector<LimitChanges> timelines;
  std::map<uint64_t, uint32_t> numbers;  // of the timelines, by the version in force
  std::vector<Assignment> assignments;
  for (Words words = assignment_words; !words.empty(); words = words.subspan(kFormat1AssignmentWords)) {
    const bool is_dropped = version_at(tree, words[2]).is_dropped;
    const auto [number, is_new] = numbers.try_emplace(words[2], timelines.size());
    if (is_new) timelines.push_back(path_to(tree, words[2]));
    assignments.push_back({{words[0], words[1]}, number->second, is_dropped});
  }
  return {seed, std::move(timelines), std::move(assignments)};
}

}  // namespace sluice
