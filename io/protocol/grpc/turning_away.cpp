#include "io/protocol/grpc/turning_away.h"

#include <boost/endian/buffers.hpp>

namespace sluice::grpc {

// Written here, since a server at its limit should not make a session for each client that it refuses.
std::string parting_frames(nghttp2_error_code error, std::string_view cause) {
  using boost::endian::big_uint24_buf_t;
  using boost::endian::big_uint32_buf_t;
  struct Head {
    big_uint24_buf_t payload_bytes;
    uint8_t type;
    uint8_t flags;
    big_uint32_buf_t stream_id;
  };
  struct {
    Head settings;
    Head goaway;
    big_uint32_buf_t last_stream_id;
    big_uint32_buf_t error;
  } frames{};
  frames.settings.type = NGHTTP2_SETTINGS;
  frames.goaway.type = NGHTTP2_GOAWAY;
  frames.goaway.payload_bytes = sizeof frames.last_stream_id + sizeof frames.error + cause.size();
  frames.error = error;
  return std::string(reinterpret_cast<const char*>(&frames), sizeof frames).append(cause);
}

std::string refusal_frame(std::string_view cause) {
  constexpr size_t kEmptySettingsBytes = 9;
  return parting_frames(NGHTTP2_REFUSED_STREAM, cause).substr(kEmptySettingsBytes);
}

}  // namespace sluice::grpc
