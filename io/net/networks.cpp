#include "io/net/networks.h"

#include <arpa/inet.h>

#include <algorithm>
#include <stdexcept>

#include "io/base/text.h"
#include "tables/read_integer.h"

namespace sluice {
namespace {

constexpr __uint128_t kV4Space = __uint128_t{0xffff} << 32;

__uint128_t number_of(const in_addr& address) { return kV4Space | ntohl(address.s_addr); }

__uint128_t number_of(const in6_addr& address) {
  __uint128_t number = 0;
  for (const uint32_t word : address.s6_addr32) number = number << 32 | ntohl(word);
  return number;
}

__uint128_t number_of(const sockaddr& address) {
  return address.sa_family == AF_INET ? number_of(reinterpret_cast<const sockaddr_in&>(address).sin_addr)
                                      : number_of(reinterpret_cast<const sockaddr_in6&>(address).sin6_addr);
}

}  // namespace

AllowedNetworks::AllowedNetworks(const std::vector<std::string>& networks) {
  for (const std::string& text : networks) {
    const size_t slash = text.find('/');
    const std::string host = text.substr(0, slash);
    in_addr v4{};
    in6_addr v6{};
    const bool is_v4 = inet_pton(AF_INET, host.c_str(), &v4) == 1;
    bool is_valid = is_v4 || inet_pton(AF_INET6, host.c_str(), &v6) == 1;
    const unsigned all_bits = is_v4 ? 32 : 128;
    unsigned bits = all_bits;
    if (slash != std::string::npos) is_valid &= read_integer(text.substr(slash + 1), bits) && bits <= all_bits;
    if (!is_valid) {
      throw std::invalid_argument("--allow " + printable(text) +
                                  " is no network; write one like 10.0.0.0/8 or fd00::/8");
    }
    const unsigned free_bits = all_bits - bits;
    const __uint128_t mask = free_bits == 128 ? 0 : ~__uint128_t{0} << free_bits;
    networks_.push_back({(is_v4 ? number_of(v4) : number_of(v6)) & mask, mask});
  }
}

bool AllowedNetworks::allows(const Peer& peer) const {
  if (networks_.empty() || peer.any.sa_family == AF_UNIX) return true;
  const __uint128_t number = number_of(peer.any);
  return std::any_of(networks_.begin(), networks_.end(),
                     [&](const Network& network) { return (number & network.mask) == network.prefix; });
}

bool is_loopback(const sockaddr& address) {
  if (address.sa_family == AF_UNIX) return true;
  const __uint128_t number = number_of(address);
  return number == 1 || number >> 24 == (kV4Space >> 24 | 127);
}

}  // namespace sluice
