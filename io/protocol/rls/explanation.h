// Which rule a descriptor matched, or why none did, for `sluice check --rls`. Nothing here allocates.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "io/protocol/rls/call.h"

namespace sluice {

class RlsRuleTree;

// The numbers are those of docs/protocol.md.
enum class RlsReason : uint8_t {
  rule,
  own_limit,
  replaced,
  unknown_domain,
  unknown_key,    // of the entry that follows the path
  unknown_value,  // of the same
  too_long,       // entries follow the path, and no nodes do
  too_short,      // nodes follow the path, no entries do, and its last node has no limit
  exempt,         // neither follow the path, and its last node has no limit
};

// Its texts are views into the rules, or into the frame that it was read from.
struct RlsExplanation {
  static constexpr size_t kMaxChoices = 16;

  // Bits of `outcome`. The first three are those of RlsStatus.
  static constexpr uint8_t kIsOver = 1;
  static constexpr uint8_t kIsShadowed = 2;
  static constexpr uint8_t kLackedRoom = 4;
  static constexpr uint8_t kHasMoreChoices = 8;

  // Bits of `modes`.
  static constexpr uint8_t kHasLimit = 1;
  static constexpr uint8_t kShadowMode = 2;
  static constexpr uint8_t kQuotaMode = 4;
  static constexpr uint8_t kSharesThreshold = 8;  // at any node of the path
  static constexpr uint8_t kChargesRefusals = 16;

  // A frame holds these as they lie in memory.
  struct Numbers {
    RlsReason reason = RlsReason::rule;
    uint8_t outcome = 0;
    uint8_t modes = 0;  // these three are of the path's last node, or of the descriptor's own limit
    RlsUnit unit = RlsUnit::none;
    uint32_t requests_per_unit = 0;
    uint32_t remaining = 0;
    uint32_t reset_s = 0;
    uint8_t replaced_by = 0;      // the index of the descriptor whose rule replaces this one's
    uint8_t near_miss_entry = 0;  // the index of the entry that `near_miss` is about
    uint8_t path_size = 0;
    uint8_t choice_count = 0;
  };

  [[nodiscard]] std::span<const RlsEntry> path() const { return {path_room.data(), numbers.path_size}; }
  [[nodiscard]] std::span<const std::string_view> choices() const { return {choice_room.data(), numbers.choice_count}; }
  [[nodiscard]] bool has_outcome(uint8_t bit) const { return (numbers.outcome & bit) != 0; }
  [[nodiscard]] bool has_mode(uint8_t bit) const { return (numbers.modes & bit) != 0; }

  Numbers numbers;
  std::string_view limit_name;
  std::string_view place;      // of the path's last node
  std::string_view near_miss;  // a domain, key or value of the rules missed only by case, or by a query string
  std::array<RlsEntry, kMaxRlsDepth> path_room;           // the nodes that the entries took
  std::array<std::string_view, kMaxChoices> choice_room;  // the domains, keys or values that would have led on
};

// Explains the descriptor at `index`, of a request that got this response under these rules.
RlsExplanation explain_rls_descriptor(const RlsRuleTree& tree, const RlsRequest& request, const RlsResponse& response,
                                      size_t index);

}  // namespace sluice
