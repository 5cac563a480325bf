#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace sluice::cluster {

// The stretches of time that a copy knows nothing of, because no node that had it was running. A copy that another node
// saved within one holds what this one has missed. Any other that is older is a part of this one's past.
class Gaps {
 public:
  struct Gap {
    uint64_t saved_ns = 0;    // of the copy that was found; 0 if there was none
    uint64_t resumed_ns = 0;  // 0 marks an unused place

    bool operator==(const Gap&) const = default;
    // The nodes' clocks agree only roughly.
    [[nodiscard]] bool holds(uint64_t copy_ns) const {
      return resumed_ns != 0 && saved_ns < copy_ns && copy_ns < resumed_ns + kClockErrorNs;
    }
  };
  static constexpr uint64_t kClockErrorNs = 10'000'000;

  bool operator==(const Gaps&) const = default;

  // If there is no room, the two oldest become one. That can only make the cluster merge a copy that it need not.
  void add(Gap gap) {
    if (latest().resumed_ns != 0 && latest().saved_ns != gap.saved_ns) {
      const Gap oldest = all.back();
      std::shift_right(all.begin(), all.end(), 1);
      if (oldest.resumed_ns != 0) all.back().saved_ns = oldest.saved_ns;
    }
    all.front() = gap;
  }

  [[nodiscard]] const Gap& latest() const { return all.front(); }
  [[nodiscard]] bool hold(uint64_t copy_ns) const {
    return std::any_of(all.begin(), all.end(), [&](const Gap& gap) { return gap.holds(copy_ns); });
  }

  std::array<Gap, 8> all = {};  // the latest first
};

// What a node found in its state folder.
struct SavedCopy {
  uint64_t saved_ns = 0;  // the instant as of which the tables stand; 0 if they are empty
  Gaps gaps = {};
};

}  // namespace sluice::cluster
