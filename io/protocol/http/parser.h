#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "io/protocol/buffer.h"
#include "tables/route_table.h"

namespace sluice {

inline constexpr size_t kMaxHttpHeadBytes = 64 * 1024;
inline constexpr size_t kMaxHttpHeaders = 256;

struct HttpError {
  uint16_t status;
  std::string_view cause;  // static
};

// A request line and its headers. The views are into the input, and `headers` lasts until this thread reads another.
struct HttpHead {
  std::string_view method = {};
  std::string_view target = {};
  std::span<const Header> headers = {};
  bool is_http_10 = false;
  bool keep_alive = false;
  bool has_body = false;
  bool expects_continue = false;
};

struct HttpProgress {
  size_t used = 0;
  bool done = false;
  const HttpError* error = nullptr;  // static. The stream cannot be read on
};

// Beast's parser, kept out of the other files. Reads one request after another, and allocates only when constructed.
class HttpParser {
 public:
  HttpParser();
  ~HttpParser();

  // Starts a request. It uses a whole head or nothing. After an error, `head` has the request line if that was sound.
  HttpProgress read_head(std::string_view input, HttpHead& head);

  // Follows a head that has a body, until done. The body's bytes go to `body`, or nowhere if that is null.
  HttpProgress read_body(std::string_view input, Buffer* body);

  // The length that the request has announced so far, in its Content-Length or in the sizes of its chunks.
  [[nodiscard]] uint64_t body_bytes() const;

 private:
  class Message;
  std::unique_ptr<std::optional<Message>> message_;
  size_t searched_bytes_ = 0;  // of an unfinished head
};

}  // namespace sluice
