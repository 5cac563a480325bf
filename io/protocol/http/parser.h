#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "io/base/buffer.h"
#include "io/protocol/http/message_parser.h"
#include "tables/routes/route_table.h"

namespace sluice {

inline constexpr size_t kMaxHttpHeadBytes = 64 * 1024;
inline constexpr size_t kMaxHttpHeaders = 256;

struct HttpError {
  uint16_t status;
  std::string_view cause;  // points to a string literal
};

// A request line and its headers. The views point into the input. `headers` is valid only until this thread reads
// another head, on any connection.
struct HttpHead {
  std::string_view method = {};
  std::string_view target = {};
  std::span<const Header> headers = {};
  bool is_http_10 = false;
  bool keep_alive = false;
  bool has_host = false;
  bool has_body = false;
  bool expects_continue = false;
};

struct HttpProgress {
  size_t used = 0;
  bool done = false;
  const HttpError* error = nullptr;  // points to a constant; after an error, the stream cannot be read further
};

// Reads one request after another, with the decision port's limits and error messages. It allocates only when
// constructed.
class HttpParser final : private HttpListener {
 public:
  // Starts a request. It consumes either a whole head or nothing. After an error, `head` still holds the request line,
  // if that much was valid.
  HttpProgress read_head(std::string_view input, HttpHead& head);

  // After a head that has a body, call this until it reports `done`. The body's bytes are appended to `body`, or
  // dropped if that is null.
  HttpProgress read_body(std::string_view input, Buffer* body);

  // The length that the request has announced so far, in its Content-Length or in the sizes of its chunks.
  [[nodiscard]] uint64_t body_bytes() const { return message_.declared_body_bytes(); }

 private:
  HttpProgress parse_head(std::string_view input, HttpHead& head);
  [[nodiscard]] const HttpError* error_in_header(std::string_view name, std::string_view value) const;

  void on_request_line(std::string_view method, std::string_view target, bool is_http_10) override;
  bool on_header(std::string_view name, std::string_view value) override;
  void on_body(std::string_view bytes) override;

  HttpMessageParser<HttpKind::request> message_{*this};
  // The arguments of the call in progress, for the listener's methods.
  std::string_view input_;
  HttpHead* head_ = nullptr;
  Buffer* body_ = nullptr;
  const HttpError* header_error_ = nullptr;
  size_t searched_bytes_ = 0;  // how much of an unfinished head is known to hold no blank line
};

}  // namespace sluice
