// The frames that nodes send each other. docs/cluster.md lists them.
//
//   0             4      5
//   | body_bytes  | type | body …          Integers are little-endian, and a text has a 16-bit length.
#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "io/base/buffer.h"
#include "io/protocol/native/fields.h"

namespace sluice::cluster {

// Raise this for any change that an older node would misread, which includes the meaning of an entry.
inline constexpr uint32_t kProtocolVersion = 1;

inline constexpr size_t kFrameHeadBytes = 5;
inline constexpr size_t kMaxHelloBytes = 4096;      // all that is read from a caller before its token
inline constexpr size_t kMaxBodyBytes = 256 << 20;  // a round of changes, or the rules

// Add new ones only at the end.
enum class FrameType : uint8_t {
  hello,
  refusal,
  status,
  checks,
  answers,
  join,
  start_over,
  ask_for_offer,
  offer_start,
  offer_entries,
  changes,
  rules,
  table_slice,
  table_end,
  admin_request,
  admin_response,
  admin_response_with_link,  // only a leader that runs --azure-shapes sends it
};

// It points into a link's input, and lasts until the call that is given it returns.
struct Frame {
  FrameType type;
  std::string_view body;

  // With its head.
  [[nodiscard]] std::string_view bytes() const {
    return {body.data() - kFrameHeadBytes, body.size() + kFrameHeadBytes};
  }
};

// The frame at the start of bytes that hold a whole one.
inline Frame first_frame_of(std::string_view bytes) {
  wire::Reader head(bytes);
  const auto body_bytes = head.get<uint32_t>();
  return {head.get<FrameType>(), head.bytes(body_bytes)};
}

// Appends one frame to a buffer. The frame is whole once this is destroyed.
class FrameWriter {
 public:
  FrameWriter(Buffer& out, FrameType type) : out_(out), start_(out.size()) {
    wire::put(wire::put(out.extend(kFrameHeadBytes), uint32_t{0}), type);
  }
  FrameWriter(const FrameWriter&) = delete;
  FrameWriter& operator=(const FrameWriter&) = delete;
  ~FrameWriter() {
    const size_t size = out_.size() - start_;
    wire::put(out_.extend(0) - size, static_cast<uint32_t>(size - kFrameHeadBytes));
  }

  template <class Value>
  FrameWriter& put(const Value& value) {
    static_assert(std::has_unique_object_representations_v<Value>, "padding would go on the wire");
    wire::put(out_.extend(sizeof value), value);
    return *this;
  }
  FrameWriter& put_bytes(std::string_view bytes) {
    out_.append(bytes);
    return *this;
  }
  FrameWriter& put_text(std::string_view text) {
    text = text.substr(0, UINT16_MAX);
    return put(static_cast<uint16_t>(text.size())).put_bytes(text);
  }
  FrameWriter& put_long_text(std::string_view text) { return put(uint64_t{text.size()}).put_bytes(text); }

 private:
  Buffer& out_;
  size_t start_;
};

inline std::string_view get_long_text(wire::Reader& reader) { return reader.bytes(reader.get<uint64_t>()); }

}  // namespace sluice::cluster
