#include "io/net/listeners.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

#include <chrono>
#include <stdexcept>
#include <thread>

#include "io/base/text.h"
#include "io/net/networks.h"
#include "tables/read_integer.h"

namespace sluice {
namespace {

constexpr int kBacklog = 4096;
constexpr int kDatagramQueueBytes = 4 << 20;  // the kernel caps it at net.core.rmem_max
constexpr int kPortAttempts = 32;
// A killed server's sockets stay bound briefly, until the kernel has torn down its io_uring, so binding is retried.
constexpr int kInUseAttempts = 50;
constexpr std::chrono::milliseconds kInUsePause(20);

void set_option(int socket, int level, int name, int value = 1) {
  setsockopt(socket, level, name, &value, sizeof value);
}

void set_datagram_options(int socket, const Address& address) {
  int queue_bytes = 0;  // a socket unit may have given it more than this process could
  socklen_t size = sizeof queue_bytes;
  getsockopt(socket, SOL_SOCKET, SO_RCVBUF, &queue_bytes, &size);
  if (queue_bytes < 2 * kDatagramQueueBytes) set_option(socket, SOL_SOCKET, SO_RCVBUF, kDatagramQueueBytes);
  if (is_loopback(*address.data())) return;
  address.family() == AF_INET ? set_option(socket, IPPROTO_IP, IP_PKTINFO)
                              : set_option(socket, IPPROTO_IPV6, IPV6_RECVPKTINFO);
}

Descriptor take_over(int passed) {
  fcntl(passed, F_SETFL, fcntl(passed, F_GETFL) | O_NONBLOCK);
  return {passed, "a passed socket"};
}

void check(int result) {
  if (result != 0) throw std::system_error(errno, std::generic_category());
}

Descriptor open_socket(const Address& address, int type) {
  return {socket(address.family(), type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "socket"};
}

// Binds `count` sockets to one port. If all had SO_REUSEPORT from the start, a second server could bind too, and would
// silently take half the traffic. So the first socket binds without that option, which fails if the port is in use, and
// only then sets it so that the others can join.
std::vector<Descriptor> bind_group(Address& address, int type, uint32_t count) {
  std::vector<Descriptor> group;
  while (group.size() < count) {
    const Descriptor& next = group.emplace_back(open_socket(address, type));
    if (group.size() > 1) set_option(next.get(), SOL_SOCKET, SO_REUSEPORT);
    if (type == SOCK_STREAM) {
      set_option(next.get(), SOL_SOCKET, SO_REUSEADDR);
      set_stream_options(next.get());
    } else {
      set_datagram_options(next.get(), address);
    }
    check(bind(next.get(), address.data(), address.size));
    if (type == SOCK_STREAM) check(listen(next.get(), kBacklog));
    if (count > 1) set_option(next.get(), SOL_SOCKET, SO_REUSEPORT);
    address = local_address(next.get());
  }
  return group;
}

}  // namespace

void set_stream_options(int socket) {
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE);
  set_option(socket, IPPROTO_TCP, TCP_NODELAY);
}

Address Listeners::address_for(const Options& options) {
  if (options.passed_stream >= 0) return local_address(options.passed_stream);
  if (options.passed_datagrams >= 0) return local_address(options.passed_datagrams);
  const std::string& port = options.port;
  if (port == "off") return {};
  if (port.starts_with("unix:")) return resolve_address(port);
  uint16_t number = 0;
  if (!read_integer(port, number)) {
    throw std::invalid_argument(options.flag + " takes a number up to 65535, off or unix:PATH, not " + printable(port));
  }
  return resolve_address(options.host, number);
}

Listeners::Listeners(const Options& options)
    : address_(address_for(options)),
      has_passed_stream_(options.passed_stream >= 0),
      has_passed_datagrams_(options.passed_datagrams >= 0) {
  if (address_.size == 0) return;
  if (has_passed_stream_) {
    set_stream_options(streams_.emplace_back(take_over(options.passed_stream)).get());
    if (address_.family() == AF_UNIX) return;
  }
  if (has_passed_datagrams_)
    set_datagram_options(datagrams_.emplace_back(take_over(options.passed_datagrams)).get(), address_);
  for (int attempt = 1;; ++attempt) {
    try {
      address_.family() == AF_UNIX ? open_unix(options.access) : open_internet(options);
      return;
    } catch (const std::system_error& error) {
      const std::string where = printable(to_string(address_));
      if (error.code() != std::errc::address_in_use) {
        const bool is_absent = error.code() == std::errc::address_not_available;
        throw std::runtime_error("cannot listen on " + where + " for " + options.flag + ": " + error.what() +
                                 (is_absent ? "; no network interface has that address yet" : ""));
      }
      if (attempt == kInUseAttempts) {
        throw std::runtime_error(where + " is in use; stop what has it, or choose another " + options.flag);
      }
      if (!has_passed_stream_) streams_.clear();
      std::this_thread::sleep_for(kInUsePause);
    }
  }
}

Listeners::~Listeners() {
  if (is_on() && !has_passed_stream_ && address_.family() == AF_UNIX) unlink(address_.path());
}

void Listeners::open_unix(const SocketAccess& access) {
  // A killed server leaves its socket file behind. Remove the file if nothing listens on it.
  struct stat file {};
  if (lstat(address_.path(), &file) == 0 && S_ISSOCK(file.st_mode) &&
      connect(open_socket(address_, SOCK_STREAM).get(), address_.data(), address_.size) != 0 && errno == ECONNREFUSED) {
    unlink(address_.path());
  }
  const Descriptor& listener = streams_.emplace_back(open_socket(address_, SOCK_STREAM));
  // Linux creates the file with the socket's own mode, so it is closed to other users until it has its group.
  if (access.mode) check(fchmod(listener.get(), *access.mode & S_IRWXU));
  check(bind(listener.get(), address_.data(), address_.size));
  try {
    grant_socket_access(address_.path(), access);
    check(listen(listener.get(), kBacklog));
  } catch (const std::exception&) {
    unlink(address_.path());
    throw;
  }
}

void Listeners::open_internet(const Options& options) {
  const Address wanted = address_;
  for (int attempt = 1;; ++attempt, address_ = wanted) {
    if (!has_passed_stream_) streams_ = bind_group(address_, SOCK_STREAM, options.count);
    try {
      if (options.with_datagrams && !has_passed_datagrams_)
        datagrams_ = bind_group(address_, SOCK_DGRAM, options.count);
      return;
    } catch (const std::system_error&) {
      // The port that the kernel chose for TCP may be in use for UDP.
      if (wanted.port() != 0 || attempt == kPortAttempts) throw;
    }
  }
}

}  // namespace sluice
