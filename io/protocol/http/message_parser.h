// The one HTTP/1 parser, for the decision port, the admin port and its client, and the load generator. It wraps
// Boost.Beast, whose headers are slow to compile. Each user adds its own limits and its own messages.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace sluice {

// Receives the parts of a message. The views point into the parser's input, except for the value of a header that was
// folded over several lines, which lasts only for the call. Trailers are not reported.
class HttpListener {
 public:
  virtual void on_request_line(std::string_view /*method*/, std::string_view /*target*/, bool /*is_http_10*/) {}
  virtual void on_status(unsigned /*status*/) {}
  // Returning false stops the parser with HttpOutcome::refused_header.
  virtual bool on_header(std::string_view /*name*/, std::string_view /*value*/) { return true; }
  // A piece of the body, without the framing of chunks.
  virtual void on_body(std::string_view /*bytes*/) {}

 protected:
  ~HttpListener() = default;
};

// Whether a header's value was folded, which shows in that it lies outside the parser's input.
inline bool is_folded(std::string_view value, std::string_view input) {
  return std::less()(value.data(), input.data()) || std::less()(input.data() + input.size(), value.data());
}

// After any outcome but the first two, the message cannot be read further.
enum class HttpOutcome : uint8_t {
  advanced,
  needs_more,  // offer the unused input again, with more bytes after it
  head_too_long,
  body_too_long,
  bad_content_length,
  bad_transfer_encoding,
  refused_header,
  malformed,
};

struct HttpStep {
  size_t used_bytes = 0;
  HttpOutcome outcome = HttpOutcome::needs_more;
  bool is_head_done = false;
  bool is_done = false;
  bool keep_alive = false;  // known once the head is done
};

struct HttpLimits {
  uint32_t head_bytes = UINT32_MAX;  // applies to the part of the head that one call of parse() sees
  uint64_t body_bytes = UINT64_MAX;  // does not count the framing of chunks, or trailers
};

enum class HttpKind : uint8_t { request, response };

// Reads one message after another. It allocates only when constructed.
template <HttpKind kKind>
class HttpMessageParser {
 public:
  // The listener must outlive the parser.
  explicit HttpMessageParser(HttpListener& listener, HttpLimits limits = {});
  ~HttpMessageParser();

  // Forgets the message in progress, and expects a new one.
  void restart();

  // Reads the head, one chunk's size or a piece of the body, or as much of the head as has come. Do not call it once
  // the message is done.
  HttpStep parse(std::string_view input);

  // The body's length as far as the message has declared it, in Content-Length or in the sizes of its chunks so far.
  [[nodiscard]] uint64_t declared_body_bytes() const;

  // Whether the body comes in chunks; known once the head is done.
  [[nodiscard]] bool is_chunked() const;

  // Beast's own words for why the last call of parse() failed.
  [[nodiscard]] std::string error_text() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace sluice
