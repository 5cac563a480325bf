// A request's headers, in the form that the route table takes. What these return points into the request.
#pragma once

#include <string_view>
#include <vector>

#include "io/azure/https/message.h"
#include "tables/routes/route_request.h"

namespace sluice::arm {

inline std::vector<Header> route_headers_of(const https::Request& request) {
  std::vector<Header> headers;
  headers.reserve(request.headers.size());
  for (const https::Header& header : request.headers) headers.push_back({header.name, header.value});
  return headers;
}

// As a route's {bearer} reads it. Empty if there is none.
inline std::string_view bearer_token_in(const https::Request& request) {
  const Header authorization{"Authorization", request.header("Authorization")};
  return bearer_token_of({.headers = {&authorization, 1}}).text;
}

}  // namespace sluice::arm
