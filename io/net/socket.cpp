#include "io/client/socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

namespace sluice {
namespace {

[[noreturn]] void fail(int error) { throw std::system_error(error, std::generic_category()); }

size_t bytes_moved(ssize_t result) {
  if (result < 0 && errno != EAGAIN && errno != EINTR) fail(errno);
  return std::max<ssize_t>(result, 0);
}

}  // namespace

Socket::Socket(int descriptor) : descriptor_(descriptor) {
  if (descriptor < 0) fail(errno);
}

// Delegating makes the destructor run if the body throws.
Socket::Socket(const Address& server, bool datagrams, Deadline deadline)
    : Socket(socket(server.family(), (datagrams ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  const int on = 1;
  if (!datagrams && server.family() != AF_UNIX) setsockopt(descriptor_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (connect(descriptor_, server.data(), server.size) == 0) return;
  if (errno != EINPROGRESS) fail(errno);
  if (!wait_for(POLLOUT, deadline)) fail(ETIMEDOUT);
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(descriptor_, SOL_SOCKET, SO_ERROR, &error, &size);
  if (error != 0) fail(error);
}

Socket::~Socket() {
  if (descriptor_ >= 0) close(descriptor_);
}

bool Socket::wait_for(short events, Deadline deadline) const {
  for (;;) {
    const int64_t left_ns = std::max<int64_t>(std::chrono::nanoseconds(deadline - Deadline::clock::now()).count(), 0);
    const timespec left{left_ns / 1'000'000'000, left_ns % 1'000'000'000};
    pollfd watched{descriptor_, events, 0};
    const int ready = ppoll(&watched, 1, &left, nullptr);
    if (ready >= 0) return ready > 0;
    if (errno != EINTR) fail(errno);
  }
}

size_t Socket::send_some(std::string_view bytes) const {
  return bytes_moved(send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL));
}

size_t Socket::receive_some(char* into, size_t room) const {
  const ssize_t result = recv(descriptor_, into, room, 0);
  if (result == 0) fail(ECONNRESET);
  return bytes_moved(result);
}

void Socket::send_all(std::string_view bytes, Deadline deadline) const {
  for (;;) {
    bytes.remove_prefix(send_some(bytes));
    if (bytes.empty()) return;
    if (!wait_for(POLLOUT, deadline)) fail(ETIMEDOUT);
  }
}

size_t Socket::receive(char* into, size_t room, Deadline deadline) const {
  while (wait_for(POLLIN, deadline)) {
    if (const size_t count = receive_some(into, room)) return count;
  }
  fail(ETIMEDOUT);
}

}  // namespace sluice
