// One HTTP connection: where its requests begin and end.
#include "io/protocol/codec.h"
#include "io/protocol/http_routes.h"

namespace sluice {
namespace {

constexpr uint64_t kMaxDroppedBodyBytes = 64 * 1024 * 1024;
constexpr HttpError kDroppedBodyTooLong{413, "the body is longer than 67108864 bytes"};
constexpr HttpError kJsonBodyTooLong{413, "the body is longer than 131072 bytes"};

// An ordinary request's memory is kept for the next one. A large request's is not.
void recycle(Buffer& buffer) {
  constexpr size_t kOrdinaryBytes = 4096;
  if (buffer.capacity() > kOrdinaryBytes) buffer = {};
  buffer.clear();
}

class HttpCodec final : public Codec {
 public:
  explicit HttpCodec(const std::vector<std::string>& allowed_hosts) : allowed_hosts_(allowed_hosts) {}

  size_t read(std::string_view input, Batch& batch) override {
    size_t used = 0;
    while (used < input.size() && !batch.full() && !is_closing_) {
      const std::string_view rest = input.substr(used);
      const size_t step = waiting_head_.empty() ? read_head(rest, batch) : read_body(rest, batch);
      if (step == 0) break;
      used += step;
    }
    return is_closing_ ? input.size() : used;
  }

  [[nodiscard]] std::string refusal(std::string_view cause) const override {
    Buffer out;
    write_http_refusal(cause, out);
    return std::string(out.view());
  }

  [[nodiscard]] bool is_within_request() const override { return !waiting_head_.empty(); }

  [[nodiscard]] size_t held_bytes() const override {
    return waiting_head_.empty() ? 0 : waiting_head_.capacity() + body_.capacity();
  }

 private:
  size_t read_head(std::string_view input, Batch& batch) {
    if (input.front() == '\r' || input.front() == '\n') return 1;  // some clients end a body with a spare line
    HttpHead head;
    const HttpProgress progress = parser_.read_head(input, head);
    if (!progress.done && progress.error == nullptr) return 0;
    const HttpRequest request(head);
    if (progress.error != nullptr) {
      give_up(*progress.error, request.style, batch);
    } else if (head.has_body) {
      await_body(request, input.substr(0, progress.used), batch);
    } else {
      answer(request, batch);
    }
    return progress.used;
  }

  // Nothing is charged until the whole request has come. The input will have moved on by then, so its head is copied.
  void await_body(const HttpRequest& request, std::string_view head_bytes, Batch& batch) {
    waiting_style_ = request.style;
    wants_body_ = request.endpoint == HttpRequest::Endpoint::admit;
    if (const HttpError* error = body_limit_error()) return give_up(*error, waiting_style_, batch);
    waiting_head_.append(head_bytes);
    if (request.head.expects_continue && !request.head.is_http_10)
      batch.add(Reply{.text = "HTTP/1.1 100 Continue\r\n\r\n"});
  }

  size_t read_body(std::string_view input, Batch& batch) {
    const HttpProgress progress = parser_.read_body(input, wants_body_ ? &body_ : nullptr);
    if (const HttpError* error = progress.error != nullptr ? progress.error : body_limit_error()) {
      give_up(*error, waiting_style_, batch);
    } else if (progress.done) {
      HttpHead head;
      parser_.read_head(waiting_head_.view(), head);
      answer(HttpRequest(head), batch);
      recycle(waiting_head_);
      recycle(body_);
    }
    return progress.used;
  }

  [[nodiscard]] const HttpError* body_limit_error() const {
    if (wants_body_) return parser_.body_bytes() > kMaxRequestBytes ? &kJsonBodyTooLong : nullptr;
    return parser_.body_bytes() > kMaxDroppedBodyBytes ? &kDroppedBodyTooLong : nullptr;
  }

  void answer(const HttpRequest& request, Batch& batch) {
    add_http_request(request, body_.view(), allowed_hosts_, batch);
    is_closing_ = request.style.close;
  }

  void give_up(const HttpError& error, HttpStyle style, Batch& batch) {
    is_closing_ = style.close = true;
    ++batch.malformed_count;
    batch.add(http_error(style, error.status, error.cause));
  }

  const std::vector<std::string>& allowed_hosts_;
  HttpParser parser_;
  bool is_closing_ = false;

  // The request whose body is being read.
  Buffer waiting_head_;
  Buffer body_;
  HttpStyle waiting_style_;
  bool wants_body_ = false;
};

}  // namespace

std::unique_ptr<Codec> make_http_codec(const std::vector<std::string>& allowed_hosts) {
  return std::make_unique<HttpCodec>(allowed_hosts);
}

}  // namespace sluice
