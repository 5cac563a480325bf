#include <poll.h>
#include <sys/eventfd.h>

#include <utility>
#include <vector>

#include "io/base/descriptor.h"
#include "io/loop/datagrams.h"
#include "io/loop/loop.h"
#include "io/loop/ring.h"
#include "io/loop/socket_queue.h"
#include "io/loop/stream_sockets.h"
#include "io/net/connect.h"

namespace sluice {
namespace {

constexpr uint16_t kStreamBuffers = 128;
constexpr uint16_t kDatagramBuffers = 64;
constexpr size_t kMaxEvents = 512;

// A stream's receive reads once, and the next wait starts another. A multishot receive would go on until its socket was
// empty, so one client could fill every buffer of a turn. Two kinds of socket probably have input already, and a wait
// starts only so many of each, oldest first. That keeps turns short, and leaves buffers for all the others.
constexpr size_t kMaxStarvedPerWait = 64;
constexpr size_t kMaxBusyPerWait = 32;
static_assert(kMaxStarvedPerWait + kMaxBusyPerWait < kStreamBuffers);

// A request's user data is its job and its socket.
enum class Job : uint32_t { ignore, wake, accept, rest, connect, receive, send, receive_datagram };
constexpr uint64_t tag_of(Job job, int socket) { return uint64_t{static_cast<uint32_t>(job)} << 32 | socket; }

class UringLoop final : public Loop, private DatagramJoiner::Sender {
 public:
  UringLoop() {
    events_.reserve(kMaxEvents);
    peers_.reserve(kMaxEvents);
    await_wake();
  }

  ~UringLoop() override {
    joiner_.flush(datagram_socket_);
    io_uring_submit(&ring_);
    for (size_t socket = 0; socket < streams_.size(); ++socket) {
      if (!streams_[socket].is_open) continue;
      shutdown(socket, SHUT_RDWR);
      ::close(socket);
    }
    // Left to the ring's exit, the requests would hold their ports for a while after the process has gone.
    io_uring_sync_cancel_reg everything{.fd = -1, .flags = IORING_ASYNC_CANCEL_ANY, .timeout = {.tv_sec = 1}};
    io_uring_register_sync_cancel(&ring_, &everything);
    io_uring_get_events(&ring_);
  }

  void accept_from(int listener) override {
    io_uring_prep_multishot_accept(request(Job::accept, listener), listener, nullptr, nullptr, SOCK_CLOEXEC);
  }

  void receive_datagrams(int socket) override {
    datagram_socket_ = socket;
    accept_joined_datagrams(socket);
    await_datagrams();
  }

  // A listener has an accept or a rest in flight at all times, and is stopped when that has ended.
  void stop_accepting(int listener) override {
    stopping_.push_back(listener);
    cancel(Job::accept, listener);
    cancel(Job::rest, listener);
  }

  void stop_receiving_datagrams() override {
    stopping_.push_back(datagram_socket_);
    cancel(Job::receive_datagram, datagram_socket_);
  }

  [[nodiscard]] bool is_stopping_a_socket() const override { return !stopping_.empty(); }

  std::span<Event> wait(int timeout_ms) override {
    events_.clear();
    peers_.clear();
    joiner_.flush(datagram_socket_);
    stream_buffers_.give_back();
    datagram_buffers_.give_back();
    start_receives(starved_, kMaxStarvedPerWait, 0);
    start_receives(busy_, kMaxBusyPerWait, 0);
    start_receives(drained_, SIZE_MAX, IORING_RECVSEND_POLL_FIRST);
    finish_closing();
    if (timeout_ms == 0 || !events_.empty() || !starved_.empty() || !busy_.empty()) {
      io_uring_submit_and_get_events(&ring_);
    } else if (timeout_ms == kForever) {
      io_uring_submit_and_wait(&ring_, 1);
    } else {
      __kernel_timespec timeout{timeout_ms / 1000, timeout_ms % 1000 * 1'000'000LL};
      io_uring_cqe* first = nullptr;
      io_uring_submit_and_wait_timeout(&ring_, &first, 1, &timeout, nullptr);
    }
    if (io_uring_sq_ready(&ring_) == 0) outbox_.clear();
    unsigned head = 0;
    unsigned seen = 0;
    const io_uring_cqe* completion = nullptr;
    io_uring_for_each_cqe(&ring_, head, completion) {
      if (events_.size() >= kMaxEvents) break;
      complete(*completion);
      ++seen;
    }
    io_uring_cq_advance(&ring_, seen);
    return events_;
  }

  void wake() override { eventfd_write(wake_.get(), 1); }

  int connect(const Address& address) override {
    const int socket = start_connecting(address, SOCK_STREAM).release();
    add_stream(socket).is_connecting = true;
    io_uring_prep_poll_add(request(Job::connect, socket), socket, POLLOUT);
    return socket;
  }

  void open(int socket) override {
    add_stream(socket);
    set_receiving(socket, true);
  }

  void set_receiving(int socket, bool receiving) override {
    streams_[socket].wants_input = receiving;
    queue_receive(socket, drained_);
  }

  bool send(int socket, std::string_view bytes) override {
    streams_[socket].unsent = bytes;
    io_uring_prep_send(request(Job::send, socket), socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    return false;
  }

  void close(int socket) override {
    Stream& stream = streams_[socket];
    stream.wants_input = false;
    stream.is_closing = true;
    io_uring_prep_cancel_fd(request(Job::ignore, socket), socket, IORING_ASYNC_CANCEL_ALL);
    closing_.push_back(socket);
  }

  // The kernel may have done the reading already, in a completion that no wait has taken yet.
  [[nodiscard]] bool has_news(int socket) const override {
    unsigned head = 0;
    const io_uring_cqe* completion = nullptr;
    io_uring_for_each_cqe(&ring_, head, completion) {
      if (completion->user_data == tag_of(Job::receive, socket)) return true;
    }
    return io_uring_cq_has_overflow(&ring_) || is_ready(socket, streams_[socket].is_connecting);
  }

  [[nodiscard]] size_t untaken_bytes(int socket) const override {
    return streams_[socket].unsent.size() + bytes_in_send_queue(socket);
  }

  void send_datagram(const Peer& peer, std::string_view bytes) override { joiner_.add(datagram_socket_, peer, bytes); }

 private:
  struct Stream {
    bool is_open = false;
    bool is_connecting = false;
    bool is_closing = false;
    bool wants_input = false;
    bool is_receiving = false;     // it has a receive in flight, or stands in a queue for one
    std::string_view unsent = {};  // not empty while a send is in flight
  };

  Stream& add_stream(int socket) {
    if (streams_.size() <= static_cast<size_t>(socket)) streams_.resize(socket + 1);
    for (SocketQueue* queue : {&starved_, &busy_, &drained_}) queue->make_room_for(socket);
    return streams_[socket] = {.is_open = true};
  }

  void submit() {
    while (io_uring_sq_ready(&ring_) > 0) io_uring_submit(&ring_);
  }

  // The caller prepares the request afterwards, which is safe because liburing's io_uring_prep_… keep the user data.
  io_uring_sqe* request(Job job, int socket) {
    if (io_uring_sq_space_left(&ring_) == 0) submit();
    io_uring_sqe* const next = io_uring_get_sqe(&ring_);
    io_uring_sqe_set_data64(next, tag_of(job, socket));
    return next;
  }

  void cancel(Job job, int socket) { io_uring_prep_cancel64(request(Job::ignore, socket), tag_of(job, socket), 0); }

  // For a socket whose request has ended: whether it is to get no other.
  bool finish_stopping(int socket) { return std::erase(stopping_, socket) > 0; }

  void await_wake() { io_uring_prep_read(request(Job::wake, 0), wake_.get(), &wake_count_, sizeof wake_count_, 0); }

  void await_datagrams() {
    io_uring_sqe* const receive = request(Job::receive_datagram, datagram_socket_);
    io_uring_prep_recvmsg_multishot(receive, datagram_socket_, &datagram_shape_, 0);
    datagram_buffers_.select_for(*receive);
  }

  // MSG_DONTWAIT makes the send succeed or fail during submission, which frees the outbox.
  void queue_datagram(const Peer& peer, std::string_view bytes) override {
    if (!outbox_.has_room(bytes.size())) send_queued_datagrams();
    io_uring_sqe* const send = request(Job::ignore, datagram_socket_);
    io_uring_prep_sendmsg(send, datagram_socket_, &outbox_.add(peer, bytes).msg_hdr, MSG_DONTWAIT);
    send->flags |= IOSQE_CQE_SKIP_SUCCESS;
  }

  void send_queued_datagrams() override {
    if (!outbox_.messages().empty()) submit();
    outbox_.clear();
  }

  void queue_receive(int socket, SocketQueue& queue) {
    Stream& stream = streams_[socket];
    if (stream.wants_input && !std::exchange(stream.is_receiving, true)) queue.push(socket);
  }

  void start_receives(SocketQueue& queue, size_t max_count, uint16_t receive_flags) {
    for (size_t count = 0; count < max_count && !queue.empty(); ++count) {
      const int socket = queue.pop();
      Stream& stream = streams_[socket];
      stream.is_receiving = stream.wants_input;
      if (!stream.is_receiving) continue;
      io_uring_sqe* const receive = request(Job::receive, socket);
      io_uring_prep_recv(receive, socket, nullptr, kReceiveBytes, 0);
      receive->ioprio = receive_flags;
      stream_buffers_.select_for(*receive);
    }
  }

  // A descriptor is closed, and so can be reused, only when no request refers to it.
  void finish_closing() {
    if (closing_.empty()) return;
    submit();
    std::erase_if(closing_, [&](int socket) {
      Stream& stream = streams_[socket];
      if (stream.is_connecting || stream.is_receiving || !stream.unsent.empty()) return false;
      stream = {};
      ::close(socket);
      events_.push_back({Event::Kind::closed, socket});
      return true;
    });
  }

  void complete(const io_uring_cqe& completion) {
    const auto socket = static_cast<int>(completion.user_data);
    switch (static_cast<Job>(completion.user_data >> 32)) {
      case Job::receive:
        return complete_receive(socket, completion);
      case Job::send:
        return complete_send(socket, completion.res);
      case Job::receive_datagram:
        return complete_datagram(completion);
      case Job::accept:
        return complete_accept(socket, completion);
      case Job::connect:
        return complete_connect(socket, completion.res);
      case Job::rest:
        return finish_stopping(socket) ? void() : accept_from(socket);
      case Job::wake:
        return await_wake();
      case Job::ignore:
        return;
    }
  }

  static bool is_last(const io_uring_cqe& completion) { return (completion.flags & IORING_CQE_F_MORE) == 0; }
  static bool has_buffer(const io_uring_cqe& completion) { return (completion.flags & IORING_CQE_F_BUFFER) != 0; }

  void complete_accept(int listener, const io_uring_cqe& completion) {
    if (completion.res >= 0) {
      const Peer& peer = peers_.emplace_back(peer_of(completion.res));
      events_.push_back({Event::Kind::accepted, completion.res, listener, {}, &peer});
    }
    if (!is_last(completion) || finish_stopping(listener)) return;
    if (completion.res >= 0) return accept_from(listener);
    io_uring_prep_timeout(request(Job::rest, listener), &accept_rest_, 0, 0);
  }

  void complete_connect(int socket, int result) {
    streams_[socket].is_connecting = false;
    if (streams_[socket].is_closing) return;
    const int error = result < 0 ? -result : connect_error_of(socket);
    events_.push_back({.kind = Event::Kind::connected, .socket = socket, .error = error});
  }

  void complete_receive(int socket, const io_uring_cqe& completion) {
    Stream& stream = streams_[socket];
    const char* const bytes = has_buffer(completion) ? stream_buffers_.take(completion) : nullptr;
    const int result = completion.res;
    stream.is_receiving = false;
    if (stream.is_closing) return;
    if (result > 0) {
      const bool has_more = size_t(result) == kReceiveBytes && (completion.flags & IORING_CQE_F_SOCK_NONEMPTY) != 0;
      events_.push_back(
          {.kind = Event::Kind::received, .socket = socket, .bytes = {bytes, size_t(result)}, .has_more = has_more});
      queue_receive(socket, has_more ? busy_ : drained_);
    } else if (result == -ENOBUFS) {
      queue_receive(socket, starved_);
    } else {
      stream.wants_input = false;
      events_.push_back({result == 0 ? Event::Kind::ended : Event::Kind::broken, socket});
    }
  }

  void complete_send(int socket, int result) {
    Stream& stream = streams_[socket];
    const std::string_view unsent = std::exchange(stream.unsent, {});
    if (stream.is_closing) return;
    if (result > 0 && static_cast<size_t>(result) < unsent.size()) {
      send(socket, unsent.substr(result));
    } else {
      events_.push_back({result > 0 ? Event::Kind::sent : Event::Kind::broken, socket});
    }
  }

  // The buffer holds a header, room for the sender and for ancillary data, and then the datagram.
  void complete_datagram(const io_uring_cqe& completion) {
    if (is_last(completion) && !finish_stopping(datagram_socket_)) await_datagrams();
    if (!has_buffer(completion)) return;
    auto* const header =
        io_uring_recvmsg_validate(datagram_buffers_.take(completion), completion.res, &datagram_shape_);
    if (header == nullptr) return;
    auto* const name = static_cast<char*>(io_uring_recvmsg_name(header));
    const msghdr received{.msg_name = name,
                          .msg_namelen = header->namelen,
                          .msg_control = name + datagram_shape_.msg_namelen,
                          .msg_controllen = header->controllen};
    const std::string_view bytes(static_cast<const char*>(io_uring_recvmsg_payload(header, &datagram_shape_)),
                                 io_uring_recvmsg_payload_length(header, completion.res, &datagram_shape_));
    events_.push_back(datagram_event(received, bytes, peers_.emplace_back()));
  }

  Ring ring_;
  BufferRing stream_buffers_{ring_, 0, kStreamBuffers, kReceiveBytes};
  BufferRing datagram_buffers_{ring_, 1, kDatagramBuffers, kDatagramReadBytes};
  Descriptor wake_{eventfd(0, EFD_CLOEXEC), "eventfd"};
  uint64_t wake_count_ = 0;
  __kernel_timespec accept_rest_{0, kAcceptRestMs * 1'000'000LL};
  int datagram_socket_ = -1;
  msghdr datagram_shape_{.msg_namelen = CMSG_ALIGN(sizeof(sockaddr_in6)), .msg_controllen = sizeof(ControlBytes)};
  std::vector<Stream> streams_;  // by socket
  SocketQueue starved_;          // their last receive found no buffer
  SocketQueue busy_;             // their last receive left input behind
  SocketQueue drained_;          // the rest of those that need a receive
  std::vector<int> closing_;
  std::vector<int> stopping_;  // listeners and the datagram socket, until their last completion
  std::vector<Event> events_;
  std::vector<Peer> peers_;
  Outbox outbox_;
  DatagramJoiner joiner_{*this};
};

}  // namespace

std::unique_ptr<Loop> make_uring_loop() { return std::make_unique<UringLoop>(); }

}  // namespace sluice
