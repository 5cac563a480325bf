// The last words to a client that gets no session.
#pragma once

#include <nghttp2/nghttp2.h>

#include <string>
#include <string_view>

namespace sluice::grpc {

// For one that does not start as HTTP/2 does. A TLS client reports these bytes as a server that has no TLS.
inline constexpr std::string_view kNotHttp2Response =
    "HTTP/1.1 505 HTTP Version Not Supported\r\n"
    "Content-Type: text/plain\r\n"
    "Connection: close\r\n"
    "\r\n"
    "This port speaks gRPC, over HTTP/2 without TLS. POST /json and GET /healthcheck are on the HTTP port.\n";

// SETTINGS, with which a server must begin, and a GOAWAY that gives the cause and says that no stream was served.
std::string parting_frames(nghttp2_error_code error, std::string_view cause);

// That GOAWAY alone, for a client that would only be refused again. SETTINGS tell gRPC that it has connected, and it
// then comes back at once, thousands of times a second. Without them it fails its calls, and backs off.
std::string refusal_frame(std::string_view cause);

}  // namespace sluice::grpc
