// The codec of one HTTP connection. It finds where each request begins and ends; routes.cpp says what a request means.
#include "io/protocol/http/codec.h"

#include "io/net/networks.h"
#include "io/protocol/http/routes.h"
#include "io/protocol/rls/call.h"

namespace sluice {
namespace {

constexpr uint64_t kMaxDroppedBodyBytes = 64 * 1024 * 1024;
constexpr HttpError kDroppedBodyTooLong{413, "the body is longer than 67108864 bytes"};
constexpr HttpError kJsonBodyTooLong{413, "the body is longer than 131072 bytes"};
constexpr HttpError kRlsBodyTooLong{400, "the body is longer than 65536 bytes"};  // /json has one status for all errors

// What becomes of a request's body.
struct BodyRule {
  bool is_kept;
  uint64_t max_bytes;
  const HttpError& too_long;
};
constexpr BodyRule kDroppedBody{false, kMaxDroppedBodyBytes, kDroppedBodyTooLong};
constexpr BodyRule kAdmitBody{true, kMaxRequestBytes, kJsonBodyTooLong};
constexpr BodyRule kRlsBody{true, kMaxRlsMessageBytes, kRlsBodyTooLong};

const BodyRule& body_rule_for(HttpRequest::Endpoint endpoint, const Rules& rules) {
  if (endpoint == HttpRequest::Endpoint::admit) return kAdmitBody;
  return endpoint == HttpRequest::Endpoint::rls_json && rules.rls != nullptr ? kRlsBody : kDroppedBody;
}

constexpr size_t kMaxIdleBufferBytes = 4096;

// Empties a buffer. A small one keeps its memory for the next request; a large one must not stay with an idle
// connection.
void recycle(Buffer& buffer) {
  if (buffer.capacity() > kMaxIdleBufferBytes) buffer = {};
  buffer.clear();
}

// The connections of a thread take turns with this one large buffer, so that long bodies need no allocation either.
thread_local Buffer spare_body;

void borrow_spare_if_needed(Buffer& body, uint64_t needed_bytes) {
  // A buffer grows by doubling, so one that never needs more than half of the limit stays within it.
  if (needed_bytes <= kMaxIdleBufferBytes / 2 || needed_bytes <= body.capacity()) return;
  if (spare_body.capacity() <= body.capacity()) return;
  spare_body.clear();
  spare_body.append(body.view());
  std::swap(body, spare_body);
}

void recycle_body(Buffer& body) {
  if (body.capacity() > kMaxIdleBufferBytes && body.capacity() > spare_body.capacity()) std::swap(body, spare_body);
  recycle(body);
}

class HttpCodec final : public Codec {
 public:
  explicit HttpCodec(const std::vector<std::string>& allowed_hosts) : caller_{allowed_hosts} {}

  void on_open(ConnectionHandle& connection) override {
    connection_ = &connection;
    caller_.address = ip_address_of(connection.caller().any);
  }

  bool on_stop() override {
    is_stopping_ = true;
    return false;
  }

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
    if (input.front() == '\r' || input.front() == '\n') return 1;  // some clients send an extra line end after a body
    HttpHead head;
    const HttpProgress progress = parser_.read_head(input, head);
    if (!progress.done && progress.error == nullptr) return 0;
    HttpRequest request(head);
    if (progress.error != nullptr) {
      give_up(*progress.error, request.endpoint, request.style, batch);
    } else if (head.has_body) {
      await_body(request, input.substr(0, progress.used), batch);
    } else {
      answer(request, progress.used == input.size(), batch);
    }
    return progress.used;
  }

  // Nothing is charged until the whole request has arrived. By then the head will no longer be in the input, so its
  // bytes are copied now, and parsed again after the body.
  void await_body(const HttpRequest& request, std::string_view head_bytes, Batch& batch) {
    waiting_style_ = request.style;
    waiting_endpoint_ = request.endpoint;
    body_rule_ = &body_rule_for(request.endpoint, *batch.rules);
    if (const HttpError* error = body_limit_error()) return give_up(*error, waiting_endpoint_, waiting_style_, batch);
    waiting_head_.append(head_bytes);
    if (request.head.expects_continue && !request.head.is_http_10) {
      batch.add(ReplySlot{.text = "HTTP/1.1 100 Continue\r\n\r\n"});
      ++batch.extra_reply_count;
    }
  }

  size_t read_body(std::string_view input, Batch& batch) {
    if (body_rule_->is_kept) borrow_spare_if_needed(body_, parser_.body_bytes());
    const HttpProgress progress = parser_.read_body(input, body_rule_->is_kept ? &body_ : nullptr);
    if (const HttpError* error = progress.error != nullptr ? progress.error : body_limit_error()) {
      give_up(*error, waiting_endpoint_, waiting_style_, batch);
    } else if (progress.done) {
      HttpHead head;
      parser_.read_head(waiting_head_.view(), head);
      HttpRequest request(head);
      answer(request, progress.used == input.size(), batch);
      recycle(waiting_head_);
      recycle_body(body_);
    }
    return progress.used;
  }

  [[nodiscard]] const HttpError* body_limit_error() const {
    return parser_.body_bytes() > body_rule_->max_bytes ? &body_rule_->too_long : nullptr;
  }

  // While the server stops, only the last reply of a pipeline closes, since the requests behind it would be lost.
  void answer(HttpRequest& request, bool ends_input, Batch& batch) {
    if (is_stopping_ && ends_input) [[unlikely]] {
      request.style.close |= connection_ == nullptr || !connection_->has_more_input();
    }
    add_http_request(request, body_.view(), caller_, batch);
    is_closing_ = request.style.close;
  }

  void give_up(const HttpError& error, HttpRequest::Endpoint endpoint, HttpStyle style, Batch& batch) {
    is_closing_ = style.close = true;
    add_unreadable_request(error, endpoint, style, batch);
  }

  HttpCaller caller_;
  HttpParser parser_;
  const ConnectionHandle* connection_ = nullptr;
  bool is_stopping_ = false;
  bool is_closing_ = false;

  // The request whose body is being read.
  Buffer waiting_head_;
  Buffer body_;
  HttpStyle waiting_style_;
  HttpRequest::Endpoint waiting_endpoint_ = HttpRequest::Endpoint::unknown;
  const BodyRule* body_rule_ = &kDroppedBody;
};

}  // namespace

std::unique_ptr<Codec> make_http_codec(const std::vector<std::string>& allowed_hosts) {
  return std::make_unique<HttpCodec>(allowed_hosts);
}

}  // namespace sluice
