#pragma once

#include "io/protocol/batch.h"

namespace sluice {

// The 503 of a node that cannot reach a leader.
void write_http_no_leader(const ReplySlot& reply, const Batch& batch, Buffer& out);

}  // namespace sluice
