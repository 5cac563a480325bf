#pragma once

#include <cstdint>
#include <utility>

#include "engine/admission/bucket.h"
#include "engine/admission/calendar.h"
#include "tables/limits/policy_table.h"

namespace sluice {

// A bucket, or a quota's counter, as it would be if its capacity were unlimited. The real one refuses nothing for as
// long as this one never owes more than the capacity.
class UnboundedBucket {
 public:
  // Returns the tokens that it then owes. `terms` is null for a quota.
  uint64_t charge(const PolicyEntry& policy, const Terms* terms, uint64_t now_ms, uint64_t cost) {
    if (policy.kind == PolicyKind::quota) {
      const uint64_t end_ms = window_end_s(policy.window, now_ms / 1000) * 1000;
      return spent_ = (std::exchange(anchor_ms_, end_ms) == end_ms ? spent_ : 0) + cost;
    }
    const Balance balance = spent_ == 0 ? Balance{} : balance_of(*terms, {now_ms - anchor_ms_, spent_});
    anchor_ms_ = now_ms - balance.age_ms;
    spent_ = balance.spent + cost;
    return balance.owed + cost;
  }

 private:
  uint64_t anchor_ms_ = 0;  // a quota's is the end of its window
  uint64_t spent_ = 0;
};

}  // namespace sluice
