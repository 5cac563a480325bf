#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "io/net/peer.h"

namespace sluice {

// Why the server ended a connection that its peer had not.
enum class CutCause : uint8_t { stranger, too_many, late_request, unread_replies, stalled, ceiling, flood };
inline constexpr size_t kCutCauseCount = 7;

// Carries the news of cuts from the workers to the control thread, which logs it. A worker cannot write the log itself,
// since that blocks when nobody reads it.
class CutLog {
 public:
  static constexpr uint64_t kLineEveryMs = 10'000;

  // For the workers. It neither blocks nor allocates.
  void note(CutCause cause, const Peer& peer);
  // For the control thread: a line for each cause that has new cuts, and has had no line for kLineEveryMs.
  [[nodiscard]] std::vector<std::string> take_lines(uint64_t now_ms);

 private:
  struct Cuts {
    std::atomic<uint64_t> count = 0;
    std::mutex mutex;
    std::optional<Peer> example;  // under the mutex
    uint64_t next_line_ms = 0;
  };

  std::array<Cuts, kCutCauseCount> by_cause_;
};

}  // namespace sluice
