#include "io/protocol/http/response.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "io/protocol/http/date.h"
#include "io/protocol/http/json.h"

namespace sluice {
namespace {

struct Status {
  uint16_t number;
  std::string_view reason;
  std::string_view code;  // for error.code
};

constexpr Status kStatuses[] = {
    {200, "OK", ""},
    {429, "Too Many Requests", ""},
    {400, "Bad Request", "BadRequest"},
    {403, "Forbidden", "Forbidden"},
    {404, "Not Found", "NotFound"},
    {405, "Method Not Allowed", "MethodNotAllowed"},
    {413, "Content Too Large", "ContentTooLarge"},
    {414, "URI Too Long", "UriTooLong"},
    {431, "Request Header Fields Too Large", "HeadersTooLarge"},
    {503, "Service Unavailable", "ServiceUnavailable"},
};

const Status& status_numbered(uint32_t number) {
  const Status* const found = std::find_if(std::begin(kStatuses), std::end(kStatuses),
                                           [&](const Status& status) { return status.number == number; });
  assert(found != std::end(kStatuses));
  return *found;
}

void write_error(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  const uint32_t status = style_of(reply).error_status;
  HttpResponse response(out, style_of(reply), status);
  if (status == 405) append(out, "Allow: POST\r\n");
  response.finish_with_error(http_date_line(batch.wall_ms), error_code_of(status), reply.text);
}

}  // namespace

ReplySlot http_error(HttpStyle style, uint16_t status, std::string_view cause) {
  style.error_status = status;
  ReplySlot reply = http_reply(write_error, style);
  reply.text = cause;
  return reply;
}

// No batch is at hand to tell the time, and a 5xx needs no Date (RFC 9110, section 6.6.1).
void write_http_refusal(std::string_view cause, Buffer& out) {
  HttpResponse(out, {.close = true}, 503).finish_with_error("", error_code_of(503), cause);
}

std::string_view error_code_of(uint32_t status) { return status_numbered(status).code; }

void HttpResponse::start(uint32_t status) {
  if (status != 200 && style_.is_403_form) {
    append(out_, "HTTP/1.1 403 Forbidden\r\nX-Sluice-Status: ", status, "\r\n");
  } else {
    append(out_, "HTTP/1.1 ", status, " ", status_numbered(status).reason, "\r\n");
  }
  if (style_.close) {
    append(out_, "Connection: close\r\n");
  } else if (style_.is_http_10) {
    append(out_, "Connection: keep-alive\r\n");
  }
}

void HttpResponse::finish_with_error(std::string_view date_line, std::string_view code, std::string_view cause) {
  finish_with_json(date_line, [&](JsonWriter& json) {
    json.begin_object();
    write_error_member(json, code, cause);
    json.end_object();
  });
}

// The body was written before its length was known. It moves if the length does not exactly fit the room that was left.
// A response to HEAD then drops the body.
void HttpResponse::fill_in_length(size_t body_start) {
  constexpr size_t kBlankLineBytes = 4;
  const size_t body_bytes = out_.size() - body_start;
  std::array<char, detail::kMaxDigits> digits;
  const size_t digit_count = detail::put(digits.data(), body_bytes) - digits.data();
  char* const length = out_.extend(detail::kMaxDigits) - body_bytes - kBlankLineBytes - kLengthRoom.size();
  if (digit_count == kLengthRoom.size()) [[likely]] {
    std::memcpy(length, digits.data(), kLengthRoom.size());
  } else {
    std::memmove(length + digit_count, length + kLengthRoom.size(), kBlankLineBytes + body_bytes);
    std::memcpy(length, digits.data(), digit_count);
  }
  out_.end_at(length + digit_count + kBlankLineBytes + (style_.is_head ? 0 : body_bytes));
}

}  // namespace sluice
