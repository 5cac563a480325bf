#include "io/admin/connection.h"

#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <boost/asio/write.hpp>
#include <utility>

#include "io/base/contain.h"

namespace sluice::admin {
namespace {

LaneName lane_of(const AdminRequest& request) {
  if (request.method != "GET") return kChangeLane;
  return request.path == "/metrics" || request.path == "/v1/stats" ? kStatusLane : kReadLane;
}

// The answer that one request is owed. If the handler lets go of it unused, the client gets a 500.
class OwedReply {
 public:
  explicit OwedReply(Respond send) : send_(std::move(send)) {}
  OwedReply(const OwedReply&) = delete;
  OwedReply& operator=(const OwedReply&) = delete;
  ~OwedReply() {
    if (is_sent_) return;
    run_contained("an admin reply", [&] { send_(admin_error(500, "InternalError", "the request was dropped")); });
  }

  void send(AdminResponse response) {
    send_(std::move(response));
    is_sent_ = true;
  }

 private:
  Respond send_;
  std::atomic<bool> is_sent_ = false;
};

void call_handler(const AdminHandler& handler, AdminRequest request, const Respond& respond) {
  try {
    handler(std::move(request), respond);
  } catch (const std::bad_alloc&) {
    respond(admin_error(500, "InternalError", "the server is out of memory"));
    throw;
  } catch (const std::exception& error) {
    respond(admin_error(500, "InternalError", error.what()));
    throw;
  }
}

}  // namespace

Connection::Connection(Port& port, Socket socket) : port_(port), socket_(std::move(socket)), timer_(port.loop) {
  // Otherwise the kernel takes megabytes for a client that does not read. This fails, harmlessly, on a Unix socket.
  setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &kSendBytes, sizeof kSendBytes);
}

void Connection::start() {
  place_ = list_->insert(list_->end(), shared_from_this());
  await_request();
}

bool Connection::has_stalled_reply(const RequestLane& lane, Clock::duration stalled_for) {
  if (lane_ != &lane || reply_bytes_ == 0) return false;
  return stalled_for.count() == 0 || (Clock::now() - last_sent_ >= stalled_for && !is_ready(POLLOUT));
}

// A client that has just connected, or has just had a reply, is probably about to send. A request that the handler
// keeps for long is a long poll, which is answered when the handler is destroyed.
bool Connection::holds_up_stop(Clock::time_point since_before) {
  constexpr std::chrono::milliseconds kQuiet{250};
  constexpr std::chrono::milliseconds kLongPoll{500};
  if (since_ >= since_before) return false;
  if (has_sent_all_) return Clock::now() - last_sent_ < kQuiet;
  if (reader_ || queued_ || is_replying_) return true;
  return list_ == &port_.awaiting_handler ? waited() < kLongPoll : waited() < kQuiet || is_ready(POLLIN);
}

void Connection::hand_over() {
  const LaneName name = lane_of(*queued_);
  const auto owed = std::make_shared<OwedReply>(responder());
  Respond respond = [owed](AdminResponse response) { owed->send(std::move(response)); };
  port_.inbox->is_lane_busy[name] = true;
  try {
    port_.host.post([&port = port_, inbox = port_.inbox, handler = port_.handler, name, request = leave_lane(),
                     respond = std::move(respond)]() mutable {
      run_contained("an admin request", [&] { call_handler(*handler, std::move(request), respond); });
      inbox->is_lane_busy[name] = false;
      inbox->post([&port] { port.serve_lanes(); });
    });
  } catch (...) {
    port_.inbox->is_lane_busy[name] = false;
    throw;
  }
}

void Connection::cut_off(unsigned status, std::string_view code, std::string_view message) {
  if (!is_replying_) send_if_room(format_response(admin_error(status, code, message), {}));
  close();
}

void Connection::close() {
  if (!socket_.is_open()) return;
  Error ignored;
  socket_.close(ignored);
  forget_request();
  if (queued_) leave_lane();
  forget_reply();
  list_->erase(place_);
}

std::function<void(Error, size_t)> Connection::then(Step step) {
  return [self = shared_from_this(), step](Error error, size_t byte_count) {
    if (error || !self->socket_.is_open()) return self->close();
    ((*self).*step)(byte_count);
  };
}

void Connection::receive(Step step) {
  if (has_input_ended_) return close();
  socket_.async_read_some(asio::buffer(chunk_), then(step));
}

void Connection::await_request() {
  await_client(input_.empty() ? port_.limits.idle_time : port_.limits.transfer_time);
  parse();
}

void Connection::on_received(size_t byte_count) {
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

void Connection::parse() {
  using Progress = RequestReader::Progress;
  if (!reader_ && !input_.empty()) reader_.emplace();
  Progress progress = reader_ ? reader_->read(input_) : Progress::kNeedsMore;
  if (progress == Progress::kHeader) {
    if (!asks_for_health()) {
      if (auto refusal = port_.access.refusal(reader_->caller, reader_->request)) {
        return reply(std::move(*refusal), {.with_body = reader_->style.with_body});
      }
    }
    if (reader_->expects_continue) send_if_room("HTTP/1.1 100 Continue\r\n\r\n");
    progress = reader_->read(input_);
  }
  if (progress == Progress::kRefused) return reply(reader_->refusal, reader_->style);
  if (progress == Progress::kComplete) return dispatch();
  receive(&Connection::on_received);
}

bool Connection::asks_for_health() const { return reader_->request.method == "GET" && is_for_health(); }

bool Connection::is_for_health() const {
  return reader_->request.path == "/healthz" || reader_->request.path == "/readyz";
}

AdminResponse Connection::health() const {
  const bool asks_if_ready = reader_->request.path == "/readyz";
  std::string cause = asks_if_ready ? port_.host.why_not_ready() : "";
  if (cause.empty() && port_.host.has_stuck_worker()) {
    cause = "a worker has been stuck for a second; the state folder may be stalled";
  }
  if (cause.empty()) return {200, "ok\n", "text/plain"};
  return admin_error(503, asks_if_ready ? "NotReady" : "WorkerStuck", cause);
}

std::optional<AdminResponse> Connection::refusal_to_queue(const AdminRequest& request) const {
  const AdminLimits& limits = port_.limits;
  const size_t queued_reads = port_.lanes[kReadLane].queued.size();
  if (request.method != "GET" && port_.awaiting_handler.size() >= limits.pending_changes + queued_reads) {
    return admin_error(503, "TooManyPending",
                       fmt::format("at most {} requests can wait for an answer", limits.pending_changes));
  }
  if (port_.lanes[lane_of(request)].queued_bytes + request.body.size() <= limits.lane_bytes) return std::nullopt;
  return admin_error(503, "TooManyPending",
                     fmt::format("requests that wait their turn are limited to {} bytes", limits.lane_bytes));
}

void Connection::dispatch() {
  style_ = reader_->style;
  if (asks_for_health()) return reply(health(), style_);
  if (is_for_health()) return reply(method_not_allowed({"GET"}), style_);
  if (auto refusal = refusal_to_queue(reader_->request)) return reply(std::move(*refusal), style_);
  lane_ = &port_.lanes[lane_of(reader_->request)];
  place_in_lane_ = lane_->queued.insert(lane_->queued.end(), this);
  queued_ = std::move(reader_->request);
  queued_->is_from_operator = port_.access.is_operator(reader_->caller);
  lane_->queued_bytes += queued_->body.size();
  forget_request();
  await_handler();
  port_.serve_lanes();
}

AdminRequest Connection::leave_lane() {
  lane_->queued.erase(place_in_lane_);
  lane_->queued_bytes -= queued_->body.size();
  return *std::exchange(queued_, std::nullopt);
}

Respond Connection::responder() {
  return [inbox = port_.inbox, weak = weak_from_this(), turn = reply_count_](AdminResponse response) {
    inbox->post([weak, turn, response = std::move(response)]() mutable {
      const auto self = weak.lock();
      if (self && self->socket_.is_open() && self->reply_count_ == turn) self->on_response(std::move(response));
    });
  };
}

void Connection::on_response(AdminResponse response) {
  // Long polls are answered long after their lane let them in, and perhaps all at once.
  port_.shed_replies(*lane_, 2 * port_.limits.lane_bytes, {});
  reply(std::move(response), style_);
  reply_bytes_ = body_.capacity();
  lane_->reply_bytes += reply_bytes_;
}

void Connection::reply(AdminResponse response, ReplyStyle style) {
  if (port_.is_stopping && input_.empty() && !is_ready(POLLIN)) style.keep_alive = false;
  ++reply_count_;
  is_replying_ = true;
  head_ = format_response_head(response, style);
  if (sends_body(response, style)) body_ = std::move(response.body);
  forget_request();
  socket_.cancel();
  await_client(port_.limits.transfer_time);
  const auto note_progress = [this](Error error, size_t) -> size_t {
    last_sent_ = Clock::now();
    return error ? 0 : kSendBytes;
  };
  asio::async_write(socket_, std::array{asio::buffer(head_), asio::buffer(body_)}, note_progress,
                    then(style.keep_alive ? &Connection::on_sent : &Connection::on_last_sent));
}

void Connection::on_sent(size_t) {
  is_replying_ = false;
  free_reply();
  await_request();
}

void Connection::on_last_sent(size_t) {
  has_sent_all_ = true;
  ::shutdown(socket_.native_handle(), SHUT_WR);
  free_reply();
  discard_input(0);
}

void Connection::forget_reply() {
  if (reply_bytes_ != 0) lane_->reply_bytes -= std::exchange(reply_bytes_, 0);
}

void Connection::free_reply() {
  std::string().swap(body_);
  forget_reply();
  port_.serve_lanes();
}

void Connection::await_client(Clock::duration limit) {
  move_to(port_.awaiting_client);
  is_overdue_ = false;
  set_deadline(limit);
}

void Connection::set_deadline(Clock::duration limit) {
  timer_.expires_after(limit);
  timer_.async_wait([weak = weak_from_this()](Error) {
    const auto self = weak.lock();
    if (self && self->socket_.is_open() && self->timer_.expiry() <= Clock::now()) self->on_deadline();
  });
}

void Connection::on_deadline() {
  if (!std::exchange(is_overdue_, true)) {
    // If we are late ourselves, as after a SIGSTOP, the client may have been waiting for us.
    const bool was_stopped = Clock::now() - timer_.expiry() > kLastLook;
    return set_deadline(was_stopped ? port_.limits.transfer_time : kLastLook);
  }
  if (!reader_) return close();
  if (is_ready(POLLIN)) return set_deadline(kLastLook);  // this ends, since a request's size is limited
  cut_off(408, "RequestTimeout", fmt::format("a request must arrive within {} ms", port_.limits.transfer_time.count()));
}

void Connection::await_handler() {
  if (has_input_ended_) return await_client(port_.limits.transfer_time);
  move_to(port_.awaiting_handler);
  timer_.expires_at(Clock::time_point::max());
  socket_.async_receive(asio::buffer(chunk_), Socket::message_peek,
                        [self = shared_from_this(), turn = reply_count_](Error error, size_t) {
                          if (!error || error == asio::error::operation_aborted || !self->socket_.is_open()) return;
                          self->has_input_ended_ = true;
                          if (self->reply_count_ == turn) self->await_client(self->port_.limits.transfer_time);
                        });
}

void Connection::move_to(Connections& list) {
  list.splice(list.end(), *list_, place_);
  list_ = &list;
  since_ = Clock::now();
}

void Connection::forget_request() {
  reader_.reset();
  input_.shrink_to_fit();
  port_.buffered_bytes -= std::exchange(buffered_bytes_, 0);
}

bool Connection::is_ready(int16_t event) {
  pollfd watched{socket_.native_handle(), event, 0};
  return poll(&watched, 1, 0) > 0;
}

void Connection::send_if_room(std::string_view bytes) {
  ::send(socket_.native_handle(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

}  // namespace sluice::admin
