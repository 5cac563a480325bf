#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/protocol/batch.h"
#include "io/protocol/http/parser.h"
#include "io/protocol/http/response.h"

namespace sluice {

// A request's head, with its target taken apart.
struct HttpRequest {
  enum class Endpoint : uint8_t { unknown, gate, auth, admit, rls_json, healthcheck };

  explicit HttpRequest(const HttpHead& request_head);

  const HttpHead& head;
  Endpoint endpoint = Endpoint::unknown;
  std::string_view region;
  std::string_view gated_url;  // what follows /v1/gate; it may be empty, or only a query
  HttpStyle style;
};

// What stays the same for all the requests of a connection.
struct HttpCaller {
  std::span<const std::string> allowed_hosts = {};  // for is_trusted_caller()
  std::optional<IpAddress> address = {};            // a Unix socket has none
};

// Adds the request's checks to the batch, and exactly one reply.
void add_http_request(const HttpRequest& request, std::string_view body, const HttpCaller& caller, Batch& batch);

// Adds the reply to a request that is malformed or past a limit.
void add_unreadable_request(const HttpError& error, HttpRequest::Endpoint endpoint, HttpStyle style, Batch& batch);

}  // namespace sluice
