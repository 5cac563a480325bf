#pragma once

#include <boost/asio/generic/stream_protocol.hpp>
#include <optional>

#include "io/admin/http_message.h"
#include "io/admin/port.h"

namespace sluice::admin {

using Socket = asio::generic::stream_protocol::socket;

// One client of the admin port. It reads a request, waits in a lane and then for the handler, and sends the reply.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Port& port, Socket socket);
  void start();

  [[nodiscard]] Clock::duration waited() const { return Clock::now() - since_; }

  [[nodiscard]] bool has_stalled_reply(const RequestLane& lane, Clock::duration stalled_for);

  [[nodiscard]] bool holds_up_stop(Clock::time_point since_before);

  // Takes its request out of the lane, and has the handler called.
  void hand_over();

  // Closes the connection at once. It first tries to send this error, unless another reply is already being sent.
  void cut_off(unsigned status, std::string_view code, std::string_view message);
  void close();

 private:
  using Step = void (Connection::*)(size_t byte_count);

  static constexpr int kSendBytes = 64 << 10;
  // A deadline that has passed is judged after this much more, in which the loop reads what has arrived.
  static constexpr std::chrono::milliseconds kLastLook{100};

  // A completion handler that takes the next step, or closes after an error.
  std::function<void(Error, size_t)> then(Step step);

  // Asio reports the end of the input only once. A read that is started after that would wait for ever.
  void receive(Step step);
  void await_request();
  void on_received(size_t byte_count);
  void parse();
  [[nodiscard]] bool asks_for_health() const;
  [[nodiscard]] bool is_for_health() const;
  [[nodiscard]] AdminResponse health() const;
  [[nodiscard]] std::optional<AdminResponse> refusal_to_queue(const AdminRequest& request) const;
  void dispatch();
  AdminRequest leave_lane();
  Respond responder();
  void on_response(AdminResponse response);
  void reply(AdminResponse response, ReplyStyle style);
  void on_sent(size_t);

  // Closing with input unread would reset the connection, and the client could lose the reply.
  void on_last_sent(size_t);

  void discard_input(size_t) { receive(&Connection::discard_input); }

  void forget_reply();
  void free_reply();
  void await_client(Clock::duration limit);
  void set_deadline(Clock::duration limit);
  void on_deadline();

  // Waits for the handler's response, with no time limit while the client stays connected. A client that has closed its
  // sending side may still be reading, so it is given `transfer_time` more.
  void await_handler();
  void move_to(Connections& list);
  void forget_request();
  bool is_ready(int16_t event);
  void send_if_room(std::string_view bytes);

  Port& port_;
  Socket socket_;
  asio::steady_timer timer_;
  bool is_overdue_ = false;
  Connections* list_ = &port_.awaiting_client;
  Connections::iterator place_;
  Clock::time_point since_;

  std::array<char, 2048> chunk_;
  std::string input_;
  bool has_input_ended_ = false;
  std::optional<RequestReader> reader_;
  size_t buffered_bytes_ = 0;

  RequestLane* lane_ = nullptr;  // of its latest request for the handler
  std::list<Connection*>::iterator place_in_lane_;
  std::optional<AdminRequest> queued_;
  ReplyStyle style_;

  std::string head_;
  std::string body_;
  size_t reply_bytes_ = 0;  // its part of the lane's
  Clock::time_point last_sent_;
  bool is_replying_ = false;
  bool has_sent_all_ = false;  // its last reply has gone, and it waits for the client to hang up
  uint64_t reply_count_ = 0;
};

}  // namespace sluice::admin
