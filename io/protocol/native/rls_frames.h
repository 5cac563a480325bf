// The frames of docs/protocol.md that carry a call of Envoy's rate-limit service. The body of a Type::rls_call is a
// RateLimitRequest in protobuf's format. That of a Type::rls_explained is a byte of flags, and then an explanation for
// each descriptor.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "io/base/buffer.h"
#include "io/protocol/native/wire.h"
#include "io/protocol/rls/explanation.h"

namespace sluice::wire {

// Flags of the whole reply.
inline constexpr uint8_t kRlsIsOver = 1;
inline constexpr uint8_t kRlsInShadow = 2;
inline constexpr uint8_t kRlsRefusalsAreFree = 4;

// Appends one of a reply's `count` explanations. Its texts are cut as far as is needed for the reply to fit a frame.
void append_explanation(Buffer& out, const RlsExplanation& explanation, size_t count);

struct RlsExplainedBody {
  uint8_t flags = 0;
  std::vector<RlsExplanation> explanations = {};
};

// For clients: it allocates. Returns nothing if the body is malformed.
std::optional<RlsExplainedBody> read_rls_explained(std::string_view body, size_t count);

}  // namespace sluice::wire
