#pragma once

#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>

#include "io/stats/latency_histogram.h"
#include "io/worker/shared_shard.h"

namespace sluice {

// Times one worker's requests, with no work for each. All that came from one wait of the loop share their time of
// arrival, and all that one turn answers share the time of their answer. Only that worker uses it.
class RequestTimer {
 public:
  // These requests have been answered in this turn.
  void note_answered(uint64_t arrival_ns, uint64_t request_count) {
    if (group_count_ == 0 || groups_[group_count_ - 1].arrival_ns != arrival_ns) {
      assert(group_count_ < groups_.size());
      groups_[group_count_++] = {arrival_ns, request_count};
    } else {
      groups_[group_count_ - 1].request_count += request_count;
    }
  }

  // Counts them. It calls `read_elapsed_ns` once if there are any.
  void end_turn(auto read_elapsed_ns) {
    if (group_count_ == 0) return;
    const uint64_t answer_ns = read_elapsed_ns();
    do {
      const Group& group = groups_[--group_count_];
      histogram_.add(answer_ns - group.arrival_ns, group.request_count);
    } while (group_count_ > 0);
  }

  [[nodiscard]] const LatencyHistogram& histogram() const { return histogram_; }

 private:
  struct Group {
    uint64_t arrival_ns;
    uint64_t request_count;
  };

  size_t group_count_ = 0;
  // One for each batch that was pending as the turn began, and one for all that the turn itself fills.
  std::array<Group, kMaxPendingBatches + 1> groups_ = {};
  LatencyHistogram histogram_;
};

}  // namespace sluice
