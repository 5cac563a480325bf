// HTTP/2 frames as a gRPC client writes and reads them, with no session to stop a test from breaking the rules.
#pragma once

#include <nghttp2/nghttp2.h>

#include <cassert>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sluice::h2 {

using Headers = std::vector<std::pair<std::string, std::string>>;

inline const std::string kRateLimitPath = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";
inline const std::string kCheckPath = "/grpc.health.v1.Health/Check";
inline const std::string kWatchPath = "/grpc.health.v1.Health/Watch";

inline std::string big_endian(uint64_t number, size_t byte_count = 4) {
  std::string bytes;
  while (byte_count-- > 0) bytes += static_cast<char>(number >> 8 * byte_count);
  return bytes;
}

inline uint32_t number_in(std::string_view big_endian_bytes) {
  uint32_t number = 0;
  for (const unsigned char byte : big_endian_bytes) number = number << 8 | byte;
  return number;
}

inline std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 128; number >>= 7) bytes += static_cast<char>(number | 128);
  return bytes + static_cast<char>(number);
}

inline std::string frame(uint8_t type, uint8_t flags, uint32_t stream_id, std::string_view payload = {}) {
  return (big_endian(payload.size(), 3) + big_endian(type, 1) + big_endian(flags, 1) + big_endian(stream_id))
      .append(payload);
}

inline std::string setting(nghttp2_settings_id id, uint32_t value) {
  return frame(NGHTTP2_SETTINGS, 0, 0, big_endian(id, 2) + big_endian(value));
}
inline std::string window_update(uint32_t stream_id, uint32_t bytes) {
  return frame(NGHTTP2_WINDOW_UPDATE, 0, stream_id, big_endian(bytes));
}
inline std::string cancel(uint32_t id) { return frame(NGHTTP2_RST_STREAM, 0, id, big_endian(NGHTTP2_CANCEL)); }
inline std::string ping() { return frame(NGHTTP2_PING, 0, 0, "12345678"); }

// It opens the connection's window wide.
inline std::string preface() {
  return NGHTTP2_CLIENT_MAGIC + frame(NGHTTP2_SETTINGS, 0, 0) + window_update(0, 1 << 30);
}

// Uncompressed. With `is_indexed` they enter the table, where the byte 0xbe stands for the last.
inline std::string header_block(const Headers& headers, bool is_indexed = false) {
  const auto text = [](const std::string& bytes) {
    return (bytes.size() < 127 ? big_endian(bytes.size(), 1) : '\x7f' + varint(bytes.size() - 127)) + bytes;
  };
  std::string block;
  for (const auto& [name, value] : headers) block += big_endian(is_indexed ? 0x40 : 0, 1) + text(name) + text(value);
  return block;
}

inline Headers call_headers(const std::string& path = kRateLimitPath, const std::string& type = "application/grpc") {
  return {{":method", "POST"}, {":scheme", "http"}, {":path", path}, {":authority", "x"}, {"content-type", type}};
}

inline constexpr size_t kMaxPayloadBytes = 16'384;

inline std::string headers(uint32_t id, const Headers& list = call_headers(), bool ends_stream = false) {
  const std::string block = header_block(list);
  std::string frames;
  for (size_t at = 0; at < block.size(); at += kMaxPayloadBytes) {
    const uint8_t flags = (at + kMaxPayloadBytes >= block.size() ? NGHTTP2_FLAG_END_HEADERS : 0) |
                          (at == 0 && ends_stream ? NGHTTP2_FLAG_END_STREAM : 0);
    frames += frame(at == 0 ? NGHTTP2_HEADERS : NGHTTP2_CONTINUATION, flags, id, block.substr(at, kMaxPayloadBytes));
  }
  return frames;
}

inline std::string data(uint32_t id, std::string_view bytes, bool ends_stream = true) {
  std::string frames;
  for (; bytes.size() > kMaxPayloadBytes; bytes.remove_prefix(kMaxPayloadBytes)) {
    frames += frame(NGHTTP2_DATA, 0, id, bytes.substr(0, kMaxPayloadBytes));
  }
  return frames + frame(NGHTTP2_DATA, ends_stream ? NGHTTP2_FLAG_END_STREAM : 0, id, bytes);
}

inline std::string prefixed(const std::string& message, uint8_t compressed_flag = 0) {
  return big_endian(compressed_flag, 1) + big_endian(message.size()) + message;
}

inline std::string field(uint32_t number, const std::string& bytes) {
  return varint(number << 3 | 2) + varint(bytes.size()) + bytes;
}

// A RateLimitRequest for the domain "shop", with the same descriptor `count` times.
inline std::string shop_request(const std::string& key, const std::string& value, size_t count = 1) {
  std::string message = field(1, "shop");
  while (count-- > 0) message += field(2, field(1, field(1, key) + field(2, value)));
  return message;
}

inline std::string call(uint32_t id, const std::string& message, const std::string& path = kRateLimitPath) {
  return headers(id, call_headers(path)) + data(id, prefixed(message));
}

// What the server has said. It asserts that the frames are well formed.
class Transcript {
 public:
  struct Stream {
    std::map<std::string, std::string> headers;  // and trailers
    size_t header_block_count = 0;
    std::string body;
    bool has_ended = false;
    std::optional<uint32_t> reset;

    bool operator==(const Stream&) const = default;
  };
  struct Goaway {
    uint32_t last_stream_id;
    uint32_t error;
    std::string cause;
  };

  Transcript() {
    nghttp2_hd_inflater* made = nullptr;
    nghttp2_hd_inflate_new(&made);
    inflater_.reset(made);
  }

  void add(std::string_view bytes) {
    unread_ += bytes;
    std::string_view rest = unread_;
    while (rest.size() >= 9 && rest.size() >= 9 + number_in(rest.substr(0, 3))) {
      const std::string_view payload = rest.substr(9, number_in(rest.substr(0, 3)));
      add_frame(rest[3], rest[4], number_in(rest.substr(5, 4)), payload);
      rest.remove_prefix(9 + payload.size());
    }
    unread_ = std::string(rest);
  }

  [[nodiscard]] bool is_within_frame() const { return !unread_.empty(); }

  std::map<uint32_t, Stream> streams;
  std::map<uint32_t, uint32_t> settings;
  std::optional<Goaway> goaway;
  size_t ping_count = 0;
  uint8_t last_type = 0;

 private:
  void add_frame(uint8_t type, uint8_t flags, uint32_t id, std::string_view payload) {
    assert(payload.size() <= kMaxPayloadBytes && (has_begun_ || type == NGHTTP2_SETTINGS));
    has_begun_ = true;
    last_type = type;
    if (type == NGHTTP2_DATA || type == NGHTTP2_HEADERS) {
      Stream& stream = streams[id];
      assert(!stream.has_ended && !stream.reset);
      stream.has_ended = (flags & NGHTTP2_FLAG_END_STREAM) != 0;
      type == NGHTTP2_DATA ? void(stream.body += payload) : add_headers(payload, stream);
    }
    if (type == NGHTTP2_RST_STREAM) streams[id].reset = number_in(payload);
    if (type == NGHTTP2_PING) ++ping_count;
    if (type == NGHTTP2_GOAWAY) {
      goaway = {number_in(payload.substr(0, 4)), number_in(payload.substr(4, 4)), std::string(payload.substr(8))};
    }
    for (; type == NGHTTP2_SETTINGS && !payload.empty(); payload.remove_prefix(6)) {
      settings[number_in(payload.substr(0, 2))] = number_in(payload.substr(2, 4));
    }
  }

  void add_headers(std::string_view block, Stream& stream) {
    ++stream.header_block_count;
    for (int flags = 0; (flags & NGHTTP2_HD_INFLATE_FINAL) == 0;) {
      nghttp2_nv header;
      const ssize_t used = nghttp2_hd_inflate_hd2(inflater_.get(), &header, &flags,
                                                  reinterpret_cast<const uint8_t*>(block.data()), block.size(), 1);
      assert(used >= 0);
      block.remove_prefix(used);
      if ((flags & NGHTTP2_HD_INFLATE_EMIT) == 0) continue;
      stream.headers[{header.name, header.name + header.namelen}] = {header.value, header.value + header.valuelen};
    }
    nghttp2_hd_inflate_end_headers(inflater_.get());
  }

  std::unique_ptr<nghttp2_hd_inflater, void (*)(nghttp2_hd_inflater*)> inflater_{nullptr, nghttp2_hd_inflate_del};
  std::string unread_;
  bool has_begun_ = false;
};

}  // namespace sluice::h2
