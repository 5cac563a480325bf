#include "io/admin/http_message.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <stdexcept>

#include "io/formats/text.h"

namespace sluice {
namespace {

namespace http = boost::beast::http;

constexpr size_t kMaxResponseBytes = 256 << 20;

template <class Parser>
boost::beast::error_code parse_some(Parser& parser, std::string& input) {
  // No chunked body has less than this left, and Beast 1.74 asserts if it is shown less of the last chunk twice.
  constexpr std::string_view kLastChunk = "0\r\n\r\n";
  if (parser.is_header_done() && parser.chunked() && input.size() < kLastChunk.size()) return http::error::need_more;
  boost::beast::error_code error;
  input.erase(0, parser.put(boost::asio::buffer(input), error));
  return error;
}

}  // namespace

struct RequestReader::Parser : http::request_parser<http::string_body> {};

RequestReader::RequestReader() : parser_(std::make_unique<Parser>()) {
  parser_->header_limit(kMaxAdminHeaderBytes);
  parser_->body_limit(kMaxAdminBodyBytes);
}

RequestReader::~RequestReader() = default;

RequestReader::Progress RequestReader::read(std::string& input) {
  while (!parser_->is_done()) {
    if (input.empty()) return Progress::kNeedsMore;
    const bool in_header = !parser_->is_header_done();
    const size_t offered_bytes = input.size();
    const auto error = parse_some(*parser_, input);
    const bool needs_more = error == http::error::need_more;
    used_bytes_ += offered_bytes - input.size();

    // Beast's own limits leave out what it has used of a header, and all of the framing and trailers of chunks.
    const size_t header_bytes = (in_header ? used_bytes_ : 0) + (needs_more ? input.size() : 0);
    if (error == http::error::header_limit || header_bytes > kMaxAdminHeaderBytes) {
      return refuse(431, "HeaderTooLarge",
                    fmt::format("the URL and headers are limited to {} bytes", kMaxAdminHeaderBytes));
    }
    if (error == http::error::body_limit || used_bytes_ > 2 * kMaxAdminBodyBytes) {
      return refuse(413, "BodyTooLarge", fmt::format("the body is limited to {} bytes", kMaxAdminBodyBytes));
    }
    if (needs_more) return Progress::kNeedsMore;
    if (error) return refuse(400, "MalformedRequest", "this is not an HTTP/1 request: " + error.message());
    if (in_header && parser_->is_header_done()) {
      for (const http::field name : {http::field::host, http::field::origin, http::field::authorization}) {
        if (parser_->get().count(name) < 2) continue;
        return refuse(400, "MalformedRequest", "the header " + std::string(http::to_string(name)) + " is repeated");
      }
      copy_header();
      return Progress::kHeader;
    }
  }
  request.body = std::move(parser_->get().body());
  return Progress::kComplete;
}

RequestReader::Progress RequestReader::refuse(unsigned status, std::string_view code, std::string_view message) {
  refusal = admin_error(status, code, message);
  return Progress::kRefused;
}

void RequestReader::copy_header() {
  const auto& header = parser_->get();
  const bool is_head = header.method() == http::verb::head;
  request = {.method = is_head ? "GET" : std::string(header.method_string()),
             .path = std::string(header.target().substr(0, header.target().find('?'))),
             .idempotency_key = std::string(header["Idempotency-Key"])};
  caller = {std::string(header[http::field::host]), std::string(header[http::field::origin]),
            std::string(header[http::field::authorization])};
  style = {.keep_alive = parser_->keep_alive(), .with_body = !is_head};
  expects_continue = !parser_->is_done() && boost::beast::iequals(header[http::field::expect], "100-continue");
}

std::string format_response(const AdminResponse& response, ReplyStyle style) {
  std::string text = fmt::format("HTTP/1.1 {} {}\r\nConnection: {}\r\n", response.status,
                                 std::string(http::obsolete_reason(http::int_to_status(response.status))),
                                 style.keep_alive ? "keep-alive" : "close");
  if (response.status == 204) return text + "\r\n";
  if (response.status == 401) text += "WWW-Authenticate: Bearer\r\n";
  text += fmt::format(
      "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\nContent-Type: {}\r\nContent-Length: {}\r\n\r\n",
      response.content_type, response.body.size());
  if (style.with_body) text += response.body;
  return text;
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
  add_line(request.method, request.path, " HTTP/1.1");
  add_line("Host:", caller.host);
  add_line("Authorization:", caller.authorization);
  add_line("Idempotency-Key:", request.idempotency_key);
  return fmt::format("{}Connection: close\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{}", text,
                     request.body.size(), request.body);
}

std::optional<AdminResponse> read_response(const std::function<std::string_view()>& receive) {
  http::response_parser<http::string_body> parser;
  parser.body_limit(kMaxResponseBytes);
  std::string input;
  // A step at a time: an eager parser of Beast 1.74 overlooks the limit, and reserves whatever length is declared.
  for (bool needs_more = true; !parser.is_done();) {
    if (needs_more || input.empty()) {
      const std::string_view bytes = receive();
      if (bytes.empty()) return std::nullopt;
      input += bytes;
    }
    const auto error = parse_some(parser, input);
    needs_more = error == http::error::need_more;
    if (needs_more ? input.size() > kMaxAdminHeaderBytes : error.failed()) return std::nullopt;
  }
  return AdminResponse{parser.get().result_int(), std::move(parser.get().body())};
}

}  // namespace sluice
