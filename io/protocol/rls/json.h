// The messages of envoy.service.ratelimit.v3 as proto3 JSON, read and written as Go's protojson does.
#pragma once

#include <array>
#include <string_view>

#include "io/base/json_writer.h"
#include "io/protocol/rls/call.h"

namespace sluice {

// Where a request's texts are decoded, and an error's cause is put together. It belongs on the stack.
struct RlsJsonRoom {
  std::array<char, kMaxRlsMessageBytes + 4> text;
  std::array<char, 256> cause;
};

// Reads a body of at most kMaxRlsMessageBytes, and returns why it is no request, or "" if it is one. The cause and the
// request point into `room` afterwards. It does not allocate.
[[nodiscard]] std::string_view read_rls_json(std::string_view body, RlsJsonRoom& room, RlsRequest& request);

void write_rls_json(const RlsResponse& response, JsonWriter& json);

}  // namespace sluice
