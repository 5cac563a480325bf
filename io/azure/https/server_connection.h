// Private to this folder. One client of a Server.
#pragma once

#include <list>
#include <optional>

#include "io/azure/https/framing.h"
#include "io/azure/https/server.h"
#include "io/azure/https/stream.h"

namespace sluice::https {

class ServerConnection;

// What a server's connections share. It outlives them all, or closes them.
struct ServerPort {
  EventLoop& loop;
  ServerOptions options;
  Handler handler;
  TlsContext tls = {};
  std::string address = {};
  std::list<std::shared_ptr<ServerConnection>> connections = {};
  size_t request_bytes = 0;
  size_t response_bytes = 0;
  std::function<void()> on_drained = {};  // set while the server drains
};

class ServerConnection : public std::enable_shared_from_this<ServerConnection> {
 public:
  ServerConnection(ServerPort& port, asio::ip::tcp::socket socket);

  void start();
  // The handler hears that its client has gone, unless the whole server is ending.
  void close(bool tells_handler = true);

  [[nodiscard]] bool is_idle() const { return phase_ == Phase::idle || phase_ == Phase::lingering; }
  [[nodiscard]] bool is_overdue(Clock::time_point now) const { return now > deadline_; }

 private:
  enum class Phase : uint8_t { idle, reading, awaiting_handler, writing, lingering, closed };
  class PendingExchange;

  // Does all that the socket allows, and then waits for it.
  void advance();
  Stream::Step read_request();
  Stream::Step watch_for_hang_up();
  Stream::Step write_response();
  Stream::Step discard_input();
  Stream::Step choose_protocol();

  void parse_input();
  void hand_over(const HttpStep& step);
  void refuse(unsigned status, std::string_view code, const std::string& message);
  void send(const Response& response);
  void enter(Phase phase);
  void count_request_bytes(size_t bytes);
  void count_response_bytes(size_t bytes);

  ServerPort& port_;
  std::list<std::shared_ptr<ServerConnection>>::iterator place_;
  Stream stream_;
  Phase phase_ = Phase::idle;
  Clock::time_point deadline_;
  std::optional<bool> is_tls_;  // known from the first byte
  bool is_advancing_ = false;

  std::string input_;
  std::unique_ptr<MessageReader<HttpKind::request>> reader_;  // only while a request is read
  bool has_sent_continue_ = false;
  size_t request_bytes_ = 0;
  std::shared_ptr<Exchange> exchange_;

  bool is_head_only_ = false;
  bool is_http_10_ = false;
  bool keeps_alive_ = false;
  std::string output_;
  size_t sent_bytes_ = 0;
  size_t response_bytes_ = 0;
};

}  // namespace sluice::https
