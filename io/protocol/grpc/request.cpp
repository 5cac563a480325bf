#include "io/protocol/grpc/request.h"

#include <nghttp2/nghttp2.h>
#include <strings.h>

#include <algorithm>
#include <charconv>

namespace sluice::grpc {
namespace {

static_assert(kMaxHeaderBytes == 16 << 10 && kMaxMessageBytes == 64 << 10, "the messages below name these");

Method method_at(std::string_view path) {
  if (path == "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit") return Method::should_rate_limit;
  if (path == "/grpc.health.v1.Health/Check") return Method::check_health;
  return path == "/grpc.health.v1.Health/Watch" ? Method::watch_health : Method::unknown;
}

bool is_grpc_with_protobuf(std::string_view content_type) {
  constexpr std::string_view kPlain = "application/grpc";
  constexpr std::string_view kInFull = "application/grpc+proto";
  if (content_type == kPlain) return true;
  const std::string_view type = content_type.substr(0, content_type.find_first_of("; \t"));
  return (type.size() == kPlain.size() || type.size() == kInFull.size()) &&
         strncasecmp(type.data(), kInFull.data(), type.size()) == 0;
}

}  // namespace

void Request::add_header(std::string_view name, std::string_view value) {
  count_header(name.size() + value.size());
  if (name.starts_with(':')) return add_pseudo_header(name, value);
  seen_pseudo_headers_ = UINT8_MAX;
  if (name == "content-type") {
    has_grpc_content_ = is_grpc_with_protobuf(value);
  } else if (name == "grpc-encoding") {
    names_compression_ = !value.empty() && value != "identity";
  } else if (name == "content-length") {
    const auto [end, error] = std::from_chars(value.begin(), value.end(), content_bytes_.emplace());
    is_malformed_ |= error != std::errc{} || end != value.end();
  } else {
    is_malformed_ |= nghttp2_check_header_name(reinterpret_cast<const uint8_t*>(name.data()), name.size()) == 0;
  }
}

void Request::add_pseudo_header(std::string_view name, std::string_view value) {
  constexpr std::string_view kNames[] = {":method", ":scheme", ":path", ":authority"};
  const size_t index = std::ranges::find(kNames, name) - kNames;
  is_malformed_ |= index == std::size(kNames) || (seen_pseudo_headers_ >> index & 1) != 0;
  seen_pseudo_headers_ |= 1 << index;
  if (name == ":path") method_ = method_at(value);
  if (name == ":method") is_post_ = value == "POST";
}

Status Request::end_headers() const {
  if (has_excess_headers()) return {Code::resource_exhausted, "a request may have at most 16 KiB of headers"};
  if (!is_post_) return {Code::internal, "this port speaks gRPC, whose method is POST", 405};
  if (!has_grpc_content_) {
    return {Code::internal, "the content-type must be application/grpc or application/grpc+proto", 415};
  }
  if (method_ != Method::unknown) return {};
  return {Code::unimplemented,
          "this port serves envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit, and Check and Watch of "
          "grpc.health.v1.Health"};
}

Status Request::add_data(std::string_view bytes) {
  if (prefix_bytes_ < sizeof prefix_) {
    const size_t count = bytes.copy(reinterpret_cast<char*>(&prefix_) + prefix_bytes_, sizeof prefix_ - prefix_bytes_);
    bytes.remove_prefix(count);
    prefix_bytes_ += count;
    if (prefix_bytes_ < sizeof prefix_) return {};
    if (const Status status = judge_prefix(); !status.is_ok()) return status;
  }
  const std::string_view part = bytes.substr(0, missing_bytes());
  if (!part.empty() && (pool_.used_bytes() > kBusyBytes || !message_.append(part))) {
    return {Code::resource_exhausted, "this connection has too much in unfinished requests and unread responses"};
  }
  const size_t extra_bytes = extra_bytes_ + bytes.size() - part.size();
  if (extra_bytes >= sizeof prefix_) return {Code::unimplemented, "this method takes one message, and got more"};
  extra_bytes_ = extra_bytes;
  return {};
}

Status Request::judge_prefix() const {
  if (prefix_.compressed_flag > 1) return {Code::internal, "a message's compressed flag must be 0 or 1"};
  if (prefix_.compressed_flag == 1) {
    if (names_compression_) return {Code::unimplemented, "compression is not supported; use the encoding identity"};
    return {Code::internal, "a message has its compressed flag set, but grpc-encoding names no compression"};
  }
  if (missing_bytes() > kMaxMessageBytes) return {Code::resource_exhausted, "a message may have at most 64 KiB"};
  return {};
}

Status Request::end() const {
  if (prefix_bytes_ == 0) return {Code::unimplemented, "this method takes one message, and got none"};
  if (prefix_bytes_ == sizeof prefix_ && missing_bytes() == 0 && extra_bytes_ == 0) return {};
  return {Code::internal, "the stream ended in the middle of a message"};
}

}  // namespace sluice::grpc
