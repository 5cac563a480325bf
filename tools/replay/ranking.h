#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "tools/replay/origins.h"
#include "tools/replay/run.h"

namespace sluice {

enum class RankedBy : uint8_t { caller, resource, operation };
inline constexpr std::string_view kRankedByNames[] = {"caller", "resource", "operation"};

struct Spender {
  struct UnderPolicy {
    const PolicyEntry* policy;
    uint64_t tokens;
  };

  std::string_view name;          // empty for the requests that have none
  std::string_view subscription;  // only of a resource
  uint64_t tokens = 0;
  uint64_t requests = 0;
  uint64_t refused = 0;
  std::vector<UnderPolicy> policies = {};  // most tokens first
};

struct Ranking {
  RankedBy by;
  uint64_t tokens = 0;
  uint64_t requests = 0;               // those that were judged
  std::vector<Spender> spenders = {};  // most tokens first
};

struct TimeRange {
  int64_t from_ns = 0;
  int64_t to_ns = INT64_MAX;

  [[nodiscard]] int64_t length_ns() const { return to_ns - from_ns; }
  [[nodiscard]] bool contains(int64_t time_ns) const { return time_ns >= from_ns && time_ns <= to_ns; }
};

// Adds up the tokens that were really charged, after Replay::decide. The result points into both arguments.
// With a `bucket`, it counts only the requests that asked that bucket, and the tokens that they took from it.
Ranking rank_spenders(const Replay& replay, const Origins& origins, RankedBy by, uint32_t bucket = kNoBucket,
                      TimeRange during = {});

}  // namespace sluice
