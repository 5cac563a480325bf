// The messages of envoy.service.ratelimit.v3 in protobuf's wire format.
#pragma once

#include <string_view>

#include "io/base/buffer.h"
#include "io/protocol/rls/call.h"

namespace sluice {

// The request points into the message afterwards. It allocates only to report a malformed one.
[[nodiscard]] RlsFault read_rls_request(std::string_view message, RlsRequest& request);

// Appends the message, with no prefix.
void write_rls_response(const RlsResponse& response, Buffer& out);

}  // namespace sluice
