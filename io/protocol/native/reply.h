// What the server's replies to native frames have in common.
#pragma once

#include "io/protocol/batch.h"
#include "io/protocol/native/wire.h"

namespace sluice::wire {

// Appends a frame's header and room for its body, and returns where the body goes.
inline char* start_frame(Buffer& out, Type type, uint64_t id, size_t count, size_t body_bytes) {
  return put_header(out.extend(kHeaderBytes + body_bytes), type, id, count, body_bytes);
}

inline void append_error(Buffer& out, uint64_t id, const ErrorBody& error) {
  put_error(start_frame(out, Type::error, id, 0, error_bytes(error)), error);
}

// The cause must outlive the batch.
template <Error kCode>
ReplySlot error_reply(uint64_t id, std::string_view cause) {
  const auto write = [](const ReplySlot& reply, const Batch&, Buffer& out) {
    append_error(out, reply.tag, {kCode, reply.text});
  };
  return {.write = write, .text = cause, .tag = id, .close = kCode <= Error::length};
}

// Answers a whole frame with an error, and counts it.
template <Error kCode>
void refuse(Batch& batch, uint64_t id, std::string_view cause) {
  ++batch.malformed_count;
  batch.add(error_reply<kCode>(id, cause));
}

}  // namespace sluice::wire
