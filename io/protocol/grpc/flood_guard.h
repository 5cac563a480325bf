#pragma once

#include <algorithm>
#include <cstdint>

#include "io/protocol/grpc/frame_splitter.h"
#include "io/protocol/grpc/limits.h"

namespace sluice::grpc {

// Tells a flood from a busy client. Every frame that carries no data costs credits, and calls and time earn them. A
// stream earns more than its own frames cost, so no number of calls is a flood, even if all are reset.
class FloodGuard {
 public:
  void note_frame(const FrameHead& head) {
    continuation_count_ = head.type == NGHTTP2_CONTINUATION ? continuation_count_ + 1 : 0;
    if (head.type == NGHTTP2_DATA && head.payload_bytes > 0) return;
    // For either of these, nghttp2 may visit every stream.
    const bool is_costly = head.type == NGHTTP2_SETTINGS || head.type == NGHTTP2_GOAWAY;
    credits_ -= is_costly ? kCreditsForCostlyFrame : 1;
  }
  // One byte on the wire can stand for a header of 4 KiB, all of whose name is checked.
  void note_excess_header(size_t bytes) { credits_ -= 1 + bytes / kExcessHeaderBytesPerCredit; }

  void note_stream() { earn(kCreditsPerStream); }
  // The client may answer with window updates, and with a ping to measure the link.
  void note_sent_data() { earn(kCreditsPerSentData); }
  void note_time(uint64_t now_ms) {
    earn(std::min<uint64_t>(now_ms - noted_ms_, kMaxCredits) * kCreditsPerMs);
    noted_ms_ = now_ms;
  }

  [[nodiscard]] bool is_flooded() const { return credits_ < 0 || continuation_count_ > kMaxContinuations; }

 private:
  void earn(int64_t credits) { credits_ = std::min(credits_ + credits, kMaxCredits); }

  int64_t credits_ = kMaxCredits;
  uint32_t continuation_count_ = 0;
  uint64_t noted_ms_ = 0;
};

}  // namespace sluice::grpc
