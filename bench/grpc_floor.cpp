// The floor under the gRPC port: libnghttp2 on epoll, on loopback. It answers every call with the same OK, decodes no
// message and decides nothing. It prints its address.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <nghttp2/nghttp2.h>
#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/base/descriptor.h"
#include "io/net/address.h"

namespace sluice {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kResponse =
    "\0\0\0\0\x12"              // not compressed, and 18 bytes long
    "\x08\x01"                  // overall_code: OK
    "\x12\x0e\x08\x01"          // one status, OK, with
    "\x12\x04\x08\x3c\x10\x02"  // a limit of 60 a minute,
    "\x18\x3b"                  // 59 remaining
    "\x22\x02\x08\x2d"sv;       // and 45 s until the reset

// libnghttp2 neither copies nor changes the text.
nghttp2_nv literal_field(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) { return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data())); };
  return {bytes(name), bytes(value), name.size(), value.size(),
          NGHTTP2_NV_FLAG_NO_COPY_NAME | NGHTTP2_NV_FLAG_NO_COPY_VALUE};
}

const std::array kHeaders{literal_field(":status", "200"), literal_field("content-type", "application/grpc")};
const std::array kTrailers{literal_field("grpc-status", "0")};

ssize_t give_response(nghttp2_session* session, int32_t stream_id, uint8_t* into, size_t room, uint32_t* flags,
                      nghttp2_data_source*, void*) {
  if (room < kResponse.size() || nghttp2_submit_trailer(session, stream_id, kTrailers.data(), kTrailers.size()) != 0)
    return NGHTTP2_ERR_CALLBACK_FAILURE;
  std::ranges::copy(kResponse, into);
  *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
  return kResponse.size();
}

int answer_if_call_ends(nghttp2_session* session, const nghttp2_frame* frame, void*) {
  const nghttp2_frame_hd& head = frame->hd;
  const bool is_of_call = head.type == NGHTTP2_DATA || head.type == NGHTTP2_HEADERS;
  if (!is_of_call || (head.flags & NGHTTP2_FLAG_END_STREAM) == 0) return 0;
  const nghttp2_data_provider response{.read_callback = give_response};
  return nghttp2_submit_response(session, head.stream_id, kHeaders.data(), kHeaders.size(), &response);
}

class Floor {
 public:
  Floor() {
    const int on = 1;
    setsockopt(listener_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);  // connections inherit it
    const Address any_port = resolve_address("127.0.0.1:0");
    if (bind(listener_.get(), any_port.data(), any_port.size) != 0 || listen(listener_.get(), SOMAXCONN) != 0)
      throw std::system_error(errno, std::generic_category(), "listen");
    watch(listener_.get());
    if (nghttp2_session_callbacks_new(&callbacks_) != 0 || nghttp2_option_new(&options_) != 0) throw std::bad_alloc();
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks_, answer_if_call_ends);
    nghttp2_option_set_no_closed_streams(options_, 1);  // they would be kept only for the sake of priorities
  }

  [[noreturn]] void serve() {
    std::printf("%s\n", to_string(local_address(listener_.get())).c_str());
    std::fflush(stdout);
    for (std::array<epoll_event, 64> events;;) {
      const int count = epoll_wait(epoll_.get(), events.data(), events.size(), -1);
      for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
        const int ready = event.data.fd;
        if (ready == listener_.get()) {
          accept_connection();
        } else if (!exchange(connections_[ready])) {
          connections_[ready] = {};
        }
      }
    }
  }

 private:
  struct EndSession {
    void operator()(nghttp2_session* session) const { nghttp2_session_del(session); }
  };

  struct Connection {
    Descriptor socket;
    std::unique_ptr<nghttp2_session, EndSession> session;
  };

  void watch(int socket) const {
    epoll_event event{.events = EPOLLIN, .data = {.fd = socket}};
    epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket, &event);
  }

  void accept_connection() {
    Descriptor socket(accept(listener_.get(), nullptr, nullptr), "accept");
    nghttp2_session* session = nullptr;
    if (nghttp2_session_server_new2(&session, callbacks_, nullptr, options_) != 0) throw std::bad_alloc();
    const nghttp2_settings_entry most_streams{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, 1024};
    nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, &most_streams, 1);
    watch(socket.get());
    const size_t number = socket.get();
    connections_.resize(std::max(connections_.size(), number + 1));
    connections_[number] = {std::move(socket), {session, {}}};
  }

  // One read, and one write for all that it asked. The socket blocks, so the write is whole. False ends the connection.
  bool exchange(const Connection& connection) {
    nghttp2_session* session = connection.session.get();
    const ssize_t received = recv(connection.socket.get(), input_.data(), input_.size(), 0);
    if (received <= 0 || nghttp2_session_mem_recv(session, input_.data(), received) < 0) return false;
    output_.clear();
    const uint8_t* frame = nullptr;
    while (const ssize_t size = nghttp2_session_mem_send(session, &frame)) {
      if (size < 0) return false;
      output_.append(reinterpret_cast<const char*>(frame), size);
    }
    return output_.empty() || send(connection.socket.get(), output_.data(), output_.size(), MSG_NOSIGNAL) > 0;
  }

  Descriptor listener_{socket(AF_INET, SOCK_STREAM, 0), "socket"};
  Descriptor epoll_{epoll_create1(0), "epoll_create1"};
  nghttp2_session_callbacks* callbacks_ = nullptr;  // these two last as long as the process
  nghttp2_option* options_ = nullptr;
  std::vector<Connection> connections_;  // by the number of the socket
  std::array<uint8_t, 64 * 1024> input_;
  std::string output_;
};

}  // namespace
}  // namespace sluice

int main() { sluice::Floor().serve(); }
