// Reads one reply from the front of the input, and checks it. Each reader returns nothing if the reply is not all there
// yet, and throws std::runtime_error if it is an error or makes no sense.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "sluice/check.h"

namespace sluice::load {

struct NativeReply {
  size_t size;
  uint64_t id;
};
// Fills `verdicts`, which is as long as the request's batch.
std::optional<NativeReply> read_native(std::string_view input, std::span<Verdict> verdicts);

struct TextReply {
  size_t size;
  Verdict verdict;
};
// Understands ADMIT's and CL.THROTTLE's arrays. Any other value that is no error, such as INCR's, counts as admitted.
std::optional<TextReply> read_redis(std::string_view input);

struct HttpResponse {
  size_t size;
  unsigned status;
  std::string_view head;
  std::string_view body;

  // `name` is in lower case.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const;
  [[nodiscard]] Verdict verdict() const;  // `error` if the status is not a limiter's
};
// It throws only for what is not HTTP.
std::optional<HttpResponse> read_http_response(std::string_view input, bool to_head_request = false);
std::optional<TextReply> read_http(std::string_view input);

}  // namespace sluice::load
