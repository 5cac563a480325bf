// What a replay adds up to, for each of the forms of its summary.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "tools/replay/run.h"

namespace sluice {

// Totals over all the buckets that share one limit.
struct LimitTotals {
  int64_t least_left = INT64_MAX;
  uint64_t needed_capacity = 0;
};

struct LimitName {
  bool is_subscription;
  bool is_override;
  std::string_view plan;
  uint64_t capacity;  // or the quota
  uint32_t refill;    // 0 for a quota

  auto operator<=>(const LimitName&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct PolicyTotals {
  const PolicyEntry* policy = nullptr;
  uint64_t requests = 0;
  uint64_t refused = 0;
  std::map<LimitName, LimitTotals> limits = {};
  std::vector<const ReplayedBucket*> offenders = {};
  const ReplayedRequest* last_request = nullptr;  // a request counts once, even if two of its limits have this policy
};

struct Totals {
  int64_t first_ns = INT64_MAX;
  int64_t last_ns = 0;
  uint64_t unmatched = 0;
  uint64_t free = 0;
  std::map<Verdict, uint64_t> by_verdict = {{Verdict::admitted, 0}, {Verdict::throttled, 0}};
  std::vector<PolicyTotals> policies = {};  // most refusals first
};

// After Replay::decide. The result points into the replay.
Totals add_up(const Replay& replay);

// Whether the policy refused the request. Empty if the request was not checked under it.
std::optional<bool> is_refused_by(const PolicyEntry& policy, const Replay& replay, const ReplayedRequest& request);

// Orders buckets by their names, so that ties in a report do not depend on the order of the log's rows.
bool is_named_before(const ReplayedBucket& left, const ReplayedBucket& right, const Replay& replay);

}  // namespace sluice
