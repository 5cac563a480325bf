// The floor under the server: io_uring on loopback, deciding nothing. It answers what `sluice load` sends with
// "admitted", and prints its port.
//
//   uring_floor udp|http|redis
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string>

#include "io/base/descriptor.h"
#include "io/loop/loop.h"
#include "io/loop/ring.h"
#include "io/net/address.h"
#include "io/protocol/native/wire.h"

namespace sluice {
namespace {

constexpr uint16_t kBufferCount = 256;
constexpr uint64_t kSend = UINT64_MAX;  // any other completion carries its socket

class Floor {
 public:
  explicit Floor(int type) : socket_(socket(AF_INET, type, 0), "socket") {
    const Address any_port = resolve_address("127.0.0.1:0");
    if (bind(socket_.get(), any_port.data(), any_port.size) != 0)
      throw std::system_error(errno, std::generic_category());
  }

  [[noreturn]] void echo_datagrams() {
    const int buffer_bytes = 4 << 20;
    setsockopt(socket_.get(), SOL_SOCKET, SO_RCVBUF, &buffer_bytes, sizeof buffer_bytes);
    msghdr layout{.msg_namelen = sizeof(sockaddr_in)};
    const auto arm = [&] {
      io_uring_sqe& receive = request();
      io_uring_prep_recvmsg_multishot(&receive, socket_.get(), &layout, 0);
      select_buffer(receive, socket_.get());
    };
    arm();
    serve([&](const io_uring_cqe& completion) {
      if (completion.res > 0)
        answer(io_uring_recvmsg_validate(buffers_.take(completion), completion.res, &layout), layout);
      if ((completion.flags & IORING_CQE_F_MORE) == 0) arm();
    });
  }

  // Each request holds the byte `marker` once.
  [[noreturn]] void answer_streams(char marker, std::string_view reply) {
    const int on = 1;
    setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    listen(socket_.get(), SOMAXCONN);
    std::string replies;
    for (size_t count = 0; count < Loop::kReceiveBytes; ++count) replies += reply;
    io_uring_sqe& accept = request();
    io_uring_prep_multishot_accept(&accept, socket_.get(), nullptr, nullptr, 0);
    accept.user_data = socket_.get();
    serve([&](const io_uring_cqe& completion) {
      const auto from = static_cast<int>(completion.user_data);
      if (from == socket_.get()) return receive_from(completion.res);
      if (completion.res <= 0 && completion.res != -ENOBUFS) return static_cast<void>(close(from));
      if (completion.res > 0) {
        const char* bytes = buffers_.take(completion);
        const size_t size = reply.size() * std::count(bytes, bytes + completion.res, marker);
        io_uring_sqe& send = request();
        io_uring_prep_send(&send, from, replies.data(), size, MSG_NOSIGNAL | MSG_WAITALL);
        forget(send);
      }
      if ((completion.flags & IORING_CQE_F_MORE) == 0) receive_from(from);
    });
  }

 private:
  // A reply stays here until it is submitted, which is long before its slot comes round again.
  struct Datagram {
    sockaddr_in to;
    std::array<char, wire::kUnfragmentedBytes> frame;  // zeros after the header read as "admitted"
    iovec piece;
    msghdr message;
  };

  template <class Handler>
  [[noreturn]] void serve(const Handler& handle) {
    std::printf("%s\n", to_string(local_address(socket_.get())).c_str());
    std::fflush(stdout);
    for (;;) {
      io_uring_submit_and_wait(&ring_, 1);
      for (io_uring_cqe* completion = nullptr; io_uring_cq_ready(&ring_) > 0; io_uring_cqe_seen(&ring_, completion)) {
        io_uring_peek_cqe(&ring_, &completion);
        if (completion->user_data != kSend) handle(*completion);
      }
      buffers_.give_back();
    }
  }

  io_uring_sqe& request() {
    if (io_uring_sq_space_left(&ring_) == 0) io_uring_submit(&ring_);
    return *io_uring_get_sqe(&ring_);
  }

  static void forget(io_uring_sqe& send) {
    send.flags |= IOSQE_CQE_SKIP_SUCCESS;
    send.user_data = kSend;
  }

  void select_buffer(io_uring_sqe& receive, int from) {
    buffers_.select_for(receive);
    receive.user_data = from;
  }

  void receive_from(int connection) {
    if (connection < 0) return;
    io_uring_sqe& receive = request();
    io_uring_prep_recv_multishot(&receive, connection, nullptr, 0, 0);
    select_buffer(receive, connection);
  }

  void answer(io_uring_recvmsg_out* received, msghdr& layout) {
    const auto* payload = static_cast<const char*>(io_uring_recvmsg_payload(received, &layout));
    auto header = wire::Reader({payload, received->payloadlen}).get<wire::Header>();
    header.type = wire::Type::answers;
    header.length = wire::kHeaderBytes + header.count * wire::kAnswerBytes;
    if (header.length > wire::kUnfragmentedBytes) return;
    Datagram& reply = datagrams_[sent_++ % datagrams_.size()];
    std::memcpy(&reply.to, io_uring_recvmsg_name(received), sizeof reply.to);
    wire::put(reply.frame.data(), header);
    reply.piece = {reply.frame.data(), header.length};
    reply.message = {.msg_name = &reply.to, .msg_namelen = sizeof reply.to, .msg_iov = &reply.piece, .msg_iovlen = 1};
    io_uring_sqe& send = request();
    io_uring_prep_sendmsg(&send, socket_.get(), &reply.message, MSG_DONTWAIT);
    forget(send);
  }

  Descriptor socket_;
  Ring ring_;
  BufferRing buffers_{ring_, 0, kBufferCount, Loop::kReceiveBytes};
  std::vector<Datagram> datagrams_ = std::vector<Datagram>(2 * ring_.sq.ring_entries);
  size_t sent_ = 0;
};

}  // namespace
}  // namespace sluice

int main(int argc, char** argv) {
  using sluice::Floor;
  const std::string_view mode = argc == 2 ? argv[1] : "";
  if (mode == "udp") Floor(SOCK_DGRAM).echo_datagrams();
  if (mode == "http") Floor(SOCK_STREAM).answer_streams('?', "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
  if (mode == "redis") Floor(SOCK_STREAM).answer_streams('*', "*4\r\n+admitted\r\n:0\r\n:11\r\n:1499\r\n");
  std::fputs("usage: uring_floor udp|http|redis\n", stderr);
  return 2;
}
