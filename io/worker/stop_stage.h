#pragma once

#include <cstdint>

namespace sluice {

// How far a stop has got; see io/server/drain.h.
enum class StopStage : uint8_t {
  none,
  grace,    // clients that are active are served as ever, and the others are closed
  closing,  // nothing new is let in, and a connection is closed behind its next replies
  overdue,  // nothing more is read, and only the replies that are owed are sent
};

// A client that has been silent for this long is not about to send its next request.
inline constexpr uint64_t kQuietMs = 250;
// How long a stop waits for the codecs that take their own leave.
inline constexpr uint64_t kLeaveMs = 500;

}  // namespace sluice
