#include "io/etcd/gateway.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "io/base/text.h"

namespace sluice::etcd {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration kAnswerCountsFor = 1s;
constexpr Clock::duration kProbePatience = 300ms;
constexpr Clock::duration kPauseBetweenRounds = 25ms;

// Whether any member would say the same, and the request has done nothing.
bool is_refusal(const Reply& reply) {
  switch (reply.code) {
    case Code::invalid_argument:
    case Code::not_found:
    case Code::permission_denied:
    case Code::resource_exhausted:
    case Code::failed_precondition:
    case Code::out_of_range:
    case Code::unauthenticated:
      return true;
    default:
      return false;
  }
}

// A member says these before it proposes anything.
bool was_turned_away(const Reply& reply) {
  return reply.error == "etcdserver: no leader" || reply.error == "etcdserver: too many requests";
}

Reply read_reply(Connection& connection, unsigned status, bool is_stream, Wait wait) {
  while (!connection.is_reply_complete()) {
    if (is_stream && status == 200) {
      if (std::optional<Reply> first = take_message(connection)) return std::move(*first);
    }
    if (!connection.receive(wait)) throw ConnectionError("no whole answer in time", true);
  }
  const std::string body = std::move(connection.body());
  // An error can follow the one message of a stream.
  if (std::optional<Reply> reply = parse_reply(std::string_view(body).substr(0, body.find('\n')))) {
    return std::move(*reply);
  }
  throw ConnectionError(
      fmt::format("it answers {} {}, unlike the client port of etcd 3.4 or later", status, in_quotes(trimmed(body))),
      false);
}

std::string joined(const std::vector<std::string>& causes) {
  std::string text;
  for (const std::string& cause : causes) text += (text.empty() || cause.empty() ? "" : "; ") + cause;
  return text;
}

}  // namespace

std::optional<Reply> take_message(Connection& stream) {
  const size_t end = stream.body().find('\n');
  if (end == std::string::npos) return std::nullopt;
  std::optional<Reply> message = parse_reply(std::string_view(stream.body()).substr(0, end));
  if (!message) throw ConnectionError("it answers unlike the client port of etcd 3.4 or later", false);
  stream.body().erase(0, end + 1);
  return message;
}

Gateway::Gateway(const Options& options) {
  if (options.urls.empty()) throw std::invalid_argument("--etcd needs a URL, such as http://10.0.0.1:2379");
  for (const std::string& url : options.urls) urls_.push_back(parse_url(url));
  if (std::any_of(urls_.begin(), urls_.end(), [](const Url& url) { return url.is_tls; })) {
    tls_ = load_tls_context(options);
  }
}

Reply Gateway::ask(const Request& request, Wait wait) { return call(request, Kind::repeatable, wait, connection_); }

Reply Gateway::change(const Request& request, Wait wait) {
  // Sent to a member that hangs, it could be neither repeated nor known to have failed.
  confirm_member(wait);
  return call(request, Kind::change, wait, connection_);
}

Reply Gateway::open_stream(const Request& request, Wait wait, std::unique_ptr<Connection>& stream) {
  return call(request, Kind::stream, wait, stream);
}

void Gateway::confirm_member(Wait wait) {
  if (Clock::now() < confirmed_until_ && connection_ && connection_->is_reusable()) return;
  call(range_request({"/sluice/"}, 1, 0), Kind::probe, wait, connection_);
}

void Gateway::give_up_member() {
  ++failures_;
  connection_.reset();
  confirmed_until_ = {};
}

Reply Gateway::call(const Request& request, Kind kind, Wait wait, std::unique_ptr<Connection>& connection) {
  const size_t count = urls_.size();
  // Each member gets its share of the time to begin an answer.
  Clock::duration patience = (wait.deadline - Clock::now()) / static_cast<int>(count);
  if (count > 1 && (kind == Kind::probe || kind == Kind::stream)) patience = std::min(patience, kProbePatience);
  std::vector<std::string> causes(count);
  bool was_sent = false;
  bool is_worth_another_round = false;

  for (size_t attempt = 1;; ++attempt) {
    const Wait share{std::min(wait.deadline, Clock::now() + patience), wait.interruption};
    std::string cause;
    try {
      if (!connection || !connection->is_reusable())
        connection = std::make_unique<Connection>(member(), tls_.get(), share);
      was_sent = true;
      const unsigned status = connection->post(request.path, request.json, kind == Kind::change ? wait : share);
      Reply reply = read_reply(*connection, status, kind == Kind::stream, wait);
      if (reply.code == Code::ok || (is_refusal(reply) && !was_turned_away(reply))) {
        if (kind != Kind::stream) confirmed_until_ = Clock::now() + kAnswerCountsFor;
        return reply;
      }
      was_sent = !was_turned_away(reply);
      cause = reply.error;
      is_worth_another_round = true;
    } catch (const ConnectionError& error) {
      cause = error.what();
      is_worth_another_round |= error.is_passing;
    } catch (const Interrupted&) {
      connection.reset();
      throw;
    }
    // The last attempt is cut short by the deadline, so an earlier one says more.
    std::string& known_cause = causes[failures_ % count];
    if (known_cause.empty() || Clock::now() < wait.deadline) known_cause = "etcd at " + member().text() + ": " + cause;
    connection.reset();
    give_up_member();

    if (kind == Kind::change && was_sent) throw Error(known_cause, true);
    if (attempt % count == 0) {
      if (!std::exchange(is_worth_another_round, false) || Clock::now() + kPauseBetweenRounds >= wait.deadline) break;
      std::this_thread::sleep_for(kPauseBetweenRounds);
      // They may all be slow, rather than hung.
      patience = std::min(2 * patience, wait.deadline - Clock::now());
    }
    if (Clock::now() >= wait.deadline) break;
  }
  throw Error(joined(causes), false);
}

}  // namespace sluice::etcd
