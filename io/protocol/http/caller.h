#pragma once

#include <span>
#include <string>
#include <string_view>

namespace sluice {

// False for a request that a web page could have made a browser send. Give "" for a header that is absent.
//
// Host must be a loopback name, an IP address or one of `allowed_hosts`, whatever its port or case. This defeats DNS
// rebinding: a page can point its own name at this machine, but the browser still sends that name as the Host. If there
// is an Origin, it must name the same host and port as Host does.
[[nodiscard]] bool is_trusted_caller(std::string_view host_header, std::string_view origin_header,
                                     std::span<const std::string> allowed_hosts);

// The message for a caller that is not trusted.
inline constexpr std::string_view kUntrustedCallerCause =
    "the Origin header is foreign, or the Host header is not a loopback name, an IP address or an allowed host (see "
    "--allowed-host)";

}  // namespace sluice
