#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "io/net/peer.h"

namespace sluice {

// Who may use the decision ports.
class AllowedNetworks {
 public:
  AllowedNetworks() = default;  // allows every peer
  // Each is like "10.0.0.0/8", "fd00::/8" or one address. Throws std::invalid_argument, naming the one at fault.
  explicit AllowedNetworks(const std::vector<std::string>& networks);

  // A peer on a Unix socket is always allowed, because the socket file's permissions control who can connect.
  [[nodiscard]] bool allows(const Peer& peer) const;

 private:
  // IPv4 is kept in its IPv6 form, ::ffff:a.b.c.d, which is also how a dual-stack socket shows it.
  struct Network {
    __uint128_t prefix;
    __uint128_t mask;
  };
  std::vector<Network> networks_;
};

bool is_loopback(const sockaddr& address);

}  // namespace sluice
