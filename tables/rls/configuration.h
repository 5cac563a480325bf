// The rules of Envoy's rate-limit service (RLS), as its YAML files give them. docs/envoy.md says what they mean.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sluice {

inline constexpr size_t kMaxRlsDomains = 256;
inline constexpr size_t kMaxRlsDepth = 32;  // of nested descriptors

// The numbers are those on the wire.
enum class RlsUnit : uint8_t { none, second, minute, hour, day, month, year, week };
inline constexpr std::array<std::string_view, 8> kRlsUnitNames = {"UNKNOWN", "SECOND", "MINUTE", "HOUR",
                                                                  "DAY",     "MONTH",  "YEAR",   "WEEK"};

constexpr std::string_view name_of(RlsUnit unit) { return kRlsUnitNames[static_cast<size_t>(unit)]; }

constexpr uint64_t length_s_of(RlsUnit unit) {
  constexpr uint64_t kDay = 86'400;
  constexpr uint64_t kLengthsS[] = {0, 1, 60, 3'600, kDay, 30 * kDay, 365 * kDay, 7 * kDay};
  return kLengthsS[static_cast<size_t>(unit)];
}

struct RlsLimit {
  RlsUnit unit = RlsUnit::none;  // none: unlimited
  uint32_t requests_per_unit = 0;
  std::string name = {};
  std::vector<std::string> replaces = {};  // names

  bool operator==(const RlsLimit&) const = default;
};

// One item of a `descriptors` list. No two siblings have the same key and value.
struct RlsNode {
  std::string key = {};
  std::string value = {};  // empty: every value. A `*` in it fits any run of bytes
  std::optional<RlsLimit> limit = {};
  std::vector<RlsNode> children = {};
  bool shadow_mode = false;
  bool quota_mode = false;
  bool share_threshold = false;
  bool detailed_metric = false;
  bool value_to_metric = false;
  bool charges_refusals = false;  // `metadata: {refusals: charged}`, which matters under --rls-refusals free
  std::string place = {};         // "shop.yaml:12"

  bool operator==(const RlsNode&) const = default;
};

struct RlsDomain {
  std::string name = {};
  std::vector<RlsNode> descriptors = {};

  bool operator==(const RlsDomain&) const = default;
};

struct RlsHeaderNames {
  std::string limit = "RateLimit-Limit";
  std::string remaining = "RateLimit-Remaining";
  std::string reset = "RateLimit-Reset";
};

// What `sluice serve` says about all the domains.
struct RlsSettings {
  bool refusals_are_free = false;
  std::optional<RlsHeaderNames> headers = {};  // that Envoy is asked to add to its response
  uint8_t near_limit_percent = 80;
};

struct RlsConfiguration {
  std::vector<RlsDomain> domains = {};  // at most kMaxRlsDomains, with different names
  RlsSettings settings = {};
};

}  // namespace sluice
