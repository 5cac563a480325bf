// The counters of Envoy's rate-limit service. They are stored as a quota's are, but their limit comes with each check,
// their windows start at multiples of their length since 1970, and a check can be charged although it is over.
//
// In an answer, `throttled` means that the count with this check's hits is above the limit, and `overloaded` that the
// table has no room for the counter. `subscription` has what is left now and when the window ends, and
// `resource.remaining` what was left before the check, had the earlier checks of its group been charged.
#pragma once

#include <cstdint>
#include <span>

#include "engine/admission/group.h"

namespace sluice {

// Whether a group of such checks is refused, given each one's Counting::traits and whether it is over.
class CountingVerdict {
 public:
  void add(uint8_t traits, bool is_over) {
    has_one_over_ |= is_over && (traits & Counting::kRefusesAlone) != 0;
    if ((traits & Counting::kRefusesTogether) != 0) ++(is_over ? together_over_count_ : together_within_count_);
  }
  [[nodiscard]] bool is_refused() const {
    return has_one_over_ || (together_over_count_ > 0 && together_within_count_ == 0);
  }

 private:
  bool has_one_over_ = false;
  uint32_t together_over_count_ = 0;
  uint32_t together_within_count_ = 0;
};

// Decides a check that is a group by itself. The probe is for its subscription key.
void count_hits(Shard& shard, const Task& task, const Probe& probe, Answer& answer);

bool are_all_counting(std::span<const Task> tasks);
// Decides up to 255 checks as one. If they are refused, only those with kAlwaysCharged change their counters.
void count_hits_together(HeldShards shards, std::span<const Task> tasks, std::span<Answer> answers);

}  // namespace sluice
