#pragma once

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>
#include <cstdint>
#include <string_view>

namespace sluice::grpc {

inline constexpr size_t kFrameHeadBytes = 9;

// The start of an HTTP/2 frame: 3 bytes of length, a type, flags, and 4 bytes that name a stream.
struct FrameHead {
  explicit FrameHead(const char* bytes)
      : payload_bytes(boost::endian::load_big_u24(reinterpret_cast<const unsigned char*>(bytes))),
        type(bytes[3]),
        flags(bytes[4]) {}

  [[nodiscard]] bool expects_continuation() const {
    return (type == NGHTTP2_HEADERS || type == NGHTTP2_CONTINUATION) && (flags & NGHTTP2_FLAG_END_HEADERS) == 0;
  }

  uint32_t payload_bytes;
  uint8_t type;
  uint8_t flags;
};

// Cuts input where frames end. nghttp2 cannot be paused between frames, so it is given one at a time, and the codec can
// stop after any call that fills the batch.
class FrameSplitter {
 public:
  struct Piece {
    std::string_view bytes = {};  // of one frame; valid until the next cut
    bool has_head = false;        // it starts with the whole of a FrameHead
  };

  // Removes at least one byte from the input. The piece is empty while a head is incomplete.
  Piece cut(std::string_view& input) {
    if (left_bytes_ > 0) return {take_rest(input), false};
    if (head_bytes_ == 0 && input.size() >= kFrameHeadBytes) {
      left_bytes_ = kFrameHeadBytes + begin_frame(input.data());
      return {take_rest(input), true};
    }
    const size_t count = input.copy(head_.data() + head_bytes_, kFrameHeadBytes - head_bytes_);
    input.remove_prefix(count);
    head_bytes_ += count;
    if (head_bytes_ < kFrameHeadBytes) return {};
    head_bytes_ = 0;
    left_bytes_ = begin_frame(head_.data());
    return {{head_.data(), head_.size()}, true};
  }

  // A block of headers counts as one frame, since nothing else can come until it has ended.
  [[nodiscard]] bool is_within_frame() const { return left_bytes_ > 0 || head_bytes_ > 0 || expects_continuation_; }

 private:
  size_t begin_frame(const char* bytes) {
    const FrameHead head(bytes);
    expects_continuation_ = head.expects_continuation();
    return head.payload_bytes;
  }

  std::string_view take_rest(std::string_view& input) {
    const std::string_view taken = input.substr(0, left_bytes_);
    input.remove_prefix(taken.size());
    left_bytes_ -= taken.size();
    return taken;
  }

  size_t left_bytes_ = 0;
  size_t head_bytes_ = 0;
  std::array<char, kFrameHeadBytes> head_{};
  bool expects_continuation_ = false;
};

}  // namespace sluice::grpc
