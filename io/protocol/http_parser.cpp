#include "io/protocol/http_parser.h"

#include <array>
#include <boost/beast/http/basic_parser.hpp>

#include "tables/hash.h"

namespace sluice {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;
using Text = boost::beast::string_view;

constexpr HttpError kBadRequestLine{400, "the request line is not METHOD TARGET HTTP/1.1 (or 1.0) and CRLF"};
constexpr HttpError kBadHeader{400, "a header is malformed or folded, or does not end in CRLF"};
constexpr HttpError kBadLength{400, "Content-Length is malformed, or conflicts with another header"};
constexpr HttpError kBadEncoding{400, "Transfer-Encoding must be chunked, once, and without Content-Length"};
constexpr HttpError kBadChunk{400, "the chunked body is malformed"};
constexpr HttpError kRequestLineTooLong{414, "the request line is longer than 65536 bytes"};
constexpr HttpError kHeadTooLong{431, "the request line and headers are longer than 65536 bytes"};
constexpr HttpError kChunkLineTooLong{431, "a chunk's first line or the trailer is longer than 65536 bytes"};
constexpr HttpError kTooManyHeaders{431, "there are more than 256 headers"};

// A head is read and used in one go, so the connections of a thread can share this.
constinit thread_local std::array<Header, kMaxHttpHeaders> header_slots{};

std::string_view view(Text text) { return {text.data(), text.size()}; }

bool has_blank_line(std::string_view text) {
  return text.find("\n\r\n") != std::string_view::npos || text.find("\n\n") != std::string_view::npos;
}

}  // namespace

class HttpParser::Message final : public http::basic_parser<true> {
 public:
  Message() {
    header_limit(~uint32_t{0});  // ours are applied outside, where they can be named
    body_limit(~uint64_t{0});
  }

  HttpProgress read_head(std::string_view input, HttpHead& head) {
    input_ = input;
    head_ = &head;
    error_code code;
    const size_t used = put(boost::asio::const_buffer(input.data(), input.size()), code);
    head_ = nullptr;
    if (code == http::error::need_more) return {};
    if (code) return {.error = error_ != nullptr ? error_ : explain(code, head)};
    head.keep_alive = keep_alive();
    head.has_body = !is_done();
    body_bytes_ = content_length().value_or(0);
    return {.used = used, .done = true};
  }

  HttpProgress read_body(std::string_view input, Buffer* body) {
    // No chunked body has less than this left, and Beast 1.74 asserts if it is shown less of the last chunk twice.
    const size_t least_bytes = chunked() ? std::string_view("0\r\n\r\n").size() : 1;
    if (input.size() < least_bytes) return {};
    input = input.substr(0, kMaxHttpHeadBytes);
    body_ = body;
    error_code code;
    const size_t used = put(boost::asio::const_buffer(input.data(), input.size()), code);
    if (code == http::error::need_more)
      return {.error = input.size() == kMaxHttpHeadBytes ? &kChunkLineTooLong : nullptr};
    if (code) return {.error = &kBadChunk};
    return {.used = used, .done = is_done()};
  }

  [[nodiscard]] uint64_t body_bytes() const { return body_bytes_; }

 private:
  static const HttpError* explain(const error_code& code, const HttpHead& head) {
    if (head.method.empty()) return &kBadRequestLine;
    if (code == http::error::bad_content_length) return &kBadLength;
    return code == http::error::bad_transfer_encoding ? &kBadEncoding : &kBadHeader;
  }

  void fail(const HttpError& error, error_code& code) {
    error_ = &error;
    code = http::error::bad_value;
  }

  void on_request_impl(http::verb, Text method, Text target, int version, error_code&) override {
    *head_ = {.method = view(method), .target = view(target), .is_http_10 = version == 10};
  }

  void on_field_impl(http::field field, Text name, Text value, error_code& code) override {
    if (head_ == nullptr) return;  // a trailer
    const size_t count = head_->headers.size();
    if (count == kMaxHttpHeaders) return fail(kTooManyHeaders, code);
    // Beast joins a folded value on its own stack.
    if (std::less()(value.data(), input_.data()) || std::less()(input_.data() + input_.size(), value.data())) {
      return fail(kBadHeader, code);
    }
    if (field == http::field::transfer_encoding && !equal_folded(view(value), "chunked"))
      return fail(kBadEncoding, code);
    if (field == http::field::expect) head_->expects_continue = equal_folded(view(value), "100-continue");
    header_slots[count] = {view(name), view(value)};
    head_->headers = {header_slots.data(), count + 1};
  }

  size_t on_body_impl(Text bytes, error_code&) override {
    if (body_ != nullptr) body_->append(view(bytes));
    return bytes.size();
  }

  // Beast has checked that the sum of the sizes does not overflow.
  void on_chunk_header_impl(uint64_t size, Text, error_code&) override { body_bytes_ += size; }
  size_t on_chunk_body_impl(uint64_t, Text bytes, error_code& code) override { return on_body_impl(bytes, code); }

  void on_response_impl(int, Text, int, error_code&) override {}
  void on_header_impl(error_code&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, error_code&) override {}
  void on_finish_impl(error_code&) override {}

  std::string_view input_;
  HttpHead* head_ = nullptr;
  Buffer* body_ = nullptr;
  uint64_t body_bytes_ = 0;
  const HttpError* error_ = nullptr;
};

HttpParser::HttpParser() : message_(std::make_unique<std::optional<Message>>()) {}
HttpParser::~HttpParser() = default;

// Beast would consume part of an unfinished head, and the views into that part would dangle. So such a head is parsed
// afresh, but only once its end is in sight, which keeps a client that trickles bytes cheap.
HttpProgress HttpParser::read_head(std::string_view input, HttpHead& head) {
  input = input.substr(0, kMaxHttpHeadBytes);
  const bool is_at_limit = input.size() == kMaxHttpHeadBytes;
  HttpProgress progress;
  if (searched_bytes_ == 0 || is_at_limit || has_blank_line(input.substr(searched_bytes_))) {
    progress = message_->emplace().read_head(input, head);
  }
  if (progress.done || progress.error != nullptr) {
    searched_bytes_ = 0;
  } else if (is_at_limit) {
    progress.error = head.method.empty() ? &kRequestLineTooLong : &kHeadTooLong;
  } else {
    searched_bytes_ = input.size() - std::min<size_t>(input.size(), 2);
  }
  return progress;
}

HttpProgress HttpParser::read_body(std::string_view input, Buffer* body) { return (*message_)->read_body(input, body); }

uint64_t HttpParser::body_bytes() const { return (*message_)->body_bytes(); }

}  // namespace sluice
