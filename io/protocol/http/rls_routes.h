// The two routes that envoyproxy/ratelimit has on its HTTP port. The batch's rules must have `rls`.
#pragma once

#include <string_view>

#include "io/protocol/batch.h"
#include "io/protocol/http/response.h"

namespace sluice {

// Adds the checks of a body that was sent to /json, and exactly one reply.
void add_rls_json_call(std::string_view body, HttpStyle style, Batch& batch);

// Adds the reply to a call that cannot be decided. The cause must outlive the batch.
void refuse_rls_json_call(std::string_view cause, HttpStyle style, Batch& batch);

void write_healthcheck(const ReplySlot& reply, const Batch& batch, Buffer& out);

}  // namespace sluice
