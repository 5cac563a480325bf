#include "io/net/socket.h"

#include <poll.h>

#include <algorithm>
#include <system_error>

#include "io/net/connect.h"

namespace sluice {
namespace {

[[noreturn]] void fail(int error) { throw std::system_error(error, std::generic_category()); }

size_t bytes_moved(ssize_t result) {
  if (result < 0 && errno != EAGAIN && errno != EINTR) fail(errno);
  return std::max<ssize_t>(result, 0);
}

}  // namespace

Socket::Socket(const Address& server, bool datagrams, Deadline deadline)
    : descriptor_(start_connecting(server, datagrams ? SOCK_DGRAM : SOCK_STREAM)) {
  if (!wait_for(POLLOUT, deadline)) fail(ETIMEDOUT);
  if (const int error = connect_error_of(descriptor()); error != 0) fail(error);
}

bool Socket::wait_for(short events, Deadline deadline) const {
  for (;;) {
    const int64_t left_ns = std::max<int64_t>(std::chrono::nanoseconds(deadline - Deadline::clock::now()).count(), 0);
    const timespec left{left_ns / 1'000'000'000, left_ns % 1'000'000'000};
    pollfd watched{descriptor(), events, 0};
    const int ready = ppoll(&watched, 1, &left, nullptr);
    if (ready >= 0) return ready > 0;
    if (errno != EINTR) fail(errno);
  }
}

size_t Socket::send_some(std::string_view bytes) const {
  return bytes_moved(send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
}

size_t Socket::receive_some(char* into, size_t room) const {
  const ssize_t result = recv(descriptor(), into, room, 0);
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
  const size_t count = receive_or_end(into, room, deadline);
  if (count == 0) fail(ECONNRESET);
  return count;
}

size_t Socket::receive_or_end(char* into, size_t room, Deadline deadline) const {
  while (wait_for(POLLIN, deadline)) {
    const ssize_t result = recv(descriptor(), into, room, 0);
    if (result == 0 || bytes_moved(result) > 0) return result;
  }
  fail(ETIMEDOUT);
}

}  // namespace sluice
