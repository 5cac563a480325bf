// Private to this folder. Messages to and from the bytes of HTTP/1.1.
#pragma once

#include <string>
#include <string_view>

#include "io/azure/https/message.h"
#include "io/protocol/http/message_parser.h"

namespace sluice::https {

// Collects one message as its bytes come. It drops the headers that concern only this connection.
template <HttpKind kKind>
class MessageReader final : HttpListener {
 public:
  // With `is_head_only` it reads the response to a HEAD, which has no body whatever its headers say.
  explicit MessageReader(HttpLimits limits, bool is_head_only = false)
      : parser_(*this, limits), limits_(limits), is_head_only_(is_head_only) {}

  // Removes from `input` what it uses. Unless the message is done, the outcome is `needs_more` or a fault.
  HttpStep read(std::string& input);

  // Whether the head has declared no length, so that the body ends with the connection.
  [[nodiscard]] bool ends_at_close() const { return !has_length_ && !parser_.is_chunked(); }

  std::conditional_t<kKind == HttpKind::request, Request, Response> message;
  bool is_http_10 = false;

 private:
  void on_request_line(std::string_view method, std::string_view target, bool is_version_10) override;
  void on_status(unsigned status) override;
  bool on_header(std::string_view name, std::string_view value) override;
  void on_body(std::string_view bytes) override { message.body += bytes; }

  HttpMessageParser<kKind> parser_;
  HttpLimits limits_;
  bool is_head_only_;
  bool has_length_ = false;
  bool is_head_done_ = false;
  size_t head_bytes_ = 0;
  std::string connection_options_;  // the headers that Connection names, which end at this hop too
};

// A character that would end a header's line becomes a space. `connection` is the value of that header, or empty.
std::string format_response(const Response& response, bool is_head_only, std::string_view connection);
std::string format_request(const Request& request, std::string_view authority);

}  // namespace sluice::https
