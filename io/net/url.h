#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sluice {

// Where an HTTP server listens.
struct Url {
  bool is_tls = false;
  std::string host;  // in lower case; an IPv6 address has no brackets
  uint16_t port = 0;

  [[nodiscard]] std::string authority() const;        // "HOST:PORT"
  [[nodiscard]] std::string short_authority() const;  // without the port, if it is the scheme's own
  [[nodiscard]] std::string text() const;
};

// A flag that takes a URL: its defaults, and the words for its errors.
struct UrlFlag {
  std::string name;
  std::string example;
  std::string instead_of_password;
  bool is_tls_by_default = false;
  uint16_t plain_port = 80;
  uint16_t tls_port = 443;
  bool takes_list = false;
};

// Reads "[SCHEME://]HOST[:PORT][/]". Throws std::invalid_argument, naming the flag.
Url parse_url(std::string_view text, const UrlFlag& flag);

}  // namespace sluice
