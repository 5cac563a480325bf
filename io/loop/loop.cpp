#include "io/loop/loop.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>

namespace sluice {

void Loop::turn_away(int socket, std::string_view last_words) {
  // Closing a socket that has unread input sends a reset, and the client may then never see the words.
  std::array<char, kReceiveBytes> unread;
  recv(socket, unread.data(), unread.size(), MSG_DONTWAIT);
  ::send(socket, last_words.data(), last_words.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  ::close(socket);
}

void Loop::end_sending(int socket) { shutdown(socket, SHUT_WR); }

}  // namespace sluice
