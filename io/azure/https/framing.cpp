#include "io/azure/https/framing.h"

#include <algorithm>
#include <boost/beast/http/status.hpp>
#include <chrono>

#include "io/net/address.h"
#include "io/protocol/http/date.h"
#include "tables/ascii_case.h"

namespace sluice::https {
namespace {

constexpr size_t kMostHeaders = 200;
constexpr std::string_view kHopHeaders[] = {
    "connection",         "content-length",   "keep-alive", "proxy-authorization",
    "proxy-authenticate", "proxy-connection", "te",         "trailer",
    "transfer-encoding",  "upgrade"};

void append_header(std::string& text, std::string_view name, std::string_view value) {
  const size_t start = text.size();
  text.append(name).append(": ").append(value);
  std::replace_if(
      text.begin() + start, text.end(), [](char byte) { return byte == '\r' || byte == '\n' || byte == 0; }, ' ');
  text += "\r\n";
}

}  // namespace

template <HttpKind kKind>
HttpStep MessageReader<kKind>::read(std::string& input) {
  HttpStep step;
  size_t used_bytes = 0;
  do {
    step = parser_.parse(std::string_view(input).substr(used_bytes));
    used_bytes += step.used_bytes;
    if (!is_head_done_) head_bytes_ += step.used_bytes;
    if (step.is_head_done && !is_head_done_) {
      for (const std::string& name : split_addresses(connection_options_)) message.remove_header(name);
    }
    is_head_done_ = step.is_head_done;
    if (is_head_only_ && is_head_done_) step = {0, HttpOutcome::advanced, true, true, false};
  } while (step.outcome == HttpOutcome::advanced && !step.is_done);
  input.erase(0, used_bytes);
  // What is left unused is a part of the head, of the line before a chunk, or of the trailers.
  const size_t unused_bytes = step.outcome == HttpOutcome::needs_more ? input.size() : 0;
  if (std::max(head_bytes_, unused_bytes) > limits_.head_bytes || step.outcome == HttpOutcome::refused_header) {
    return {.outcome = HttpOutcome::head_too_long};
  }
  return step;
}

template <HttpKind kKind>
void MessageReader<kKind>::on_request_line(std::string_view method, std::string_view target, bool is_version_10) {
  if constexpr (kKind == HttpKind::request) {
    message.method = method;
    message.target = target;
    is_http_10 = is_version_10;
  }
}

template <HttpKind kKind>
void MessageReader<kKind>::on_status(unsigned status) {
  if constexpr (kKind == HttpKind::response) message.status = status;
}

template <HttpKind kKind>
bool MessageReader<kKind>::on_header(std::string_view name, std::string_view value) {
  has_length_ |= equal_folded(name, "content-length");
  if (equal_folded(name, "connection")) connection_options_.append(value).append(",");
  const auto is_name = [&](std::string_view hop_header) { return equal_folded(name, hop_header); };
  if (std::none_of(std::begin(kHopHeaders), std::end(kHopHeaders), is_name)) {
    message.headers.push_back({std::string(name), std::string(value)});
  }
  return message.headers.size() <= kMostHeaders;
}

template class MessageReader<HttpKind::request>;
template class MessageReader<HttpKind::response>;

std::string format_response(const Response& response, bool is_head_only, std::string_view connection) {
  namespace http = boost::beast::http;
  std::string text = "HTTP/1.1 " + std::to_string(response.status) + " " +
                     std::string(http::obsolete_reason(http::int_to_status(response.status))) + "\r\n";
  for (const Header& header : response.headers) append_header(text, header.name, header.value);
  if (response.header("Date").empty()) {
    text += http_date_line(std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1));
  }
  if (!connection.empty()) append_header(text, "Connection", connection);
  const bool has_body = !is_head_only && response.status != 204 && response.status != 304;
  if (has_body) append_header(text, "Content-Length", std::to_string(response.body.size()));
  text += "\r\n";
  if (has_body) text += response.body;
  return text;
}

std::string format_request(const Request& request, std::string_view authority) {
  std::string text = request.method + " " + request.target + " HTTP/1.1\r\n";
  append_header(text, "Host", authority);
  for (const Header& header : request.headers) append_header(text, header.name, header.value);
  if (!request.body.empty() || (request.method != "GET" && request.method != "HEAD")) {
    append_header(text, "Content-Length", std::to_string(request.body.size()));
  }
  text.append("\r\n").append(request.body);
  return text;
}

}  // namespace sluice::https
