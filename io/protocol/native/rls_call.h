#pragma once

#include <string_view>

#include "io/protocol/batch.h"
#include "io/protocol/native/wire.h"

namespace sluice {

// Reads the body of a Type::rls_call, and adds its checks and exactly one reply.
void read_rls_call(const wire::Header& header, std::string_view body, Batch& batch);

}  // namespace sluice
