#include "io/loop/stream_sockets.h"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>

namespace sluice {

Peer peer_of(int socket) {
  Peer peer;
  socklen_t size = sizeof peer.v6;
  getpeername(socket, &peer.any, &size);
  return peer;
}

bool is_ready(int socket, bool is_connecting) {
  pollfd asked{socket, static_cast<short>(is_connecting ? POLLOUT : POLLIN)};
  return poll(&asked, 1, 0) > 0;
}

size_t bytes_in_send_queue(int socket) {
  int count = 0;
  ioctl(socket, SIOCOUTQ, &count);
  return count;
}

}  // namespace sluice
