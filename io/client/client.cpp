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

size_t route_bytes(const RouteRequest& request) {
  size_t bytes = wire::kHeaderBytes + 2 + sizeof(uint64_t) + wire::text_bytes(request.region) +
                 wire::text_bytes(request.method) + wire::text_bytes(request.url);
  for (const HttpHeader& header : request.headers)
    bytes += wire::text_bytes(header.name) + wire::text_bytes(header.value);
  return bytes;
}

char* put_route(char* at, const RouteRequest& request) {
  at = wire::put<uint8_t>(at, (request.region.empty() ? 0 : wire::kHasRegion) | (request.cost ? wire::kHasCost : 0) |
                                  (request.refund ? wire::kIsRefund : 0));
  if (!request.region.empty()) at = wire::put_text(at, request.region);
  at = wire::put_text(wire::put_text(at, request.method), request.url);
  at = wire::put<uint8_t>(at, request.headers.size());
  for (const HttpHeader& header : request.headers) at = wire::put_text(wire::put_text(at, header.name), header.value);
  return request.cost ? wire::put(at, *request.cost) : at;
}

RoutedAnswer read_routed(wire::Reader& reader) {
  const Answer answer = reader.answer();
  const auto flags = reader.get<uint8_t>();
  return {.answer = answer,
          .matched = (flags & wire::kMatched) != 0,
          .overridden = (flags & wire::kOverridden) != 0,
          .shadow = (flags & wire::kShadowed) != 0,
          .route = std::string(reader.text()),
          .policy = std::string(reader.text()),
          .subscription = std::string(reader.text()),
          .resource = std::string(reader.text())};
}

void expect_reply(const Frame& reply, wire::Type type, const wire::Reader& body) {
  if (reply.header.type == wire::Type::error) throw std::runtime_error(cause_of(reply));
  if (reply.header.type != type || !body.finished()) throw std::runtime_error("the reply is malformed");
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

  // A server that is being avoided is still better than none.
  [[nodiscard]] std::optional<size_t> choose(std::string_view subscription) const {
    const auto healthy = placement.best_of(subscription, [this](size_t node) {
      return !nodes[node].failed_in_call && nodes[node].avoided_until <= call_began;
    });
    if (healthy) return healthy;
    return placement.best_of(subscription, [this](size_t node) { return !nodes[node].failed_in_call; });
  }

  // Sends the body that ends at `end` in `frame`, and has `read` take the reply. Returns whether that worked.
  template <class Read>
  bool ask(size_t index, wire::Type type, size_t count, const char* end, const Read& read) {
    Node& node = nodes[index];
    const auto length = static_cast<uint32_t>(end - frame.data());
    wire::put(frame.data(),
              wire::Header{.type = type, .length = length, .id = next_id++, .count = static_cast<uint16_t>(count)});
    const Deadline asked_at = Clock::now();
    const bool has_spare = std::any_of(nodes.begin(), nodes.end(),
                                       [&](const Node& other) { return &other != &node && !other.failed_in_call; });
    try {
      if (asked_at >= call_deadline) throw std::runtime_error("the deadline passed");
      const Deadline give_up_at = has_spare ? std::min(asked_at + patience, call_deadline) : call_deadline;
      read(node.channel.exchange({frame.data(), length}, give_up_at));
      node.avoided_until = {};
      return true;
    } catch (const std::runtime_error& error) {
      last_error = options.servers[index] + ": " + error.what();
      node.failed_in_call = true;
      // Moving a subscription gives it new buckets, so a server is not blamed for time that others used up.
      const Deadline now = Clock::now();
      if (now < call_deadline || now >= asked_at + patience) node.avoided_until = now + options.avoid_for;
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
    const bool answered = ask(node, wire::Type::checks, count, at, [&](const Frame& reply) {
      wire::Reader body(reply.body);
      for (const size_t index : waiting.first(count)) answers[index] = body.answer();
      expect_reply(reply, wire::Type::answers, body);
    });
    return answered ? count : 0;
  }

  RoutedAnswer ask_route(const RouteRequest& request, std::string_view placed_by) {
    RoutedAnswer routed;
    const auto read = [&](const Frame& reply) {
      wire::Reader body(reply.body);
      if (reply.header.type == wire::Type::error && body.get<wire::Error>() == wire::Error::unroutable) {
        routed = unroutable(cause_of(reply));
        return;
      }
      routed = read_routed(body);
      expect_reply(reply, wire::Type::routed, body);
    };
    const char* end = put_route(frame.data() + wire::kHeaderBytes, request);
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
  std::chrono::microseconds patience =
      std::min<std::chrono::microseconds>(options.fail_over_after, std::chrono::microseconds(options.deadline) / 2);
  Placement placement;
  std::vector<Node> nodes;
  uint64_t next_id = 0;
  std::string frame = std::string(wire::kMaxFrameBytes, '\0');

  // Of the call in progress.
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
    if (checks[index].operation == Operation::throttle) throw std::invalid_argument("throttles need the Redis port");
    if (has_long_name(checks[index])) {
      answers[index] = {.verdict = Verdict::error, .fault = Fault::name_too_long};
    } else {
      parts.unplaced.push_back(index);
    }
  }
  // What a failed server leaves is placed again. Each fails at most once in a call, so this ends.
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
  if (request.headers.size() > UINT8_MAX || route_bytes(request) > wire::kMaxDatagramBytes) {
    return parts_->unroutable("the request has over 255 headers or 16,000 bytes");
  }
  if (parts_->nodes.size() == 1) return parts_->ask_route(request, {});
  RouteRequest look = request;
  look.cost = 0;
  look.refund = false;
  RoutedAnswer found = parts_->ask_route(look, request.url);
  if (!found.matched) return found;
  return parts_->ask_route(request, found.subscription);
}

size_t Client::home_of(std::string_view subscription) const { return parts_->placement.home_of(subscription); }

const std::string& Client::last_error() const { return parts_->last_error; }

}  // namespace sluice
