#include "io/azure/https/server.h"

#include "io/azure/https/server_connection.h"
#include "io/base/host.h"
#include "io/base/log.h"
#include "io/net/listeners.h"

namespace sluice::https {
namespace {

using asio::ip::tcp;
using namespace std::chrono_literals;

constexpr uint64_t kSpareDescriptors = 600;  // for files, and for the proxy's own connections

tcp::acceptor listen_on(EventLoop& loop, uint16_t port) {
  const Listeners listeners({.flag = "--port", .host = "127.0.0.1", .port = std::to_string(port)});
  return {loop.context(), tcp::v4(), Descriptor(fcntl(listeners.stream(0), F_DUPFD_CLOEXEC, 0), "dup").release()};
}

}  // namespace

struct Server::Parts : std::enable_shared_from_this<Parts> {
  Parts(EventLoop& loop, const ServerOptions& options, Handler handler)
      : port{loop, options, std::move(handler), options.uses_tls ? make_server_context() : nullptr},
        acceptor(listen_on(loop, options.port)) {
    port.address = "127.0.0.1:" + std::to_string(acceptor.local_endpoint().port());
    const uint64_t descriptors = raise_descriptor_limit();
    most_connections = std::min(options.limits.connections, descriptors - std::min(kSpareDescriptors, descriptors / 2));
  }

  void accept() {
    acceptor.async_accept([self = shared_from_this()](boost::system::error_code error, tcp::socket socket) {
      if (!self->acceptor.is_open()) return;
      if (error) return self->accept_timer.start(100ms);
      self->admit(std::move(socket));
      self->accept();
    });
  }

  // At the limit an idle connection makes room, and if there is none the new one is closed.
  void admit(tcp::socket socket) {
    auto& connections = port.connections;
    if (connections.size() >= most_connections) {
      if (!std::exchange(has_warned_of_limit, true)) {
        log_warning(std::to_string(most_connections) +
                    " connections are open, which is the limit; `ulimit -Hn` may lower it");
      }
      const auto idle =
          std::find_if(connections.begin(), connections.end(), [](const auto& each) { return each->is_idle(); });
      if (idle == connections.end()) return;
      (*idle)->close();
    }
    std::make_shared<ServerConnection>(port, std::move(socket))->start();
  }

  void close_overdue() {
    const Clock::time_point now = Clock::now();
    const std::vector all(port.connections.begin(), port.connections.end());
    for (const auto& connection : all) {
      if (connection->is_overdue(now) || (port.on_drained && connection->is_idle())) connection->close();
    }
    if (port.on_drained && port.connections.empty()) return port.on_drained();
    sweep_timer.start(port.on_drained ? 10ms : 1000ms);
  }

  ServerPort port;
  tcp::acceptor acceptor;
  size_t most_connections = 0;
  bool has_warned_of_limit = false;
  Timer accept_timer{port.loop, [this] { accept(); }};
  Timer sweep_timer{port.loop, [this] { close_overdue(); }};
};

Server::Server(EventLoop& loop, const ServerOptions& options, Handler handler)
    : parts_(std::make_shared<Parts>(loop, options, std::move(handler))) {
  parts_->accept();
  parts_->close_overdue();
}

Server::~Server() {
  parts_->acceptor.close();
  parts_->accept_timer.cancel();
  parts_->sweep_timer.cancel();
  parts_->port.handler = nullptr;
  while (!parts_->port.connections.empty()) parts_->port.connections.front()->close(false);
}

std::string Server::address() const { return parts_->port.address; }
std::string Server::origin() const { return (parts_->port.tls ? "https://" : "http://") + address(); }
std::string Server::certificate_pem() const { return parts_->port.tls ? certificate_pem_of(parts_->port.tls) : ""; }

void Server::drain(std::function<void()> on_done) {
  parts_->acceptor.close();
  parts_->port.on_drained = std::move(on_done);
  parts_->close_overdue();
}

}  // namespace sluice::https
