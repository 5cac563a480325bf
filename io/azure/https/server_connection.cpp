#include "io/azure/https/server_connection.h"

#include <fmt/format.h>

#include "io/base/log.h"
#include "io/base/text.h"

namespace sluice::https {
namespace {

using Step = Stream::Step;

// Closing a socket with unread input resets it, and the client may then lose the response. So input is read for a
// while.
constexpr std::chrono::seconds kLingerTime{2};

bool is_authority(std::string_view host) {
  return !host.empty() && host.size() < 300 &&
         lower_case(host).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_:[]") == host.npos;
}

void release_memory(std::string& text) {
  if (text.empty()) text.shrink_to_fit();
}

}  // namespace

class ServerConnection::PendingExchange final : public Exchange {
 public:
  explicit PendingExchange(std::weak_ptr<ServerConnection> connection) : connection_(std::move(connection)) {}

  void respond(Response response) override {
    const auto connection = std::exchange(connection_, {}).lock();
    if (!connection || connection->phase_ != Phase::awaiting_handler) return;
    on_client_gone = nullptr;
    connection->send(response);
    connection->advance();
  }

 private:
  std::weak_ptr<ServerConnection> connection_;
};

ServerConnection::ServerConnection(ServerPort& port, asio::ip::tcp::socket socket)
    : port_(port), stream_(std::move(socket)), deadline_(Clock::now() + port.options.limits.transfer_time) {}

void ServerConnection::start() {
  place_ = port_.connections.insert(port_.connections.end(), shared_from_this());
  advance();
}

void ServerConnection::close(bool tells_handler) {
  if (phase_ == Phase::closed) return;
  const auto self = shared_from_this();
  phase_ = Phase::closed;
  stream_.close();
  count_request_bytes(0);
  count_response_bytes(0);
  port_.connections.erase(place_);
  const auto exchange = std::exchange(exchange_, nullptr);
  const auto on_gone = exchange ? std::exchange(exchange->on_client_gone, nullptr) : nullptr;
  if (on_gone && tells_handler) on_gone();
}

void ServerConnection::advance() {
  if (phase_ == Phase::closed || std::exchange(is_advancing_, true)) return;
  const auto self = shared_from_this();
  Step step = Step::done;
  // A client that never pauses must leave turns to the others.
  for (int turn = 0; turn < 16 && step == Step::done && phase_ != Phase::closed; ++turn) {
    step = !is_tls_                            ? choose_protocol()
           : phase_ == Phase::awaiting_handler ? watch_for_hang_up()
           : phase_ == Phase::writing          ? write_response()
           : phase_ == Phase::lingering        ? discard_input()
                                               : read_request();
  }
  is_advancing_ = false;
  if (step == Step::closed || phase_ == Phase::closed) return close();
  const auto resume = [self] { self->advance(); };
  step == Step::blocked ? stream_.wait(resume) : port_.loop.post(resume);
}

Step ServerConnection::choose_protocol() {
  bool is_tls = false;
  if (const Step step = stream_.peek_for_tls(is_tls); step != Step::done) return step;
  is_tls_ = is_tls && port_.tls;
  if (is_tls && !port_.tls) refuse(400, "BadRequest", "This port speaks plain HTTP, because of --no-tls.");
  return !*is_tls_ || stream_.accept_tls(port_.tls.get()) ? Step::done : Step::closed;
}

Step ServerConnection::read_request() {
  // A new request may have come along with the one before it.
  const Step step = phase_ == Phase::idle && !input_.empty() ? Step::done : stream_.read(input_);
  if (step == Step::done) parse_input();
  return step;
}

Step ServerConnection::watch_for_hang_up() {
  if (input_.size() <= port_.options.limits.head_bytes) return stream_.read(input_);
  // The client has sent far more than it has been answered. Only the request in hand is served.
  keeps_alive_ = false;
  input_.clear();
  return Step::done;
}

Step ServerConnection::write_response() {
  if (const Step step = stream_.write(output_, sent_bytes_); step != Step::done) return step;
  output_.clear();
  release_memory(output_);
  count_response_bytes(0);
  enter(keeps_alive_ && !port_.on_drained ? Phase::idle : Phase::lingering);
  if (phase_ == Phase::lingering) stream_.finish_writing();
  return Step::done;
}

Step ServerConnection::discard_input() {
  input_.clear();
  return stream_.read(input_);
}

void ServerConnection::parse_input() {
  const ServerLimits& limits = port_.options.limits;
  if (phase_ == Phase::idle) {
    enter(Phase::reading);
    reader_ = std::make_unique<MessageReader<HttpKind::request>>(HttpLimits{limits.head_bytes, limits.body_bytes});
    has_sent_continue_ = is_head_only_ = false;
  }
  const size_t offered_bytes = input_.size();
  const HttpStep step = reader_->read(input_);
  release_memory(input_);
  count_request_bytes(request_bytes_ + offered_bytes - input_.size());
  if (step.outcome == HttpOutcome::head_too_long) {
    refuse(431, "HeadersTooLarge",
           fmt::format("A request has at most 200 headers, in {} KiB.", limits.head_bytes >> 10));
  } else if (step.outcome == HttpOutcome::body_too_long) {
    refuse(413, "RequestEntityTooLarge", fmt::format("A request's body is at most {} MiB.", limits.body_bytes >> 20));
  } else if (!step.is_done && step.outcome != HttpOutcome::needs_more) {
    refuse(400, "BadRequest", "The request is not valid HTTP/1.1.");
  } else if (port_.request_bytes > limits.request_bytes) {
    refuse(503, "ServerBusy", fmt::format("{} MiB of requests await an answer already.", limits.request_bytes >> 20));
  } else if (step.is_done) {
    hand_over(step);
  } else if (step.is_head_done && equal_folded(reader_->message.header("Expect"), "100-continue") &&
             !std::exchange(has_sent_continue_, true)) {
    size_t sent_bytes = 0;
    if (stream_.write("HTTP/1.1 100 Continue\r\n\r\n", sent_bytes) != Step::done) close();
  }
}

void ServerConnection::hand_over(const HttpStep& step) {
  const auto exchange = std::make_shared<PendingExchange>(weak_from_this());
  Request& request = exchange->request = std::move(reader_->message);
  is_head_only_ = request.method == "HEAD";
  is_http_10_ = reader_->is_http_10;
  keeps_alive_ = step.keep_alive;
  reader_.reset();
  if (!request.target.starts_with('/') || request.method == "CONNECT") {
    return refuse(400, "BadRequest",
                  "The request's target is not a path. Give this address as Azure's endpoint, and not as HTTPS_PROXY.");
  }
  if (port_.tls && !*is_tls_ && (request.method != "GET" || request.path() != port_.options.plain_path)) {
    return refuse(400, "HttpsRequired", "This port speaks HTTPS. Use https://, or start the command with --no-tls.");
  }
  const std::string_view host = request.header("Host");
  request.origin = (*is_tls_ ? "https://" : "http://") + (is_authority(host) ? std::string(host) : port_.address);
  request.remove_header("Host");
  request.remove_header("Expect");
  request.body.shrink_to_fit();
  enter(Phase::awaiting_handler);
  exchange_ = exchange;
  try {
    port_.handler(exchange);
  } catch (const std::exception& error) {
    log_warning(std::string("a request failed: ") + error.what());
    exchange->respond(error_response(500, "InternalServerError", error.what()));
  }
}

void ServerConnection::refuse(unsigned status, std::string_view code, const std::string& message) {
  keeps_alive_ = false;
  reader_.reset();
  send(error_response(status, code, message));
}

void ServerConnection::send(const Response& response) {
  keeps_alive_ = keeps_alive_ && !port_.on_drained;
  output_ = format_response(response, is_head_only_, !keeps_alive_ ? "close" : is_http_10_ ? "keep-alive" : "");
  sent_bytes_ = 0;
  exchange_ = nullptr;
  count_request_bytes(0);
  enter(Phase::writing);
  while (port_.response_bytes > port_.options.limits.response_bytes) {
    const auto is_slower = [](const auto& left, const auto& right) {
      return std::pair(left->response_bytes_ == 0, left->deadline_) <
             std::pair(right->response_bytes_ == 0, right->deadline_);
    };
    (*std::min_element(port_.connections.begin(), port_.connections.end(), is_slower))->close();
  }
  count_response_bytes(output_.size());
}

void ServerConnection::enter(Phase phase) {
  const ServerLimits& limits = port_.options.limits;
  phase_ = phase;
  deadline_ = phase == Phase::awaiting_handler ? Clock::time_point::max()
              : phase == Phase::lingering
                  ? Clock::now() + kLingerTime
                  : Clock::now() + (phase == Phase::idle ? limits.idle_time : limits.transfer_time);
}

void ServerConnection::count_request_bytes(size_t bytes) {
  port_.request_bytes += bytes - std::exchange(request_bytes_, bytes);
}

void ServerConnection::count_response_bytes(size_t bytes) {
  port_.response_bytes += bytes - std::exchange(response_bytes_, bytes);
}

}  // namespace sluice::https
