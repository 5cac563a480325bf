#include "io/admin/http_message.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/beast/http/status.hpp>
#include <chrono>
#include <stdexcept>

#include "io/base/text.h"
#include "io/protocol/http/date.h"
#include "io/protocol/http/message_parser.h"
#include "tables/hash.h"
#include "tables/routes/url_path.h"

namespace sluice {
namespace {

namespace http = boost::beast::http;

constexpr HttpLimits kRequestLimits{.head_bytes = kMaxAdminHeaderBytes, .body_bytes = kMaxAdminBodyBytes};
constexpr HttpLimits kResponseLimits{.head_bytes = 8 << 10, .body_bytes = 256 << 20};

// A header that the admin port reads. If a request repeats it, the first value counts.
struct WantedHeader {
  std::string_view name;
  std::string value = {};
  size_t count = 0;
};

struct ResponseListener final : HttpListener {
  void on_status(unsigned status) override { response.status = status; }
  void on_body(std::string_view bytes) override { response.body += bytes; }

  AdminResponse response;
};

}  // namespace

// Collects copies of a request's parts, since the input is erased as it is read.
struct RequestReader::Parser final : HttpListener {
  void on_request_line(std::string_view given_method, std::string_view target, bool is_version_10) override {
    method = given_method;
    is_http_10 = is_version_10;
    const std::string_view rest = without_scheme_and_host(target);
    const std::string_view scheme_and_host = target.substr(0, target.size() - rest.size());
    if (!scheme_and_host.empty()) host_in_target = scheme_and_host.substr(scheme_and_host.find("://") + 3);
    const size_t mark = rest.find('?');
    path = rest.substr(0, mark);
    if (path.empty()) path = "/";
    if (mark != std::string_view::npos) query = rest.substr(mark + 1);
  }

  bool on_header(std::string_view name, std::string_view value) override {
    for (WantedHeader* header : {&host, &origin, &authorization, &idempotency_key, &expect, &transfer_encoding}) {
      if (equal_folded(name, header->name) && header->count++ == 0) header->value = value;
    }
    return true;
  }

  void on_body(std::string_view bytes) override {
    if (body.empty()) body.reserve(message.declared_body_bytes());
    body += bytes;
  }

  HttpMessageParser<HttpKind::request> message{*this, kRequestLimits};
  HttpStep last_step;
  std::string method;
  bool is_http_10 = false;
  std::string host_in_target;  // of an absolute target
  std::string path;
  std::string query;
  std::string body;
  WantedHeader host{"Host"};
  WantedHeader origin{"Origin"};
  WantedHeader authorization{"Authorization"};
  WantedHeader idempotency_key{"Idempotency-Key"};
  WantedHeader expect{"Expect"};
  WantedHeader transfer_encoding{"Transfer-Encoding"};
};

RequestReader::RequestReader() : parser_(std::make_unique<Parser>()) {}
RequestReader::~RequestReader() = default;

RequestReader::Progress RequestReader::read(std::string& input) {
  HttpStep& step = parser_->last_step;
  while (!step.is_done) {
    // Some clients send an extra line end after a body.
    if (used_bytes_ == 0) input.erase(0, input.find_first_not_of("\r\n"));
    if (input.empty()) return Progress::kNeedsMore;
    const bool in_header = !step.is_head_done;
    step = parser_->message.parse(input);
    const bool needs_more = step.outcome == HttpOutcome::needs_more;
    input.erase(0, step.used_bytes);
    used_bytes_ += step.used_bytes;

    // The parser's limits do not count the part of a header that earlier calls consumed, nor the framing and trailers
    // of chunks, so those are counted here.
    const size_t header_bytes = (in_header ? used_bytes_ : 0) + (needs_more ? input.size() : 0);
    if (step.outcome == HttpOutcome::head_too_long || header_bytes > kMaxAdminHeaderBytes) {
      return refuse(431, "HeaderTooLarge",
                    fmt::format("the URL and headers are limited to {} bytes", kMaxAdminHeaderBytes));
    }
    if (step.outcome == HttpOutcome::body_too_long || used_bytes_ > 2 * kMaxAdminBodyBytes) {
      return refuse(413, "BodyTooLarge", fmt::format("the body is limited to {} bytes", kMaxAdminBodyBytes));
    }
    if (needs_more) return Progress::kNeedsMore;
    if (step.outcome != HttpOutcome::advanced) {
      return refuse(400, "MalformedRequest", "this is not an HTTP/1 request: " + parser_->message.error_text());
    }
    if (in_header && step.is_head_done) {
      for (const WantedHeader* header :
           {&parser_->host, &parser_->origin, &parser_->authorization, &parser_->transfer_encoding}) {
        if (header->count > 1)
          return refuse(400, "MalformedRequest", fmt::format("the header {} is repeated", header->name));
      }
      if (const WantedHeader& coding = parser_->transfer_encoding;
          coding.count > 0 && !equal_folded(coding.value, "chunked")) {
        // RFC 9112 has a 501 for a coding that is not known, and a 400 if the body's end cannot be found.
        return refuse(parser_->message.is_chunked() ? 501 : 400, "MalformedRequest",
                      "Transfer-Encoding must be chunked");
      }
      copy_header();
      return Progress::kHeader;
    }
  }
  request.body = std::move(parser_->body);
  return Progress::kComplete;
}

RequestReader::Progress RequestReader::refuse(unsigned status, std::string_view code, std::string_view message) {
  refusal = admin_error(status, code, message);
  style = {.with_body = parser_->method != "HEAD"};
  return Progress::kRefused;
}

void RequestReader::copy_header() {
  const Parser& parsed = *parser_;
  const bool is_head = parsed.method == "HEAD";
  const std::string& host = parsed.host_in_target.empty() ? parsed.host.value : parsed.host_in_target;
  request = {.method = is_head ? "GET" : parsed.method,
             .path = parsed.path,
             .idempotency_key = parsed.idempotency_key.value,
             .query = parsed.query,
             .host = host};
  caller = {host, parsed.origin.value, parsed.authorization.value};
  style = {.keep_alive = parsed.last_step.keep_alive, .with_body = !is_head};
  expects_continue =
      !parsed.last_step.is_done && !parsed.is_http_10 && equal_folded(parsed.expect.value, "100-continue");
}

std::string format_response_head(const AdminResponse& response, ReplyStyle style) {
  const auto unix_ms = std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
  std::string text = fmt::format("HTTP/1.1 {} {}\r\n{}Connection: {}\r\n", response.status,
                                 std::string(http::obsolete_reason(http::int_to_status(response.status))),
                                 http_date_line(unix_ms), style.keep_alive ? "keep-alive" : "close");
  if (response.status == 204) return text + "\r\n";
  if (response.status == 401) text += "WWW-Authenticate: Bearer\r\n";
  if (!response.allow.empty()) text += fmt::format("Allow: {}\r\n", response.allow);
  if (const std::string& link = response.operation_link; !link.empty()) {
    text += fmt::format("Azure-AsyncOperation: {}\r\nRetry-After: 1\r\n", link);
    if (response.status == 202) text += fmt::format("Location: {}&monitor=true\r\n", link);
  }
  text += fmt::format(
      "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\nContent-Type: {}\r\nContent-Length: {}\r\n\r\n",
      response.content_type, response.body.size());
  return text;
}

std::string format_response(const AdminResponse& response, ReplyStyle style) {
  return format_response_head(response, style) + (sends_body(response, style) ? response.body : "");
}

std::string format_request(const AdminRequest& request, const Caller& caller) {
  std::string text;
  const auto add_line = [&](std::string_view start, std::string_view value, std::string_view end = "") {
    if (std::any_of(value.begin(), value.end(), [](unsigned char c) { return c < ' ' || c == 0x7F; })) {
      throw std::invalid_argument(
          fmt::format("\"{}\" has a control character, which HTTP cannot carry", printable(value)));
    }
    if (!value.empty()) text += fmt::format("{} {}{}\r\n", start, value, end);
  };
  add_line(request.method, request.query.empty() ? request.path : request.path + '?' + request.query, " HTTP/1.1");
  add_line("Host:", caller.host);
  add_line("Authorization:", caller.authorization);
  add_line("Idempotency-Key:", request.idempotency_key);
  return fmt::format("{}Connection: close\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{}", text,
                     request.body.size(), request.body);
}

std::optional<AdminResponse> read_response(const std::function<std::string_view()>& receive) {
  ResponseListener listener;
  HttpMessageParser<HttpKind::response> parser(listener, kResponseLimits);
  std::string input;
  for (HttpStep step; !step.is_done;) {
    if (step.outcome == HttpOutcome::needs_more || input.empty()) {
      const std::string_view bytes = receive();
      if (bytes.empty()) return std::nullopt;
      input += bytes;
    }
    step = parser.parse(input);
    input.erase(0, step.used_bytes);
    const bool may_wait = step.outcome == HttpOutcome::needs_more && input.size() <= kMaxAdminHeaderBytes;
    if (step.outcome != HttpOutcome::advanced && !may_wait) return std::nullopt;
  }
  return std::move(listener.response);
}

}  // namespace sluice
