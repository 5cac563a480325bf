#include "io/net/url.h"

#include <arpa/inet.h>

#include <stdexcept>

#include "io/base/text.h"
#include "tables/read_integer.h"

namespace sluice {
namespace {

bool is_ipv6(const std::string& host) {
  in6_addr address{};
  return inet_pton(AF_INET6, host.c_str(), &address) == 1;
}

bool is_name_or_ipv4(const std::string& host) {
  const bool is_only_a_port = host.find_first_not_of("0123456789") == std::string::npos;
  return !is_only_a_port && host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") == std::string::npos;
}

}  // namespace

std::string Url::authority() const { return (is_ipv6(host) ? "[" + host + "]:" : host + ":") + std::to_string(port); }

std::string Url::short_authority() const {
  const std::string whole = authority();
  return port == (is_tls ? 443 : 80) ? whole.substr(0, whole.rfind(':')) : whole;
}

std::string Url::text() const { return (is_tls ? "https://" : "http://") + authority(); }

Url parse_url(std::string_view text, const UrlFlag& flag) {
  // This message leaves the URL out, because it may hold a password.
  if (text.find('@') != text.npos) {
    throw std::invalid_argument(flag.name + " takes no user or password; " + flag.instead_of_password);
  }
  const auto refusal = [&](const std::string& cause) {
    return std::invalid_argument(flag.name + " " + in_quotes(text) + " " + cause + "; write it as " + flag.example);
  };
  std::string rest = lower_case(trimmed(text));

  Url url{.is_tls = flag.is_tls_by_default};
  if (const size_t end = rest.find("://"); end != rest.npos) {
    url.is_tls = rest.starts_with("https://");
    if (!url.is_tls && !rest.starts_with("http://")) throw refusal("is neither http nor https");
    rest.erase(0, end + 3);
  }
  url.port = url.is_tls ? flag.tls_port : flag.plain_port;
  while (rest.ends_with('/')) rest.pop_back();
  if (rest.find_first_of("/?#") != rest.npos) throw refusal("has a path");
  if (rest.find_first_of(" \t;") != rest.npos)
    throw refusal(flag.takes_list ? "needs commas between its URLs" : "is not one URL");
  if (is_ipv6(rest)) throw refusal("needs brackets around its IPv6 address");
  if (const size_t colon = rest.rfind(':'); colon != rest.npos && !rest.ends_with(']')) {
    if (!read_integer(std::string_view(rest).substr(colon + 1), url.port) || url.port == 0) {
      throw refusal("needs a port from 1 to 65535");
    }
    rest.erase(colon);
  }
  const bool has_brackets = rest.starts_with('[') && rest.ends_with(']');
  url.host = has_brackets ? rest.substr(1, rest.size() - 2) : rest;
  if (!(has_brackets ? is_ipv6(url.host) : is_name_or_ipv4(url.host))) throw refusal("names no host");
  return url;
}

}  // namespace sluice
