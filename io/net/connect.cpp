#include "io/net/connect.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

namespace sluice {

Descriptor start_connecting(const Address& address, int type) {
  const int number = socket(address.family(), type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (number < 0) throw std::system_error(errno, std::generic_category());  // users see this, so it names no call
  Descriptor opened(number, "socket");
  const int on = 1;
  if (type == SOCK_STREAM && address.family() != AF_UNIX)
    setsockopt(opened.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (connect(opened.get(), address.data(), address.size) != 0 && errno != EINPROGRESS) {
    throw std::system_error(errno, std::generic_category());
  }
  return opened;
}

int connect_error_of(int socket) {
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
  return error;
}

}  // namespace sluice
