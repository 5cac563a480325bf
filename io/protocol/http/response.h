// How the decision port frames a response, and its error responses.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

#include "io/base/json_writer.h"
#include "io/protocol/batch.h"

namespace sluice {

// How one request's response is framed. It is stored in ReplySlot::tag, and so must be exactly eight bytes.
struct alignas(8) HttpStyle {
  bool is_head = false;       // the body is left out
  bool is_http_10 = false;    // the response must say Connection: keep-alive
  bool close = false;         // hang up afterwards
  bool is_403_form = false;   // /v1/auth/403: a refusal is a 403, with its status and body in headers
  uint32_t error_status = 0;  // in a reply from http_error()
};

inline HttpStyle style_of(const ReplySlot& reply) { return std::bit_cast<HttpStyle>(reply.tag); }

inline ReplySlot http_reply(ReplySlot::Writer write, HttpStyle style, uint32_t first_check = 0,
                            uint32_t check_count = 0) {
  return {write, {}, std::bit_cast<uint64_t>(style), first_check, check_count, style.close};
}

// `cause` may hold any bytes. It must outlive the batch: a literal, or a copy from Batch::keep().
ReplySlot http_error(HttpStyle style, uint16_t status, std::string_view cause);

// A 503 for a client whose request has not been read.
void write_http_refusal(std::string_view cause, Buffer& out);

// The usual error.code for a status.
std::string_view error_code_of(uint32_t status);

// Writes one response: the constructor starts it, the caller may append headers, and one finish_ method ends it.
class HttpResponse {
 public:
  HttpResponse(Buffer& out, HttpStyle style, uint32_t status) : out_(out), style_(style) {
    if (status != 200 || style.close || style.is_http_10) [[unlikely]] {
      start(status);
    } else {
      append(out, "HTTP/1.1 200 OK\r\n");
    }
  }

  void finish_without_body(std::string_view date_line) { append(out_, date_line, "Content-Length: 0\r\n\r\n"); }

  // `append_body` appends the body to the buffer. The 403 form sends it as a header, so there it must be one line.
  void finish_with_body(std::string_view date_line, std::string_view content_type, auto append_body) {
    if (style_.is_403_form) {
      append(out_, date_line, "X-Sluice-Type: ", content_type, "\r\nX-Sluice-Body: ");
    } else {
      append(out_, date_line, "Content-Type: ", content_type, "\r\nContent-Length: ", kLengthRoom, "\r\n\r\n");
    }
    const size_t start = out_.size();
    append_body();
    style_.is_403_form ? append(out_, "\r\nContent-Length: 0\r\n\r\n") : fill_in_length(start);
  }

  // `write_json` is called with a JsonWriter.
  void finish_with_json(std::string_view date_line, auto write_json) {
    finish_with_body(date_line, "application/json", [&] {
      JsonWriter json(out_, JsonEscapes::bytewise);
      write_json(json);
      if (!style_.is_403_form) append(out_, "\n");
    });
  }

  void finish_with_error(std::string_view date_line, std::string_view code, std::string_view cause);

 private:
  // Most bodies have a length of three digits.
  static constexpr std::string_view kLengthRoom = "000";

  void start(uint32_t status);
  void fill_in_length(size_t body_start);

  Buffer& out_;
  HttpStyle style_;
};

}  // namespace sluice
