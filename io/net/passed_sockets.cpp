#include "io/net/passed_sockets.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "io/base/log.h"
#include "io/base/text.h"
#include "tables/read_integer.h"

namespace sluice {
namespace {

constexpr int kFirstPassedDescriptor = 3;

std::string_view variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

// -1 if the descriptor is no socket.
int option_of(int socket, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(socket, SOL_SOCKET, name, &value, &size) == 0 ? value : -1;
}

// Throws unless it is a listener or a UDP socket.
bool is_for_datagrams(int socket) {
  const int family = option_of(socket, SO_DOMAIN);
  const int type = option_of(socket, SO_TYPE);
  const bool is_internet = family == AF_INET || family == AF_INET6;
  if (type == SOCK_DGRAM && is_internet) return true;
  if (type == SOCK_STREAM && (is_internet || family == AF_UNIX) && option_of(socket, SO_ACCEPTCONN) == 1) return false;
  throw std::invalid_argument(fmt::format(
      "the passed descriptor {} is neither a TCP or Unix listener nor a UDP socket; the socket unit needs Accept=no",
      socket));
}

bool is_same_address(const Address& left, const Address& right) {
  if (to_string(left) == to_string(right)) return true;
  std::error_code ignored;
  return left.family() == AF_UNIX && right.family() == AF_UNIX &&
         std::filesystem::weakly_canonical(left.path(), ignored) ==
             std::filesystem::weakly_canonical(right.path(), ignored) &&
         !ignored;
}

Listeners::Options* port_for(const PassedSocket& socket, const Address& address, std::span<const NamedPort> ports) {
  for (const auto& [name, options] : ports) {
    if (name == socket.name) return options.port == "off" ? nullptr : &options;
  }
  for (const auto& [name, options] : ports) {
    if (options.port != "off" && is_same_address(Listeners::address_for(options), address)) return &options;
  }
  for (const auto& [name, options] : ports) {
    const Address wanted = Listeners::address_for(options);
    if (address.port() == 0 || wanted.port() != address.port()) continue;
    log_warning(
        fmt::format("{} uses the passed socket {}, and not {}", options.flag, to_string(address), to_string(wanted)));
    return &options;
  }
  return nullptr;
}

}  // namespace

std::vector<PassedSocket> passed_sockets() {
  if (variable("LISTEN_PID") != std::to_string(getpid())) return {};
  uint16_t count = 0;
  if (!read_integer(variable("LISTEN_FDS"), count)) {
    throw std::invalid_argument("LISTEN_FDS must be the number of passed sockets");
  }
  std::vector<PassedSocket> sockets;
  std::string_view names = variable("LISTEN_FDNAMES");
  for (int at = 0; at < count; ++at) {
    const std::string_view name = names.substr(0, names.find(':'));
    names.remove_prefix(std::min(name.size() + 1, names.size()));
    sockets.push_back({kFirstPassedDescriptor + at, std::string(name)});
    fcntl(sockets.back().descriptor, F_SETFD, FD_CLOEXEC);
  }
  return sockets;
}

void assign_passed_sockets(std::span<const PassedSocket> sockets, std::span<const NamedPort> ports) {
  for (const PassedSocket& socket : sockets) {
    const bool is_udp = is_for_datagrams(socket.descriptor);
    const Address address = local_address(socket.descriptor);
    const std::string shown = (is_udp ? "UDP socket " : "socket ") + printable(to_string(address));
    Listeners::Options* const port = port_for(socket, address, ports);
    if (port == nullptr || (is_udp && !port->with_datagrams)) {
      throw std::invalid_argument(fmt::format(
          "no port takes the passed {}; give that address to a port, or take it out of the socket unit", shown));
    }
    int& place = is_udp ? port->passed_datagrams : port->passed_stream;
    const int other = is_udp ? port->passed_stream : port->passed_datagrams;
    if (place >= 0 || (other >= 0 && !is_same_address(local_address(other), address))) {
      throw std::invalid_argument(
          fmt::format("the passed {} is a second one for {}, which has one address; take one out of the socket unit",
                      shown, port->flag));
    }
    place = socket.descriptor;
  }
}

}  // namespace sluice
