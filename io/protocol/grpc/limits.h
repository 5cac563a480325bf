// All that one connection to the gRPC port may use. docs/grpc.md says what happens past each limit.
#pragma once

#include <cstddef>
#include <cstdint>

#include "io/protocol/rls/call.h"

namespace sluice::grpc {

inline constexpr uint32_t kMaxStreams = 1024;
inline constexpr size_t kMaxMessageBytes = kMaxRlsMessageBytes;
// Counted as HTTP/2 does: the names and values after decompression, and kBytesPerHeader for each.
inline constexpr size_t kMaxHeaderBytes = 16 * 1024;
inline constexpr size_t kBytesPerHeader = 32;
inline constexpr uint32_t kMaxContinuations = 8;  // of one block of headers

// Memory is bounded below and not by flow control, so the windows are wide enough that no call waits for them.
inline constexpr int32_t kStreamWindowBytes = 4 * kMaxMessageBytes;
inline constexpr int32_t kConnectionWindowBytes = 4 << 20;

// While its streams, unfinished requests and unsent responses take this much, a connection's messages are refused.
inline constexpr size_t kBusyBytes = 4 << 20;
// A connection that needs more than this is closed.
inline constexpr size_t kMaxConnectionBytes = 8 << 20;
// This much is the connection's own, bounded by --max-connections. Only the rest counts against the worker's budget,
// which a few thousand idle clients would otherwise fill.
inline constexpr size_t kOrdinaryBytes = 64 * 1024;
// nghttp2's table of streams never shrinks, so a connection that was once busy keeps more. Were that counted, the
// worker would take it for an unfinished request, and close the connection as stalled.
inline constexpr size_t kMaxIdleBytes = 128 * 1024;

// How long a frame or a request may take to arrive, or a response may wait for a window. Seconds are counted only
// while the worker runs, so that a server that was suspended does not blame its clients.
inline constexpr uint8_t kPatienceS = 10;

// See FloodGuard.
inline constexpr int64_t kMaxCredits = 5'000;
inline constexpr int64_t kCreditsPerMs = 1;
inline constexpr int64_t kCreditsPerStream = 6;
inline constexpr int64_t kCreditsPerSentData = 4;
inline constexpr int64_t kCreditsForCostlyFrame = 20;
inline constexpr size_t kExcessHeaderBytesPerCredit = 256;

}  // namespace sluice::grpc
