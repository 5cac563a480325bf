#include "io/protocol/http/message_parser.h"

#include <boost/beast/http/basic_parser.hpp>
#include <optional>

namespace sluice {
namespace {

namespace http = boost::beast::http;
using boost::beast::error_code;
using Text = boost::beast::string_view;

std::string_view view(Text text) { return {text.data(), text.size()}; }

// Passes Beast's events for one message on to a listener.
template <bool kIsRequest>
class BeastParser final : public http::basic_parser<kIsRequest> {
 public:
  BeastParser(HttpListener& listener, const HttpLimits& limits) : listener_(listener) {
    this->header_limit(limits.head_bytes);
    this->body_limit(limits.body_bytes);
  }

  // The parser is left in Beast's default mode, in which it stops after the head and after each chunk's size. In its
  // eager mode, Beast 1.74 overlooks the limit on the body.
  HttpStep parse(std::string_view input) {
    // What remains of a chunked body is never shorter than this. Waiting for that much avoids an assertion in Beast
    // 1.74, which fails if it is shown a shorter part of the last chunk twice. Inside a chunk there is no waiting,
    // because a stream may stay quiet after it.
    constexpr std::string_view kLastChunk = "0\r\n\r\n";
    HttpStep step;
    const bool is_between_chunks = this->is_header_done() && this->chunked() && !is_inside_chunk_;
    if (input.size() >= (is_between_chunks ? kLastChunk.size() : 1)) {
      step.used_bytes = this->put(boost::asio::const_buffer(input.data(), input.size()), error);
      step.outcome = error ? outcome_of_error() : HttpOutcome::advanced;
    }
    step.is_head_done = this->is_header_done();
    step.is_done = this->is_done();
    // An HTTP/1.0 hop knows no chunks, so it may have seen another end of this message (RFC 9112, section 6.1).
    step.keep_alive = step.is_head_done && this->keep_alive() && !(is_http_10_ && this->chunked());
    return step;
  }

  uint64_t declared_body_bytes = 0;
  error_code error;

 private:
  [[nodiscard]] HttpOutcome outcome_of_error() const {
    if (is_refused_) return HttpOutcome::refused_header;
    if (error == http::error::need_more) return HttpOutcome::needs_more;
    if (error == http::error::header_limit) return HttpOutcome::head_too_long;
    if (error == http::error::body_limit) return HttpOutcome::body_too_long;
    if (error == http::error::bad_content_length) return HttpOutcome::bad_content_length;
    return error == http::error::bad_transfer_encoding ? HttpOutcome::bad_transfer_encoding : HttpOutcome::malformed;
  }

  void on_request_impl(http::verb, Text method, Text target, int version, error_code&) override {
    is_http_10_ = version == 10;
    listener_.on_request_line(view(method), view(target), is_http_10_);
  }
  void on_response_impl(int status, Text, int, error_code&) override { listener_.on_status(status); }

  void on_field_impl(http::field, Text name, Text value, error_code& code) override {
    const bool is_trailer = this->is_header_done();
    if (is_trailer || listener_.on_header(view(name), view(value))) return;
    is_refused_ = true;
    code = http::error::bad_value;
  }
  void on_header_impl(error_code&) override { declared_body_bytes = this->content_length().value_or(0); }

  size_t on_body_impl(Text bytes, error_code&) override {
    listener_.on_body(view(bytes));
    return bytes.size();
  }

  // The sum cannot overflow, because Beast has checked it against the limit on the body.
  void on_chunk_header_impl(uint64_t size, Text, error_code&) override {
    declared_body_bytes += size;
    is_inside_chunk_ = size > 0;
  }
  size_t on_chunk_body_impl(uint64_t remaining_bytes, Text bytes, error_code& code) override {
    is_inside_chunk_ = bytes.size() < remaining_bytes;
    return on_body_impl(bytes, code);
  }

  void on_body_init_impl(const boost::optional<uint64_t>&, error_code&) override {}
  void on_finish_impl(error_code&) override {}

  HttpListener& listener_;
  bool is_http_10_ = false;
  bool is_refused_ = false;
  bool is_inside_chunk_ = false;
};

}  // namespace

template <HttpKind kKind>
struct HttpMessageParser<kKind>::State {
  State(HttpListener& given_listener, HttpLimits given_limits) : listener(given_listener), limits(given_limits) {}

  HttpListener& listener;
  HttpLimits limits;
  std::optional<BeastParser<kKind == HttpKind::request>> message;  // Beast's parser can be reset only by rebuilding it
};

template <HttpKind kKind>
HttpMessageParser<kKind>::HttpMessageParser(HttpListener& listener, HttpLimits limits)
    : state_(std::make_unique<State>(listener, limits)) {
  restart();
}

template <HttpKind kKind>
HttpMessageParser<kKind>::~HttpMessageParser() = default;

template <HttpKind kKind>
void HttpMessageParser<kKind>::restart() {
  state_->message.emplace(state_->listener, state_->limits);
}

template <HttpKind kKind>
HttpStep HttpMessageParser<kKind>::parse(std::string_view input) {
  return state_->message->parse(input);
}

template <HttpKind kKind>
uint64_t HttpMessageParser<kKind>::declared_body_bytes() const {
  return state_->message->declared_body_bytes;
}

template <HttpKind kKind>
bool HttpMessageParser<kKind>::is_chunked() const {
  return state_->message->chunked();
}

template <HttpKind kKind>
std::string HttpMessageParser<kKind>::error_text() const {
  return state_->message->error.message();
}

template class HttpMessageParser<HttpKind::request>;
template class HttpMessageParser<HttpKind::response>;

}  // namespace sluice
