#include "io/protocol/http/caller.h"

#include <algorithm>

#include "tables/hash.h"

namespace sluice {
namespace {

bool has_only(std::string_view text, std::string_view alphabet) {
  return text.find_first_not_of(alphabet) == std::string_view::npos;
}

// The name in a Host header, without the port and without the final dot of a fully qualified name.
std::string_view name_in(std::string_view host) {
  const size_t colon = host.rfind(':');
  if (colon != std::string_view::npos && has_only(host.substr(colon + 1), "0123456789")) host = host.substr(0, colon);
  if (host.ends_with('.')) host.remove_suffix(1);
  return host;
}

// Whether the name looks like an IP address. It need not be a valid one: a browser never sends a name of either form to
// DNS, so a web page cannot point it at this machine.
bool is_address(std::string_view name) {
  return has_only(name, "0123456789.") || (name.starts_with('[') && name.ends_with(']'));
}

bool is_loopback_name(std::string_view name) { return equal_folded(name.substr(name.rfind('.') + 1), "localhost"); }

bool is_same_origin(std::string_view origin, std::string_view host) {
  const size_t scheme_end = origin.find("://");
  return scheme_end != std::string_view::npos && !host.empty() && equal_folded(origin.substr(scheme_end + 3), host);
}

}  // namespace

bool is_trusted_caller(std::string_view host_header, std::string_view origin_header,
                       std::span<const std::string> allowed_hosts) {
  if (!origin_header.empty() && !is_same_origin(origin_header, host_header)) return false;
  const std::string_view name = name_in(host_header);
  return is_address(name) || is_loopback_name(name) ||
         std::any_of(allowed_hosts.begin(), allowed_hosts.end(),
                     [&](const std::string& allowed) { return equal_folded(name_in(allowed), name); });
}

}  // namespace sluice
