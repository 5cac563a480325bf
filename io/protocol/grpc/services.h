// What the methods of the gRPC port do.
#pragma once

#include "io/protocol/batch.h"
#include "io/protocol/grpc/session.h"

namespace sluice::grpc {

// Answers a stream that has been received, or adds its checks and one reply to the batch.
void serve(Stream& stream, Session& session, Batch& batch);

// For a reply that serve() added, now that the batch has its answers. It leaves `scratch` as it was.
void answer(const ReplySlot& reply, const Batch& batch, Session& session, Buffer& scratch);

// Tells a stream that watches the server's health that the server is stopping.
void end_watch(Stream& stream, Session& session);

}  // namespace sluice::grpc
