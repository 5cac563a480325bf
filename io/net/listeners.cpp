#include "io/server/listeners.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <charconv>
#include <chrono>
#include <stdexcept>
#include <thread>

#include "io/formats/text.h"
#include "io/server/networks.h"

namespace sluice {
namespace {

constexpr int kBacklog = 4096;
constexpr int kDatagramQueueBytes = 4 << 20;  // the kernel caps it at net.core.rmem_max
constexpr int kPortAttempts = 32;
// A killed server's sockets outlive it for a moment, until the kernel has taken its io_uring apart.
constexpr int kInUseAttempts = 50;
constexpr std::chrono::milliseconds kInUsePause(20);

void set_option(const Descriptor& socket, int level, int name, int value = 1) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

void check(int result) {
  if (result != 0) throw std::system_error(errno, std::generic_category());
}

Descriptor open_socket(const Address& address, int type) {
  return {socket(address.family(), type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "socket"};
}

const char* path_of(const Address& address) { return reinterpret_cast<const sockaddr_un&>(address.storage).sun_path; }

// With SO_REUSEPORT from the start, a second server would silently take half the traffic. So the first socket binds
// without it, which fails if anyone has the port, and only then lets its siblings in.
std::vector<Descriptor> bind_group(Address& address, int type, uint32_t count) {
  std::vector<Descriptor> group;
  while (group.size() < count) {
    const Descriptor& next = group.emplace_back(open_socket(address, type));
    if (group.size() > 1) set_option(next, SOL_SOCKET, SO_REUSEPORT);
    if (type == SOCK_STREAM) {
      set_option(next, SOL_SOCKET, SO_REUSEADDR);
      set_option(next, SOL_SOCKET, SO_KEEPALIVE);
      set_option(next, IPPROTO_TCP, TCP_NODELAY);
    } else {
      set_option(next, SOL_SOCKET, SO_RCVBUF, kDatagramQueueBytes);
      if (!is_loopback(*address.data())) {
        address.family() == AF_INET ? set_option(next, IPPROTO_IP, IP_PKTINFO)
                                    : set_option(next, IPPROTO_IPV6, IPV6_RECVPKTINFO);
      }
    }
    check(bind(next.get(), address.data(), address.size));
    if (type == SOCK_STREAM) check(listen(next.get(), kBacklog));
    if (count > 1) set_option(next, SOL_SOCKET, SO_REUSEPORT);
    address = local_address(next.get());
  }
  return group;
}

}  // namespace

Address Listeners::address_for(const Options& options) {
  const std::string& port = options.port;
  if (port == "off") return {};
  if (port.starts_with("unix:")) return resolve_address(port);
  uint16_t number = 0;
  const auto [end, error] = std::from_chars(port.data(), port.data() + port.size(), number);
  if (error != std::errc{} || end != port.data() + port.size()) {
    throw std::invalid_argument(options.flag + " takes a number up to 65535, off or unix:PATH, not " + printable(port));
  }
  return resolve_address(options.host, number);
}

Listeners::Listeners(const Options& options) : address_(address_for(options)) {
  if (address_.size == 0) return;
  for (int attempt = 1;; ++attempt) {
    try {
      address_.family() == AF_UNIX ? open_unix() : open_internet(options);
      return;
    } catch (const std::system_error& error) {
      const std::string where = printable(to_string(address_));
      if (error.code() != std::errc::address_in_use) {
        throw std::runtime_error("cannot listen on " + where + " for " + options.flag + ": " + error.what());
      }
      if (attempt == kInUseAttempts) {
        throw std::runtime_error(where + " is in use; stop what has it, or choose another " + options.flag);
      }
      streams_.clear();
      std::this_thread::sleep_for(kInUsePause);
    }
  }
}

Listeners::~Listeners() {
  if (is_on() && address_.family() == AF_UNIX) unlink(path_of(address_));
}

void Listeners::open_unix() {
  // A killed server leaves its socket file behind.
  struct stat file {};
  if (lstat(path_of(address_), &file) == 0 && S_ISSOCK(file.st_mode) &&
      connect(open_socket(address_, SOCK_STREAM).get(), address_.data(), address_.size) != 0 && errno == ECONNREFUSED) {
    unlink(path_of(address_));
  }
  const Descriptor& listener = streams_.emplace_back(open_socket(address_, SOCK_STREAM));
  check(bind(listener.get(), address_.data(), address_.size));
  check(listen(listener.get(), kBacklog));
}

void Listeners::open_internet(const Options& options) {
  const Address wanted = address_;
  for (int attempt = 1;; ++attempt, address_ = wanted) {
    streams_ = bind_group(address_, SOCK_STREAM, options.count);
    try {
      if (options.with_datagrams) datagrams_ = bind_group(address_, SOCK_DGRAM, options.count);
      return;
    } catch (const std::system_error&) {
      if (wanted.port() != 0 || attempt == kPortAttempts) throw;  // a free TCP port may be taken for UDP
    }
  }
}

}  // namespace sluice
