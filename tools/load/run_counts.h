#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "sluice/check.h"

namespace sluice::load {

// Counts values in bins that are under 1% wide.
class Histogram {
 public:
  void add(uint64_t value) {
    const int shift = std::max<int>(std::bit_width(value), kPrecisionBits + 1) - (kPrecisionBits + 1);
    ++bins_[(shift << kPrecisionBits) + (value >> shift)];
    ++count_;
    max_ = std::max(max_, value);
  }

  // The value that this share of all values does not exceed, rounded up to the top of its bin.
  [[nodiscard]] uint64_t quantile(double share) const {
    const auto wanted = static_cast<uint64_t>(std::ceil(share * static_cast<double>(count_)));
    uint64_t bin = 0;
    for (uint64_t seen = bins_[0]; seen < wanted; seen += bins_[bin]) ++bin;
    const uint64_t shift = std::max<uint64_t>(bin >> kPrecisionBits, 1) - 1;
    return std::min(max_, ((bin - (shift << kPrecisionBits) + 1) << shift) - 1);
  }

 private:
  static constexpr int kPrecisionBits = 7;

  std::vector<uint64_t> bins_ = std::vector<uint64_t>(64 << kPrecisionBits);
  uint64_t count_ = 0;
  uint64_t max_ = 0;
};

// Whether the kernel agreed to handle many datagrams as one, on every socket of a run.
struct UdpOffload {
  bool gso = true;  // for sending
  bool gro = true;  // for receiving
};

// The results of a run. The counts are of checks, but latency is measured per request, and a request may hold many
// checks.
struct RunCounts {
  std::array<uint64_t, static_cast<size_t>(Verdict::blocked) + 1> verdicts = {};
  uint64_t refunds = 0;
  uint64_t lost = 0;    // sent, and not answered in time
  uint64_t unsent = 0;  // due under --rate, but still waiting for a free connection at the end
  uint64_t elapsed_ns = 0;
  Histogram latency_ns;
  std::optional<UdpOffload> offload;  // empty for other transports, and for a trace

  uint64_t& operator[](Verdict verdict) { return verdicts[static_cast<size_t>(verdict)]; }
  uint64_t operator[](Verdict verdict) const { return verdicts[static_cast<size_t>(verdict)]; }
  [[nodiscard]] uint64_t decisions() const {
    return std::accumulate(verdicts.begin(), verdicts.end(), uint64_t{0}) - (*this)[Verdict::error];
  }
  [[nodiscard]] double seconds() const { return static_cast<double>(elapsed_ns) / 1e9; }
  [[nodiscard]] uint64_t decisions_per_second() const {
    return elapsed_ns == 0 ? 0 : std::llround(static_cast<double>(decisions()) / seconds());
  }
};

}  // namespace sluice::load
