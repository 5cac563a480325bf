#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tables/hash_index.h"
#include "tables/limits/policy_table.h"
#include "tables/rls/configuration.h"
#include "tables/rls/request.h"

namespace sluice {

// A node of the configuration, in the form in which the decision path reads it.
struct RlsBranch {
  const RlsNode* node = nullptr;
  uint64_t seed = 0;                           // for finding its children
  uint64_t name_hash = 0;                      // of its limit's name; 0 if that has none
  std::vector<uint64_t> replaced_hashes = {};  // sorted
  bool names_credential = false;
};

struct RlsRoot {
  const RlsDomain* domain = nullptr;
  uint64_t seed = 0;             // for finding its children, and for naming its counters
  uint16_t tag = 0;              // marks its counters in the table; see counting_entry.h. No two domains share one
  std::string policy_name = {};  // in the statistics. It has a space, which no real policy's name has
};

// How far a descriptor's entries lead. It has no initial values, so that a large array of them costs nothing.
struct RlsMatch {
  std::array<const RlsBranch*, kMaxRlsDepth> path;  // the node that each entry took
  size_t depth;                                     // how many entries found one
  const RlsBranch* rule;                            // the last entry's node, if that has a limit
};

// The domains in force. It is immutable, so any thread may read it, and nothing but the constructor allocates.
class RlsRuleTree {
 public:
  // The policies give the seed of the hashes, and the tags that are taken.
  RlsRuleTree(std::shared_ptr<const RlsConfiguration> configuration, const PolicyTable& policies);
  RlsRuleTree(const RlsRuleTree&) = delete;

  // Null if there is no such domain.
  [[nodiscard]] const RlsRoot* find(std::string_view domain) const;
  [[nodiscard]] RlsMatch match(const RlsRoot& root, std::span<const RlsEntry> entries) const;

  [[nodiscard]] std::span<const RlsRoot> roots() const { return roots_; }
  [[nodiscard]] const RlsSettings& settings() const { return configuration_->settings; }

 private:
  // The children of one node that have the same key, and no plain value.
  struct Fallbacks {
    std::vector<uint32_t> patterns = {};  // in the order of the file
    uint32_t without_value = kNone;
  };
  static constexpr uint32_t kNone = UINT32_MAX;

  void add_children(std::span<const RlsNode> nodes, uint64_t parent_seed);
  [[nodiscard]] const RlsBranch* child_for(const RlsEntry& entry, uint64_t parent_seed) const;

  std::shared_ptr<const RlsConfiguration> configuration_;
  uint64_t seed_;
  std::vector<RlsRoot> roots_;
  std::vector<RlsBranch> branches_;
  std::vector<Fallbacks> fallbacks_;
  HashIndex roots_by_name_;
  HashIndex branches_by_value_;
  HashIndex fallbacks_by_key_;
};

// The hash that names a descriptor's counter. Saved counters depend on it, so changing it changes the file format. For
// a descriptor that brings its own limit, `match` is an empty one.
uint64_t rls_counter_id(const RlsRoot& root, std::span<const RlsEntry> entries, const RlsMatch& match, RlsUnit unit);

// Whether the value fits a pattern in which each `*` stands for any run of bytes.
bool fits_pattern(std::string_view pattern, std::string_view value);

}  // namespace sluice
