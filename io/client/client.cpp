#include "sluice/client.h"

#include <algorithm>
#include <random>
#include <stdexcept>

#include "io/client/channel.h"
#include "io/client/placement.h"

namespace sluice {
namespace {

using Clock = Deadline::clock;

struct Node {
  Channel channel;
  Deadline avoided_until = {};
  bool failed_in_call = false;
};

bool has_long_name(const Check& check) {
  return std::max({check.policy.size(), check.region.size(), check.subscription.size(), check.resource.size()}) >
         kMaxNameBytes;
}

using RouteBody = wire::RouteBody<HttpHeader>;

RoutedAnswer copy_of(const wire::RoutedBody& routed) {
  return {.answer = routed.answer,
          .matched = routed.matched,
          .overridden = routed.overridden,
          .shadow = routed.shadow,
          .route = std::string(routed.route),
          .policy = std::string(routed.policy),
          .subscription = std::string(routed.subscription),
          .resource = std::string(routed.resource)};
}

void expect_reply(const wire::Frame& reply, wire::Type type, bool is_body_sound) {
  if (reply.header.type == wire::Type::error) throw std::runtime_error(std::string(wire::read_error(reply.body).cause));
  if (reply.header.type != type || !is_body_sound) throw std::runtime_error("the reply is malformed");
}

}  // namespace

struct Client::Parts {
  explicit Parts(ClientOptions given) : options(std::move(given)), placement(options.servers) {
    if (std::min({options.deadline, options.resend_after, options.fail_over_after}).count() <= 0) {
      throw std::invalid_argument("deadline, resend_after and fail_over_after must be positive");
    }
    for (const std::string& server : options.servers) nodes.push_back({Channel(server, options)});
    std::random_device entropy;
    next_id = uint64_t{entropy()} << 32 | 1;
  }

  void begin_call() {
    call_began = Clock::now();
    call_deadline = call_began + options.deadline;
    last_error.clear();
    for (Node& node : nodes) node.failed_in_call = false;
  }

  // Chooses the server for a subscription. One that failed recently is avoided, but is still chosen if no other is
  // left.
  [[nodiscard]] std::optional<size_t> choose(std::string_view subscription) const {
    const auto healthy = placement.best_of(subscription, [this](size_t node) {
      return !nodes[node].failed_in_call && nodes[node].avoided_until <= call_began;
    });
    if (healthy) return healthy;
    return placement.best_of(subscription, [this](size_t node) { return !nodes[node].failed_in_call; });
  }

  // The caller has written a body into `frame`, up to `end`. This adds the header, sends the frame to server `index`,
  // and passes the reply to `read`. Returns false if the server failed.
  template <class Read>
  bool ask(size_t index, wire::Type type, size_t count, const char* end, const Read& read) {
    Node& node = nodes[index];
    const auto length = static_cast<uint32_t>(end - frame.data());
    wire::put_header(frame.data(), type, next_id++, count, length - wire::kHeaderBytes);
    const Deadline asked_at = Clock::now();
    const bool has_spare = std::any_of(nodes.begin(), nodes.end(),
                                       [&](const Node& other) { return &other != &node && !other.failed_in_call; });
    try {
      if (asked_at >= call_deadline) throw std::runtime_error("the deadline passed");
      const Deadline give_up_at = has_spare ? std::min(asked_at + fail_over_after, call_deadline) : call_deadline;
      read(node.channel.exchange({frame.data(), length}, give_up_at));
      node.avoided_until = {};
      return true;
    } catch (const std::runtime_error& error) {
      last_error = options.servers[index] + ": " + error.what();
      node.failed_in_call = true;
      // Avoiding a server moves its subscriptions to fresh buckets elsewhere. So a server is not avoided if it timed
      // out only because other servers had used up most of the call's time.
      const Deadline now = Clock::now();
      if (now < call_deadline || now >= asked_at + fail_over_after) node.avoided_until = now + options.avoid_for;
      return false;
    }
  }

  // Sends as many of the `waiting` checks as fit a frame. Returns how many were answered: 0 if the server failed.
  size_t ask_checks(size_t node, std::span<const size_t> waiting, std::span<const Check> checks,
                    std::span<Answer> answers) {
    const size_t room = nodes[node].channel.uses_datagrams() ? wire::kUnfragmentedBytes : wire::kMaxFrameBytes;
    const size_t most = std::min({waiting.size(), wire::kMaxChecks, (room - wire::kHeaderBytes) / wire::kAnswerBytes});
    char* at = frame.data() + wire::kHeaderBytes;
    size_t count = 0;
    for (; count < most; ++count) {
      const Check& check = checks[waiting[count]];
      const bool with_policy = count == 0 || check.policy != checks[waiting[count - 1]].policy;
      if (count > 0 && at - frame.data() + wire::check_bytes(check, with_policy) > room) break;
      at = wire::put_check(at, check, with_policy);
    }
    const bool answered = ask(node, wire::Type::checks, count, at, [&](const wire::Frame& reply) {
      const auto store = [&](size_t index, const Answer& answer) { answers[waiting[index]] = answer; };
      expect_reply(reply, wire::Type::answers, wire::read_answers(reply.body, count, store));
    });
    return answered ? count : 0;
  }

  RoutedAnswer ask_route(const RouteBody& request, std::string_view placed_by) {
    RoutedAnswer routed;
    const auto read = [&](const wire::Frame& reply) {
      if (reply.header.type == wire::Type::error) {
        if (const wire::ErrorBody error = wire::read_error(reply.body); error.code == wire::Error::unroutable) {
          routed = unroutable(std::string(error.cause));
          return;
        }
      }
      const std::optional<wire::RoutedBody> body = wire::read_routed(reply.body);
      expect_reply(reply, wire::Type::routed, body.has_value());
      routed = copy_of(*body);
    };
    const char* end = wire::put_route(frame.data() + wire::kHeaderBytes, request);
    while (const auto node = choose(placed_by)) {
      if (ask(*node, wire::Type::route, 1, end, read)) return routed;
    }
    return {.answer = silence()};
  }

  RoutedAnswer unroutable(std::string cause) {
    last_error = std::move(cause);
    return {.answer = {.verdict = Verdict::error}};
  }

  [[nodiscard]] Answer silence() const {
    return {.verdict = options.on_silence == OnSilence::admit ? Verdict::admitted : Verdict::error,
            .fault = Fault::no_answer};
  }

  ClientOptions options;
  std::chrono::microseconds fail_over_after =
      std::min<std::chrono::microseconds>(options.fail_over_after, std::chrono::microseconds(options.deadline) / 2);
  Placement placement;
  std::vector<Node> nodes;
  uint64_t next_id = 0;
  std::string frame = std::string(wire::kMaxFrameBytes, '\0');

  // The state of the call in progress.
  Deadline call_began;
  Deadline call_deadline;
  std::string last_error;
  std::vector<size_t> unplaced;
  std::vector<std::vector<size_t>> placed = std::vector<std::vector<size_t>>(options.servers.size());
};

Client::Client(ClientOptions options) : parts_(std::make_unique<Parts>(std::move(options))) {}
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

void Client::decide(std::span<const Check> checks, std::span<Answer> answers) {
  if (answers.size() != checks.size()) throw std::invalid_argument("there must be one answer for each check");
  Parts& parts = *parts_;
  parts.begin_call();
  parts.unplaced.clear();
  for (size_t index = 0; index < checks.size(); ++index) {
    if (is_throttle(checks[index].operation)) throw std::invalid_argument("throttles need the Redis port");
    if (has_long_name(checks[index])) {
      answers[index] = {.verdict = Verdict::error, .fault = Fault::name_too_long};
    } else {
      parts.unplaced.push_back(index);
    }
  }
  // Checks that a failed server left unanswered are placed on another. A server that has failed is not chosen again in
  // this call, so the loop ends.
  while (!parts.unplaced.empty()) {
    for (const size_t index : parts.unplaced) {
      if (const auto node = parts.choose(checks[index].subscription)) {
        parts.placed[*node].push_back(index);
      } else {
        answers[index] = parts.silence();
      }
    }
    parts.unplaced.clear();
    for (size_t node = 0; node < parts.nodes.size(); ++node) {
      std::span<const size_t> waiting = parts.placed[node];
      while (!waiting.empty() && !parts.nodes[node].failed_in_call) {
        waiting = waiting.subspan(parts.ask_checks(node, waiting, checks, answers));
      }
      parts.unplaced.insert(parts.unplaced.end(), waiting.begin(), waiting.end());
      parts.placed[node].clear();
    }
  }
}

Answer Client::decide(const Check& check) {
  Answer answer;
  decide({&check, 1}, {&answer, 1});
  return answer;
}

RoutedAnswer Client::route(const RouteRequest& request) {
  parts_->begin_call();
  const RouteBody body{request.method, request.url, request.headers, request.region, request.cost, request.refund};
  if (body.headers.size() > wire::kMaxRouteHeaders ||
      wire::kHeaderBytes + wire::max_route_bytes(body) > wire::kMaxDatagramBytes) {
    return parts_->unroutable("the request has over 255 headers or 16,000 bytes");
  }
  if (parts_->nodes.size() == 1) return parts_->ask_route(body, {});
  // The subscription decides which server to ask, but only a server can find it in the URL. So ask first at no cost.
  RouteBody look = body;
  look.cost = 0;
  look.refund = false;
  RoutedAnswer found = parts_->ask_route(look, request.url);
  if (!found.matched) return found;
  return parts_->ask_route(body, found.subscription);
}

size_t Client::home_of(std::string_view subscription) const { return parts_->placement.home_of(subscription); }

const std::string& Client::last_error() const { return parts_->last_error; }

}  // namespace sluice
