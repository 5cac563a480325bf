#include "io/protocol/http/parser.h"

#include <array>

#include "tables/hash.h"

namespace sluice {
namespace {

constexpr HttpError kBadRequestLine{400, "the request line is not METHOD TARGET HTTP/1.1 (or 1.0) and CRLF"};
constexpr HttpError kBadHeader{400, "a header is malformed or folded, or does not end in CRLF"};
constexpr HttpError kBadLength{400, "Content-Length is malformed, or conflicts with another header"};
constexpr HttpError kBadEncoding{400, "Transfer-Encoding must be chunked, once, and without Content-Length"};
constexpr HttpError kRepeatedHost{400, "the header Host is repeated"};
constexpr HttpError kBadChunk{400, "the chunked body is malformed"};
constexpr HttpError kRequestLineTooLong{414, "the request line is longer than 65536 bytes"};
constexpr HttpError kHeadTooLong{431, "the request line and headers are longer than 65536 bytes"};
constexpr HttpError kChunkLineTooLong{431, "a chunk's first line or the trailer is longer than 65536 bytes"};
constexpr HttpError kTooManyHeaders{431, "there are more than 256 headers"};

// A request's headers are used as soon as they are parsed, so all the connections of a thread can share this array.
constinit thread_local std::array<Header, kMaxHttpHeaders> header_slots{};

bool has_blank_line(std::string_view text) {
  return text.find("\n\r\n") != std::string_view::npos || text.find("\n\n") != std::string_view::npos;
}

}  // namespace

// A head must be parsed in one call, because the views into a part that was consumed earlier would dangle. So an
// unfinished head is parsed again from its start, but only once a blank line has arrived. Otherwise a client that sent
// one byte at a time would cost quadratic time.
HttpProgress HttpParser::read_head(std::string_view input, HttpHead& head) {
  input = input.substr(0, kMaxHttpHeadBytes);
  const bool is_at_limit = input.size() == kMaxHttpHeadBytes;
  HttpProgress progress;
  if (searched_bytes_ == 0 || is_at_limit || has_blank_line(input.substr(searched_bytes_))) {
    progress = parse_head(input, head);
  }
  if (progress.done || progress.error != nullptr) {
    searched_bytes_ = 0;
  } else if (is_at_limit) {
    progress.error = head.method.empty() ? &kRequestLineTooLong : &kHeadTooLong;
    // The start of the target still tells which route was asked, and so what form the answer takes.
    if (head.method.empty()) head.target = input.substr(input.find(' ') + 1);
  } else {
    searched_bytes_ = input.size() - std::min<size_t>(input.size(), 2);
  }
  return progress;
}

HttpProgress HttpParser::parse_head(std::string_view input, HttpHead& head) {
  input_ = input;
  head_ = &head;
  message_.restart();
  const HttpStep step = message_.parse(input);
  switch (step.outcome) {
    case HttpOutcome::advanced:
      head.keep_alive = step.keep_alive;
      head.has_body = !step.is_done;
      return {.used = step.used_bytes, .done = true};
    case HttpOutcome::needs_more:
      return {};
    case HttpOutcome::refused_header:
      return {.error = header_error_};
    case HttpOutcome::bad_content_length:
      return {.error = &kBadLength};
    case HttpOutcome::bad_transfer_encoding:
      return {.error = &kBadEncoding};
    default:
      return {.error = head.method.empty() ? &kBadRequestLine : &kBadHeader};
  }
}

HttpProgress HttpParser::read_body(std::string_view input, Buffer* body) {
  input = input.substr(0, kMaxHttpHeadBytes);
  body_ = body;
  const HttpStep step = message_.parse(input);
  if (step.outcome == HttpOutcome::advanced) return {.used = step.used_bytes, .done = step.is_done};
  if (step.outcome != HttpOutcome::needs_more) return {.error = &kBadChunk};
  return {.error = input.size() == kMaxHttpHeadBytes ? &kChunkLineTooLong : nullptr};
}

void HttpParser::on_request_line(std::string_view method, std::string_view target, bool is_http_10) {
  *head_ = {};  // filling it in place is faster than copying a head whose fields were just written
  head_->method = method;
  head_->target = target;
  head_->is_http_10 = is_http_10;
}

const HttpError* HttpParser::error_in_header(std::string_view name, std::string_view value) const {
  if (head_->headers.size() == kMaxHttpHeaders) return &kTooManyHeaders;
  if (is_folded(value, input_)) return &kBadHeader;  // its view would not outlast this call
  if (head_->has_host && equal_folded(name, "host")) return &kRepeatedHost;
  return equal_folded(name, "transfer-encoding") && !equal_folded(value, "chunked") ? &kBadEncoding : nullptr;
}

bool HttpParser::on_header(std::string_view name, std::string_view value) {
  header_error_ = error_in_header(name, value);
  if (header_error_ != nullptr) return false;
  if (equal_folded(name, "host")) head_->has_host = true;
  if (equal_folded(name, "expect")) head_->expects_continue = equal_folded(value, "100-continue");
  const size_t count = head_->headers.size();
  header_slots[count] = {name, value};
  head_->headers = {header_slots.data(), count + 1};
  return true;
}

void HttpParser::on_body(std::string_view bytes) {
  if (body_ != nullptr) body_->append(bytes);
}

}  // namespace sluice
