// gRPC over HTTP/2 without TLS: Envoy's ShouldRateLimit, and grpc.health.v1. docs/grpc.md is its manual.
#pragma once

#include <memory>

#include "io/protocol/codec.h"

namespace sluice {

std::unique_ptr<Codec> make_grpc_codec();

}  // namespace sluice
