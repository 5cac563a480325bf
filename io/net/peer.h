#pragma once

#include <netinet/in.h>

namespace sluice {

// The other end of a connection or a datagram. Unused bytes are zero, so peers can be hashed whole.
struct Peer {
  union {
    sockaddr_in6 v6 = {};
    sockaddr_in v4;
    sockaddr any;  // for a Unix socket, only the family is set
  };
  in6_pktinfo local = {};  // the address that a datagram was sent to, if known; holds an in_pktinfo for IPv4
};

}  // namespace sluice
