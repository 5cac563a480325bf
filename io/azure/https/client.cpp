#include "io/azure/https/client.h"

#include <boost/asio/connect.hpp>
#include <list>

#include "io/azure/https/framing.h"
#include "io/azure/https/stream.h"

namespace sluice::https {
namespace {

using asio::ip::tcp;
using boost::system::error_code;
using Step = Stream::Step;

constexpr uint32_t kMaxHeadBytes = 64 << 10;

struct Call {
  std::string bytes;
  bool is_head_only;
  bool is_idempotent;
  std::function<void(Outcome)> on_outcome;
};

}  // namespace

struct Client::Pool {
  using Connections = std::list<std::shared_ptr<Connection>>;

  EventLoop& loop;
  ClientOptions options;
  TlsContext tls;
  Connections busy = {};
  Connections idle = {};  // the last to be used is at the front
  size_t unfinished_bytes = 0;
};

class Client::Connection : public std::enable_shared_from_this<Connection> {
 public:
  explicit Connection(Pool& pool) : pool_(pool) {}

  static void open(Pool& pool, Call call) {
    const auto connection = std::make_shared<Connection>(pool);
    connection->place_ = pool.busy.insert(pool.busy.end(), connection);
    connection->call_ = std::move(call);
    connection->timer_.start(pool.options.connect_time);
    connection->resolve();
  }

  void reuse(Call call) {
    pool_.busy.splice(pool_.busy.end(), pool_.idle, place_);
    call_ = std::move(call);
    is_reused_ = true;
    begin_call();
    pool_.loop.post([self = shared_from_this()] { self->advance(); });
  }

  void close() {
    const auto self = shared_from_this();
    is_closed_ = true;
    timer_.cancel();
    resolver_.cancel();
    error_code ignored;
    socket_.close(ignored);
    if (stream_) stream_->close();
    count_received_bytes(0);
    (call_ ? pool_.busy : pool_.idle).erase(place_);
    call_.reset();
  }

 private:
  void resolve() {
    const Url& url = pool_.options.url;
    resolver_.async_resolve(
        url.host, std::to_string(url.port), tcp::resolver::numeric_service,
        [this, self = shared_from_this()](error_code error, const tcp::resolver::results_type& found) {
          if (is_closed_) return;
          error ? fail("its name cannot be resolved: " + error.message()) : connect({found.begin(), found.end()});
        });
  }

  void connect(std::vector<tcp::endpoint> endpoints) {
    // Credentials must not cross a network in the clear, whatever the name resolves to.
    if (!pool_.tls) std::erase_if(endpoints, [](const tcp::endpoint& each) { return !each.address().is_loopback(); });
    asio::async_connect(socket_, endpoints, [this, self = shared_from_this()](error_code error, const tcp::endpoint&) {
      if (is_closed_) return;
      if (error) return fail("it cannot be reached: " + error.message());
      stream_.emplace(std::move(socket_));
      if (pool_.tls && !stream_->connect_tls(pool_.tls.get(), pool_.options.url.host)) return fail(tls_failure());
      begin_call();
      advance();
    });
  }

  void begin_call() {
    sent_bytes_ = 0;
    expect_response();
    timer_.start(pool_.options.response_time);
  }

  void expect_response() { reader_.emplace(HttpLimits{kMaxHeadBytes, pool_.options.body_bytes}, call_->is_head_only); }

  void advance() {
    const auto self = shared_from_this();
    Step step = Step::done;
    while (step == Step::done && !is_closed_) step = call_ ? advance_call() : watch_while_idle();
    if (step == Step::blocked) stream_->wait([self] { self->advance(); });
  }

  // Nothing is due on an idle connection, so whatever comes ends it.
  Step watch_while_idle() {
    if (stream_->read(input_) == Step::blocked) return Step::blocked;
    close();
    return Step::closed;
  }

  Step advance_call() {
    const Step writing = stream_->write(call_->bytes, sent_bytes_);
    if (writing == Step::blocked) return writing;
    // A server may answer and hang up before it has read all of a request.
    const bool can_read = writing == Step::done || sent_bytes_ > 0;
    const size_t unparsed_bytes = input_.size();
    const Step step = can_read ? stream_->read(input_) : writing;
    if (step == Step::closed) on_hang_up();
    if (step != Step::done) return step;
    count_received_bytes(received_bytes_ + input_.size() - unparsed_bytes);
    parse_input();
    return step;
  }

  void parse_input() {
    HttpStep step = reader_->read(input_);
    while (step.is_done && reader_->message.status < 200) {  // such as 100 Continue, which the real response follows
      expect_response();
      step = reader_->read(input_);
    }
    has_head_ = step.is_head_done;
    if (step.is_done) return succeed(step.keep_alive && input_.empty() && sent_bytes_ == call_->bytes.size());
    if (step.outcome == HttpOutcome::body_too_long || step.outcome == HttpOutcome::head_too_long) {
      fail("its answer is larger than " + std::to_string(pool_.options.body_bytes >> 20) +
           " MiB, or its headers than 64 KiB");
    } else if (step.outcome != HttpOutcome::needs_more) {
      fail(pool_.tls ? "its answer is not HTTP" : "its answer is not HTTP, so it may expect https");
    } else if (pool_.unfinished_bytes > pool_.options.unfinished_bytes) {
      fail("too many large answers are arriving at once");
    }
  }

  void on_hang_up() {
    const std::string& failure = stream_->failure();
    if (received_bytes_ > 0 && has_head_ && reader_->ends_at_close() && failure.empty()) return succeed(false);
    // The server may have closed the idle connection just as it was used again.
    if (is_reused_ && received_bytes_ == 0 && (call_->is_idempotent || sent_bytes_ == 0)) {
      open(pool_, std::move(*call_));
      return close();
    }
    if (stream_->is_untrusted()) {
      return fail("its certificate is not trusted: " + failure + " (see " + pool_.options.ca_flag + ")");
    }
    fail(failure.empty() ? "it hung up before it had answered" : failure);
  }

  void succeed(bool is_reusable) {
    Outcome outcome{std::move(reader_->message)};
    if (!is_reusable) return finish(std::move(outcome));
    const auto on_outcome = std::move(call_->on_outcome);
    call_.reset();
    count_received_bytes(0);
    pool_.idle.splice(pool_.idle.begin(), pool_.busy, place_);
    timer_.start(pool_.options.idle_time);
    on_outcome(std::move(outcome));
  }

  void fail(std::string cause, bool has_timed_out = false) {
    finish({std::nullopt, std::move(cause), has_timed_out, sent_bytes_ > 0});
  }

  void finish(Outcome outcome) {
    const auto on_outcome = std::move(call_->on_outcome);
    close();
    on_outcome(std::move(outcome));
  }

  void count_received_bytes(size_t bytes) { pool_.unfinished_bytes += bytes - std::exchange(received_bytes_, bytes); }

  Pool& pool_;
  Pool::Connections::iterator place_;
  tcp::resolver resolver_{pool_.loop.context()};
  tcp::socket socket_{pool_.loop.context()};  // until it is connected
  std::optional<Stream> stream_;
  Timer timer_{pool_.loop, [this] { call_ ? fail("it did not answer in time", true) : close(); }};
  bool is_closed_ = false;
  bool is_reused_ = false;

  std::optional<Call> call_;
  size_t sent_bytes_ = 0;
  size_t received_bytes_ = 0;
  bool has_head_ = false;
  std::string input_;
  std::optional<MessageReader<HttpKind::response>> reader_;
};

Client::Client(EventLoop& loop, ClientOptions options) : pool_(new Pool{loop, std::move(options)}) {
  if (pool_->options.url.is_tls) pool_->tls = make_client_context(pool_->options.ca_file, pool_->options.ca_flag);
}

Client::~Client() {
  while (!pool_->busy.empty()) pool_->busy.front()->close();
  while (!pool_->idle.empty()) pool_->idle.front()->close();
}

void Client::send(const Request& request, std::function<void(Outcome)> on_outcome) {
  Call call{format_request(request, pool_->options.url.short_authority()), request.method == "HEAD",
            request.method != "POST" && request.method != "PATCH", std::move(on_outcome)};
  pool_->idle.empty() ? Connection::open(*pool_, std::move(call)) : pool_->idle.front()->reuse(std::move(call));
}

}  // namespace sluice::https
