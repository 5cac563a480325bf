#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <vector>

#include "io/base/descriptor.h"
#include "io/loop/datagrams.h"
#include "io/loop/loop.h"
#include "io/loop/stream_sockets.h"
#include "io/net/connect.h"

namespace sluice {
namespace {

// Each ready socket gets one read in a wait, and the kernel rotates those that stay ready, so none can hog the loop.
constexpr size_t kMaxReady = 64;
constexpr size_t kMaxDatagrams = 32;
constexpr size_t kMaxAccepts = 32;

enum class Role : uint32_t { wake, rest, listener, stream, datagrams };

bool would_block() { return errno == EAGAIN || errno == EINTR; }

class EpollLoop final : public Loop, private DatagramJoiner::Sender {
 public:
  EpollLoop() {
    events_.reserve(kMaxReady * kMaxAccepts);
    peers_.reserve(kMaxReady * kMaxAccepts);
    watch(EPOLL_CTL_ADD, Role::wake, wake_.get(), EPOLLIN);
    watch(EPOLL_CTL_ADD, Role::rest, rest_.get(), EPOLLIN);
  }

  ~EpollLoop() override {
    joiner_.flush(datagram_socket_);
    send_queued_datagrams();
    for (size_t socket = 0; socket < streams_.size(); ++socket) {
      if (streams_[socket].is_open) ::close(socket);
    }
  }

  void accept_from(int listener) override { watch(EPOLL_CTL_ADD, Role::listener, listener, EPOLLIN); }

  void receive_datagrams(int socket) override {
    datagram_socket_ = socket;
    accept_joined_datagrams(socket);
    watch(EPOLL_CTL_ADD, Role::datagrams, socket, EPOLLIN);
  }

  void stop_accepting(int listener) override {
    watch(EPOLL_CTL_DEL, Role::listener, listener, 0);
    std::erase(resting_, listener);
  }

  void stop_receiving_datagrams() override { watch(EPOLL_CTL_DEL, Role::datagrams, datagram_socket_, 0); }

  std::span<Event> wait(int timeout_ms) override {
    events_.clear();
    peers_.clear();
    received_bytes_ = 0;
    joiner_.flush(datagram_socket_);
    send_queued_datagrams();
    for (const int socket : closing_) {
      streams_[socket] = {};
      ::close(socket);
      events_.push_back({Event::Kind::closed, socket});
    }
    closing_.clear();
    std::array<epoll_event, kMaxReady> ready;
    const int count = epoll_wait(epoll_.get(), ready.data(), ready.size(), events_.empty() ? timeout_ms : 0);
    for (int at = 0; at < count; ++at) serve(ready[at]);
    return events_;
  }

  void wake() override { eventfd_write(wake_.get(), 1); }

  int connect(const Address& address) override {
    const int socket = start_connecting(address, SOCK_STREAM).release();
    add_stream(socket).is_connecting = true;
    rewatch(socket);
    return socket;
  }

  void open(int socket) override {
    add_stream(socket);
    set_receiving(socket, true);
  }

  void set_receiving(int socket, bool receiving) override {
    streams_[socket].wants_input = receiving;
    rewatch(socket);
  }

  // A failure is left for the next wait to find and report.
  bool send(int socket, std::string_view bytes) override {
    streams_[socket].unsent = bytes;
    write_some(socket);
    rewatch(socket);
    return streams_[socket].unsent.empty();
  }

  void close(int socket) override { closing_.push_back(socket); }

  [[nodiscard]] bool has_news(int socket) const override { return is_ready(socket, streams_[socket].is_connecting); }

  [[nodiscard]] size_t untaken_bytes(int socket) const override {
    return streams_[socket].unsent.size() + bytes_in_send_queue(socket);
  }

  void send_datagram(const Peer& peer, std::string_view bytes) override { joiner_.add(datagram_socket_, peer, bytes); }

 private:
  struct Stream {
    bool is_open = false;
    bool is_connecting = false;
    bool wants_input = false;
    uint32_t watched = 0;
    std::string_view unsent = {};
  };

  Stream& add_stream(int socket) {
    if (streams_.size() <= static_cast<size_t>(socket)) streams_.resize(socket + 1);
    return streams_[socket] = {.is_open = true};
  }

  void watch(int change, Role role, int socket, uint32_t interest) {
    epoll_event event{interest, {.u64 = uint64_t{static_cast<uint32_t>(role)} << 32 | socket}};
    epoll_ctl(epoll_.get(), change, socket, &event);
  }

  // epoll reports a hang-up whether or not it was asked to. So a socket that we want nothing from leaves the set.
  void rewatch(int socket) {
    Stream& stream = streams_[socket];
    const bool wants_output = stream.is_connecting || !stream.unsent.empty();
    const uint32_t interest = (stream.wants_input ? +EPOLLIN : 0) | (wants_output ? +EPOLLOUT : 0);
    if (interest == stream.watched) return;
    watch(stream.watched == 0 ? EPOLL_CTL_ADD
          : interest == 0     ? EPOLL_CTL_DEL
                              : EPOLL_CTL_MOD,
          Role::stream, socket, interest);
    stream.watched = interest;
  }

  void serve(const epoll_event& ready) {
    const auto socket = static_cast<int>(ready.data.u64);
    eventfd_t count = 0;
    switch (static_cast<Role>(ready.data.u64 >> 32)) {
      case Role::stream:
        return serve_stream(socket, ready.events);
      case Role::datagrams:
        return read_datagrams();
      case Role::listener:
        return accept_some(socket);
      case Role::rest:
        for (const int listener : resting_) accept_from(listener);
        resting_.clear();
        [[fallthrough]];
      case Role::wake:
        eventfd_read(socket, &count);
    }
  }

  void accept_some(int listener) {
    for (size_t count = 0; count < kMaxAccepts; ++count) {
      const int socket = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
      if (socket < 0) return would_block() ? void() : rest(listener);
      events_.push_back({Event::Kind::accepted, socket, listener, {}, &peers_.emplace_back(peer_of(socket))});
    }
  }

  void rest(int listener) {
    watch(EPOLL_CTL_DEL, Role::listener, listener, 0);
    resting_.push_back(listener);
    const itimerspec once{.it_value = {0, kAcceptRestMs * 1'000'000L}};
    timerfd_settime(rest_.get(), 0, &once, nullptr);
  }

  // False if the connection has failed.
  bool write_some(int socket) {
    std::string_view& unsent = streams_[socket].unsent;
    const ssize_t count = ::send(socket, unsent.data(), unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count > 0) unsent.remove_prefix(count);
    return count >= 0 || would_block();
  }

  void serve_stream(int socket, uint32_t ready) {
    Stream& stream = streams_[socket];
    if (std::exchange(stream.is_connecting, false)) {
      events_.push_back({.kind = Event::Kind::connected, .socket = socket, .error = connect_error_of(socket)});
    }
    bool is_sound = true;
    if (!stream.unsent.empty() && ready != EPOLLIN) {
      is_sound = write_some(socket);
      if (stream.unsent.empty()) events_.push_back({Event::Kind::sent, socket});
    }
    if (is_sound && stream.wants_input && ready != EPOLLOUT) {
      char* const buffer = stream_bytes_.get() + received_bytes_;
      const ssize_t count = recv(socket, buffer, kReceiveBytes, MSG_DONTWAIT);
      is_sound = count >= 0 || would_block();
      if (count > 0) {
        received_bytes_ += count;
        events_.push_back({.kind = Event::Kind::received, .socket = socket, .bytes = {buffer, size_t(count)}});
      } else if (count == 0) {
        stream.wants_input = false;
        events_.push_back({Event::Kind::ended, socket});
      }
    }
    if (!is_sound) {
      stream.wants_input = false;
      stream.unsent = {};
      events_.push_back({Event::Kind::broken, socket});
    }
    rewatch(socket);
  }

  void read_datagrams() {
    std::array<mmsghdr, kMaxDatagrams> messages;
    std::array<iovec, kMaxDatagrams> parts;
    std::array<sockaddr_in6, kMaxDatagrams> senders;
    std::array<ControlBytes, kMaxDatagrams> controls;
    for (size_t at = 0; at < kMaxDatagrams; ++at) {
      parts[at] = {datagram_bytes_.get() + at * kDatagramReadBytes, kDatagramReadBytes};
      messages[at].msg_hdr = {&senders[at], sizeof senders[at], &parts[at], 1, &controls[at], sizeof controls[at]};
    }
    const int count = recvmmsg(datagram_socket_, messages.data(), messages.size(), MSG_DONTWAIT, nullptr);
    for (int at = 0; at < count; ++at) {
      const std::string_view bytes(static_cast<const char*>(parts[at].iov_base), messages[at].msg_len);
      events_.push_back(datagram_event(messages[at].msg_hdr, bytes, peers_.emplace_back()));
    }
  }

  void queue_datagram(const Peer& peer, std::string_view bytes) override {
    if (!outbox_.has_room(bytes.size())) send_queued_datagrams();
    outbox_.add(peer, bytes);
  }

  // sendmmsg stops at a datagram that cannot be sent, which is then dropped.
  void send_queued_datagrams() override {
    for (std::span<mmsghdr> rest = outbox_.messages(); !rest.empty();) {
      rest = rest.subspan(std::max(1, sendmmsg(datagram_socket_, rest.data(), rest.size(), MSG_DONTWAIT)));
    }
    outbox_.clear();
  }

  Descriptor epoll_{epoll_create1(EPOLL_CLOEXEC), "epoll_create1"};
  Descriptor wake_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd"};
  Descriptor rest_{timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "timerfd_create"};
  int datagram_socket_ = -1;
  std::unique_ptr<char[]> stream_bytes_ = std::make_unique_for_overwrite<char[]>(kMaxReady * kReceiveBytes);
  std::unique_ptr<char[]> datagram_bytes_ = std::make_unique_for_overwrite<char[]>(kMaxDatagrams * kDatagramReadBytes);
  size_t received_bytes_ = 0;
  std::vector<Stream> streams_;  // by socket
  std::vector<int> resting_;
  std::vector<int> closing_;
  std::vector<Event> events_;
  std::vector<Peer> peers_;
  Outbox outbox_;
  DatagramJoiner joiner_{*this};
};

}  // namespace

std::unique_ptr<Loop> make_epoll_loop() { return std::make_unique<EpollLoop>(); }

}  // namespace sluice
