#include "io/cluster/socket_network.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <utility>

#include "io/net/connect.h"

namespace sluice::cluster {
namespace {

// A link to a machine that has vanished ends after this long with bytes unacknowledged.
constexpr int kGiveUpMs = 10'000;

// Looking up a name could block, so nodes give their addresses in numbers.
bool is_numeric(std::string_view address) {
  return address.starts_with('[') || address.find_first_not_of("0123456789.:") == std::string_view::npos;
}

}  // namespace

LinkId SocketNetwork::dial(const std::string& address) {
  try {
    if (is_numeric(address)) {
      Descriptor descriptor = start_connecting(resolve_address(address), SOCK_STREAM);
      // Closing it drops what is unsent. The kernel would otherwise deliver that when a split heals, long after the
      // request was made again elsewhere.
      const linger at_once{.l_onoff = 1, .l_linger = 0};
      setsockopt(descriptor.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
      return add(std::move(descriptor));
    }
  } catch (const std::exception&) {
    // The caller hears of it as of any other dial that fails.
  }
  sockets_[++last_link_].has_failed = true;
  return last_link_;
}

LinkId SocketNetwork::add(Descriptor descriptor) {
  const int on = 1;
  setsockopt(descriptor.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(descriptor.get(), IPPROTO_TCP, TCP_USER_TIMEOUT, &kGiveUpMs, sizeof kGiveUpMs);
  sockets_[++last_link_].descriptor = std::move(descriptor);
  return last_link_;
}

size_t SocketNetwork::send_some(Socket& socket, std::string_view bytes) {
  const ssize_t count = ::send(socket.descriptor.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  socket.has_failed |= count < 0 && errno != EAGAIN;
  return count < 0 ? 0 : count;
}

void SocketNetwork::send(LinkId link, std::string_view bytes) {
  const auto found = sockets_.find(link);
  if (found == sockets_.end()) return;
  Socket& socket = found->second;
  if (socket.unsent.empty()) bytes.remove_prefix(send_some(socket, bytes));
  socket.unsent.append(bytes);
}

size_t SocketNetwork::unsent_bytes(LinkId link) const {
  const auto found = sockets_.find(link);
  return found != sockets_.end() ? found->second.unsent.size() : 0;
}

void SocketNetwork::set_reading(LinkId link, bool reads) {
  if (const auto found = sockets_.find(link); found != sockets_.end()) found->second.reads = reads;
}

void SocketNetwork::wait(int timeout_ms) {
  watched_.assign({{wake_, POLLIN, 0}, {std::exchange(rests_listener_, false) ? -1 : listener_, POLLIN, 0}});
  watched_links_.clear();
  for (const auto& [link, socket] : sockets_) {
    if (socket.has_failed) timeout_ms = 0;
    const auto wanted = static_cast<int16_t>((socket.reads ? POLLIN : 0) | (socket.unsent.empty() ? 0 : POLLOUT));
    watched_.push_back({socket.descriptor.get(), wanted, 0});
    watched_links_.push_back(link);
  }
  poll(watched_.data(), watched_.size(), timeout_ms);
  if (eventfd_t count = 0; watched_[0].revents != 0) eventfd_read(wake_, &count);
}

void SocketNetwork::deliver(NetworkEvents& events) {
  for (size_t at = 0; at < watched_links_.size(); ++at) serve(watched_links_[at], watched_[2 + at].revents, events);
  if (watched_[1].revents == 0) return;
  const int accepted = accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  rests_listener_ = accepted < 0;  // for want of descriptors, it would be ready again at once
  if (accepted >= 0) events.on_accepted(add({accepted, "accept"}));
}

// What a peer sent before it went is still read, since that may be the leader's last round of changes.
void SocketNetwork::serve(LinkId link, int16_t happened, NetworkEvents& events) {
  const auto found = sockets_.find(link);
  if (found == sockets_.end()) return;
  Socket& socket = found->second;
  if ((happened & POLLOUT) != 0) {
    socket.unsent.consume(send_some(socket, socket.unsent.view()));
    if (socket.unsent.empty() && socket.unsent.capacity() > kMaxIdleBufferBytes) socket.unsent = {};
  }
  if ((happened & ~POLLOUT) == 0 && !socket.has_failed) return;
  const ssize_t count = recv(socket.descriptor.get(), received_.get(), kReadBytes, MSG_DONTWAIT);
  if (count > 0) return events.on_bytes(link, {received_.get(), static_cast<size_t>(count)});
  if (count < 0 && errno == EAGAIN && !socket.has_failed) return;
  sockets_.erase(found);
  events.on_closed(link);
}

}  // namespace sluice::cluster
