#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "io/protocol/batch.h"
#include "io/protocol/http_parser.h"
#include "io/protocol/http_reply.h"

namespace sluice {

// A request's head, with its target taken apart.
struct HttpRequest {
  enum class Endpoint : uint8_t { unknown, gate, auth, admit };

  explicit HttpRequest(const HttpHead& request_head);

  const HttpHead& head;
  Endpoint endpoint = Endpoint::unknown;
  std::string_view region;
  std::string_view gated_url;  // what follows /v1/gate
  HttpStyle style;
};

// Adds the request's checks, and one reply.
void add_http_request(const HttpRequest& request, std::string_view body, std::span<const std::string> allowed_hosts,
                      Batch& batch);

}  // namespace sluice
