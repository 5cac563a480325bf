// What comes before each gRPC message: a byte that says whether it is compressed, and 4 bytes of length.
#pragma once

#include <boost/endian/buffers.hpp>
#include <cstdint>

namespace sluice::grpc {

struct MessagePrefix {
  uint8_t compressed_flag;
  boost::endian::big_uint32_buf_t message_bytes;
};
static_assert(sizeof(MessagePrefix) == 5);

}  // namespace sluice::grpc
