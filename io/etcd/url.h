#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sluice::etcd {

// Where one member of etcd takes clients.
struct Url {
  bool is_tls = false;
  std::string host;  // in lower case; an IPv6 address has no brackets
  uint16_t port = 2379;

  [[nodiscard]] std::string authority() const;  // "HOST:PORT"
  [[nodiscard]] std::string text() const;
};

// Reads "[SCHEME://]HOST[:PORT][/]". Throws std::invalid_argument, naming --etcd.
Url parse_url(std::string_view text, bool is_tls_by_default = false);

}  // namespace sluice::etcd
