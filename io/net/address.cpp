#include "io/net/address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>
#include <system_error>

#include "tables/read_integer.h"

namespace sluice {
namespace {

constexpr std::string_view kUnixPrefix = "unix:";

[[noreturn]] void refuse(std::string_view text, const std::string& cause) {
  throw std::invalid_argument("the address \"" + std::string(text) + "\" " + cause);
}

Address unix_address(std::string_view text) {
  const std::string_view path = text.substr(kUnixPrefix.size());
  sockaddr_un named{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof named.sun_path) {
    refuse(text, "needs a path of 1 to " + std::to_string(sizeof named.sun_path - 1) + " bytes");
  }
  path.copy(named.sun_path, path.size());
  Address address{.size = sizeof named};
  std::memcpy(&address.storage, &named, sizeof named);
  return address;
}

}  // namespace

uint16_t Address::port() const {
  if (family() == AF_INET) return ntohs(reinterpret_cast<const sockaddr_in*>(&storage)->sin_port);
  return family() == AF_INET6 ? ntohs(reinterpret_cast<const sockaddr_in6*>(&storage)->sin6_port) : 0;
}

const char* Address::path() const { return reinterpret_cast<const sockaddr_un*>(&storage)->sun_path; }

Address resolve_address(std::string_view text) {
  if (text.starts_with(kUnixPrefix)) return unix_address(text);
  const size_t colon = text.rfind(':');
  const std::string_view host = text.substr(0, colon);
  if (colon == std::string_view::npos || host.empty() || (host.find(':') != host.npos && !host.ends_with(']'))) {
    refuse(text, "is not HOST:PORT, [IPV6]:PORT or unix:PATH");
  }
  uint16_t port = 0;
  if (!read_integer(text.substr(colon + 1), port)) refuse(text, "needs a port from 0 to 65535");
  return resolve_address(host, port);
}

Address resolve_address(std::string_view host, uint16_t port) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(std::string(host).c_str(), std::to_string(port).c_str(), &hints, &found)) {
    refuse(host, std::string("cannot be resolved: ") + gai_strerror(error));
  }
  const addrinfo* chosen = found;
  while (chosen != nullptr && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  if (chosen == nullptr) chosen = found;
  Address address{.size = chosen->ai_addrlen};
  std::memcpy(&address.storage, chosen->ai_addr, chosen->ai_addrlen);
  freeaddrinfo(found);
  return address;
}

std::string to_string(const Address& address) {
  if (address.family() == AF_UNIX) {
    const auto& path = reinterpret_cast<const sockaddr_un*>(&address.storage)->sun_path;
    return std::string(kUnixPrefix).append(path, strnlen(path, sizeof path));
  }
  std::array<char, NI_MAXHOST> digits = {};
  getnameinfo(address.data(), address.size, digits.data(), digits.size(), nullptr, 0, NI_NUMERICHOST);
  const std::string host = digits.data();
  return (address.family() == AF_INET6 ? "[" + host + "]:" : host + ":") + std::to_string(address.port());
}

Address local_address(int socket) {
  Address address{.size = sizeof(sockaddr_storage)};
  if (getsockname(socket, address.data(), &address.size) != 0) {
    throw std::system_error(errno, std::generic_category(), "getsockname");
  }
  return address;
}

std::vector<std::string> split_addresses(std::string_view list) {
  std::vector<std::string> addresses;
  for (size_t begin = 0; begin <= list.size();) {
    const size_t end = std::min(list.find(',', begin), list.size());
    std::string_view address = list.substr(begin, end - begin);
    while (address.starts_with(' ')) address.remove_prefix(1);
    while (address.ends_with(' ')) address.remove_suffix(1);
    addresses.emplace_back(address);
    begin = end + 1;
  }
  return addresses;
}

}  // namespace sluice
