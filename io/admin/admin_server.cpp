#include "io/admin/admin_server.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <pthread.h>

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <list>
#include <mutex>
#include <thread>
#include <utility>

#include "io/admin/http_message.h"

namespace sluice {
namespace {

namespace asio = boost::asio;
using Clock = std::chrono::steady_clock;
using Error = boost::system::error_code;
using Socket = asio::generic::stream_protocol::socket;

// The way in from other threads, which may still hold it after the server has gone.
struct Inbox {
  std::mutex mutex;
  asio::io_context* loop = nullptr;

  void post(std::function<void()> work) {
    const std::lock_guard lock(mutex);
    if (loop != nullptr) asio::post(*loop, std::move(work));
  }
};

class Connection;
using Connections = std::list<std::shared_ptr<Connection>>;

// What the connections share. Each is in one of the two lists until it closes.
struct Port {
  AdminAccess access;
  AdminHandler handler;
  AdminLimits limits;
  std::shared_ptr<Inbox> inbox = std::make_shared<Inbox>();
  Connections awaiting_client = {};  // longest first; these give way at a limit
  Connections awaiting_handler = {};
  size_t buffered_bytes = 0;
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Port& port, asio::io_context& loop, int fd)
      : port_(port), socket_(loop, {AF_UNSPEC, 0}, fd), timer_(loop) {}

  void start() {
    place_ = list_->insert(list_->end(), shared_from_this());
    await_request();
  }

  [[nodiscard]] Clock::duration waited() const { return Clock::now() - since_; }

  // Closes at once, saying why unless a reply is under way.
  void cut_off(unsigned status, std::string_view code, std::string_view message) {
    if (!is_replying_) send_if_room(format_response(admin_error(status, code, message), {}));
    close();
  }

 private:
  using Step = void (Connection::*)(size_t byte_count);

  // A completion handler that takes the next step, or closes after an error.
  std::function<void(Error, size_t)> then(Step step) {
    return [self = shared_from_this(), step](Error error, size_t byte_count) {
      if (error || !self->socket_.is_open()) return self->close();
      ((*self).*step)(byte_count);
    };
  }

  void await_request() {
    await_client(input_.empty() ? port_.limits.idle_time : port_.limits.transfer_time);
    parse();
  }

  void on_received(size_t byte_count) {
    if (!reader_) await_client(port_.limits.transfer_time);
    input_.append(chunk_.data(), byte_count);
    buffered_bytes_ += byte_count;
    port_.buffered_bytes += byte_count;
    for (auto next = port_.awaiting_client.begin(); port_.buffered_bytes > port_.limits.buffered_bytes;) {
      Connection& slowest = **next++;
      if (slowest.buffered_bytes_ == 0) continue;
      slowest.cut_off(503, "TooMuchBuffered",
                      fmt::format("unfinished requests are limited to {} bytes in all", port_.limits.buffered_bytes));
    }
    if (socket_.is_open()) parse();
  }

  void parse() {
    using Progress = RequestReader::Progress;
    if (!reader_ && !input_.empty()) reader_.emplace();
    Progress progress = reader_ ? reader_->read(input_) : Progress::kNeedsMore;
    if (progress == Progress::kHeader) {
      if (!asks_for_health()) {
        if (const auto refusal = port_.access.refusal(reader_->caller, reader_->request)) {
          return reply(*refusal, {.with_body = reader_->style.with_body});
        }
      }
      if (reader_->expects_continue) send_if_room("HTTP/1.1 100 Continue\r\n\r\n");
      progress = reader_->read(input_);
    }
    if (progress == Progress::kRefused) return reply(reader_->refusal, {});
    if (progress == Progress::kComplete) return dispatch();
    socket_.async_read_some(asio::buffer(chunk_), then(&Connection::on_received));
  }

  [[nodiscard]] bool asks_for_health() const {
    return reader_->request.method == "GET" && reader_->request.path == "/healthz";
  }

  void dispatch() {
    const ReplyStyle style = reader_->style;
    if (asks_for_health()) return reply({200, "ok\n", "text/plain"}, style);
    AdminRequest request = std::move(reader_->request);
    if (const size_t limit = port_.limits.pending_changes;
        request.method != "GET" && port_.awaiting_handler.size() >= limit) {
      return reply(admin_error(503, "TooManyPending", fmt::format("at most {} requests can wait for an answer", limit)),
                   style);
    }
    forget_request();
    await_handler();
    try {
      port_.handler(std::move(request), responder(style));
    } catch (const std::exception& error) {
      reply(admin_error(500, "InternalError", error.what()), {.with_body = style.with_body});
    }
  }

  Respond responder(ReplyStyle style) {
    return [inbox = port_.inbox, weak = weak_from_this(), style, turn = reply_count_](AdminResponse response) {
      inbox->post([weak, style, turn, response = std::move(response)] {
        const auto self = weak.lock();
        if (self && self->socket_.is_open() && self->reply_count_ == turn) self->reply(response, style);
      });
    };
  }

  void reply(const AdminResponse& response, ReplyStyle style) {
    ++reply_count_;
    is_replying_ = true;
    output_ = format_response(response, style);
    forget_request();
    socket_.cancel();
    await_client(port_.limits.transfer_time);
    asio::async_write(socket_, asio::buffer(output_),
                      then(style.keep_alive ? &Connection::on_sent : &Connection::on_last_sent));
  }

  void on_sent(size_t) {
    is_replying_ = false;
    std::string().swap(output_);
    await_request();
  }

  // Closing with input unread would reset the connection, and the client could lose the reply.
  void on_last_sent(size_t) {
    ::shutdown(socket_.native_handle(), SHUT_WR);
    std::string().swap(output_);
    discard_input(0);
  }

  void discard_input(size_t) { socket_.async_read_some(asio::buffer(chunk_), then(&Connection::discard_input)); }

  void await_client(Clock::duration limit) {
    move_to(port_.awaiting_client);
    timer_.expires_after(limit);
    timer_.async_wait([weak = weak_from_this()](Error) {
      const auto self = weak.lock();
      if (self && self->timer_.expiry() <= Clock::now()) self->on_timeout();
    });
  }

  void on_timeout() {
    if (!reader_) return close();
    cut_off(408, "RequestTimeout",
            fmt::format("a request must arrive within {} ms", port_.limits.transfer_time.count()));
  }

  // There is no time limit while the client stays. One that has hung up may still be reading, so it gets a little
  // longer.
  void await_handler() {
    move_to(port_.awaiting_handler);
    timer_.expires_at(Clock::time_point::max());
    socket_.async_receive(asio::buffer(chunk_), Socket::message_peek,
                          [self = shared_from_this(), turn = reply_count_](Error error, size_t) {
                            if (!error || !self->socket_.is_open() || self->reply_count_ != turn) return;
                            self->await_client(self->port_.limits.transfer_time);
                          });
  }

  void move_to(Connections& list) {
    list.splice(list.end(), *list_, place_);
    list_ = &list;
    since_ = Clock::now();
  }

  void forget_request() {
    reader_.reset();
    input_.shrink_to_fit();
    port_.buffered_bytes -= std::exchange(buffered_bytes_, 0);
  }

  void send_if_room(std::string_view bytes) {
    ::send(socket_.native_handle(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  }

  void close() {
    if (!socket_.is_open()) return;
    Error ignored;
    socket_.close(ignored);
    forget_request();
    list_->erase(place_);
  }

  Port& port_;
  Socket socket_;
  asio::steady_timer timer_;
  Connections* list_ = &port_.awaiting_client;
  Connections::iterator place_;
  Clock::time_point since_;
  std::array<char, 2048> chunk_;
  std::string input_;
  std::optional<RequestReader> reader_;
  size_t buffered_bytes_ = 0;
  std::string output_;
  bool is_replying_ = false;
  uint64_t reply_count_ = 0;
};

class Listener {
 public:
  Listener(Port& port, asio::io_context& loop, int fd) : port_(port), loop_(loop), socket_(loop, fd), pause_(loop) {
    socket_.non_blocking(true);
    reserve_descriptor();
    await_connection();
  }
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener() { release_descriptor(); }

 private:
  // Long enough for a client that has just connected to send its request.
  static constexpr std::chrono::milliseconds kGrace{100};

  void await_connection() {
    socket_.async_wait(asio::posix::stream_descriptor::wait_read, [this](Error) { accept(); });
  }

  void accept() {
    reserve_descriptor();
    int fd = accept_one();
    if (fd < 0 && (errno == EMFILE || errno == ENFILE) && free_a_descriptor()) fd = accept_one();
    if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED) {
      pause_.expires_after(kGrace);
      return pause_.async_wait([this](Error) { await_connection(); });
    }
    await_connection();
    if (fd < 0) return;
    std::make_shared<Connection>(port_, loop_, fd)->start();
    if (port_.awaiting_client.size() + port_.awaiting_handler.size() > port_.limits.connections) {
      port_.awaiting_client.front()->cut_off(
          503, "TooManyConnections",
          fmt::format("the admin port holds at most {} connections", port_.limits.connections));
    }
  }

  int accept_one() { return accept4(socket_.native_handle(), nullptr, nullptr, SOCK_CLOEXEC); }

  bool free_a_descriptor() {
    if (port_.awaiting_client.empty() || port_.awaiting_client.front()->waited() < kGrace) return release_descriptor();
    port_.awaiting_client.front()->cut_off(503, "TooManyConnections",
                                           "the server is out of file descriptors (ulimit -n)");
    return true;
  }

  // One is kept back, so that an operator gets in when the other ports have used them all.
  void reserve_descriptor() {
    if (spare_fd_ < 0) spare_fd_ = open("/dev/null", O_RDONLY | O_CLOEXEC);
  }
  bool release_descriptor() { return spare_fd_ >= 0 && close(std::exchange(spare_fd_, -1)) == 0; }

  Port& port_;
  asio::io_context& loop_;
  asio::posix::stream_descriptor socket_;
  asio::steady_timer pause_;
  int spare_fd_ = -1;
};

}  // namespace

struct AdminServer::Thread {
  Thread(int listening_fd, Port settings) : port(std::move(settings)), listener(port, loop, listening_fd) {
    port.inbox->loop = &loop;
    thread = std::thread([this] { run(); });
  }

  void run() {
    pthread_setname_np(pthread_self(), "sluice-admin");
    while (!loop.stopped()) {
      try {
        loop.run();
      } catch (const std::exception& error) {  // the kernel or the heap refused something; decisions must go on
        fmt::print(stderr, "sluice: the admin port dropped a connection: {}\n", error.what());
      }
    }
  }

  asio::io_context loop{1};
  Port port;
  Listener listener;
  std::thread thread;
};

AdminServer::AdminServer(int listening_fd, AdminAccess access, AdminHandler handler, AdminLimits limits)
    : thread_(std::make_unique<Thread>(listening_fd, Port{std::move(access), std::move(handler), limits})) {}

AdminServer::~AdminServer() {
  Inbox& inbox = *thread_->port.inbox;
  inbox.post([this] { thread_->loop.stop(); });  // behind the responses that have been given
  thread_->thread.join();
  const std::lock_guard lock(inbox.mutex);
  inbox.loop = nullptr;
}

}  // namespace sluice
