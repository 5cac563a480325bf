#include "io/client/servers.h"

#include <algorithm>
#include <random>

namespace sluice {
namespace {

using Clock = Deadline::clock;

constexpr std::chrono::seconds kUpgradeCheckInterval{5};

bool says_type_is_unknown(const wire::Frame& reply) {
  return says_frame_is_malformed(reply) && wire::read_error(reply.body).cause == wire::kUnknownType;
}

}  // namespace

Servers::Servers(ClientOptions options)
    : options_(std::move(options)),
      fail_over_after_(std::min<std::chrono::microseconds>(options_.fail_over_after,
                                                           std::chrono::microseconds(options_.deadline) / 2)),
      placement_(options_.servers) {
  if (std::min({options_.deadline, options_.resend_after, options_.fail_over_after}).count() <= 0) {
    throw std::invalid_argument("deadline, resend_after and fail_over_after must be positive");
  }
  for (const std::string& server : options_.servers) nodes_.push_back({Channel(server, options_)});
  std::random_device entropy;
  next_id_ = uint64_t{entropy()} << 32 | 1;
}

void Servers::begin_call() {
  call_began_ = Clock::now();
  call_deadline_ = call_began_ + options_.deadline;
  last_error_.clear();
  for (Node& node : nodes_) node.failed_in_call = false;
}

std::optional<size_t> Servers::choose(std::string_view subscription) const {
  const auto healthy = placement_.best_of(subscription, [this](size_t server) {
    return !nodes_[server].failed_in_call && nodes_[server].avoided_until <= call_began_;
  });
  if (healthy) return healthy;
  return placement_.best_of(subscription, [this](size_t server) { return !nodes_[server].failed_in_call; });
}

bool Servers::refuses_to_join(std::string_view first, std::string_view other) {
  if (count() == 1 || options_.on_split_group == OnSplitGroup::first_home) return false;
  if (home_of(first) == home_of(other)) return false;
  last_error_ = "the group's subscriptions live on different servers, " + options_.servers[home_of(first)] + " and " +
                options_.servers[home_of(other)] +
                ", so it cannot be decided exactly; use one server for it, or let split groups go to their first home";
  return true;
}

std::optional<wire::Frame> Servers::exchange(size_t server, wire::Type type, size_t count, const char* end,
                                             Deadline asked_at) {
  if (asked_at >= call_deadline_) throw std::runtime_error("the deadline passed");
  Node& node = nodes_[server];
  const auto length = static_cast<uint32_t>(end - frame_.data());
  wire::put_header(frame_.data(), type, next_id_++, count, length - wire::kHeaderBytes);
  const bool has_spare = std::any_of(nodes_.begin(), nodes_.end(),
                                     [&](const Node& other) { return &other != &node && !other.failed_in_call; });
  const Deadline give_up_at = has_spare ? std::min(asked_at + fail_over_after_, call_deadline_) : call_deadline_;
  const wire::Frame reply = node.channel.exchange({frame_.data(), length}, give_up_at);
  if (type < wire::Type::long_checks || !says_type_is_unknown(reply)) return reply;
  node.short_only_until = Clock::now() + kUpgradeCheckInterval;
  return std::nullopt;
}

void Servers::note_failure(size_t server, std::string_view cause, Deadline asked_at) {
  refusal_by(server, cause);
  Node& node = nodes_[server];
  node.failed_in_call = true;
  // Avoiding a server moves its subscriptions to fresh buckets elsewhere. So a server is not avoided if it timed out
  // only because other servers had used up most of the call's time.
  const Deadline now = Clock::now();
  if (now < call_deadline_ || now >= asked_at + fail_over_after_) node.avoided_until = now + options_.avoid_for;
}

Answer Servers::silence() const {
  return {.verdict = options_.on_silence == OnSilence::admit ? Verdict::admitted : Verdict::error,
          .fault = Fault::no_answer};
}

Answer Servers::refusal(std::string cause) {
  last_error_ = std::move(cause);
  return {.verdict = Verdict::error};
}

Answer Servers::refusal_by(size_t server, std::string_view cause) {
  return refusal(options_.servers[server] + ": " + std::string(cause));
}

void expect_reply(const wire::Frame& reply, wire::Type type, bool is_body_sound) {
  if (reply.header.type == wire::Type::error) throw std::runtime_error(std::string(wire::read_error(reply.body).cause));
  if (reply.header.type != type || !is_body_sound) throw std::runtime_error("the reply is malformed");
}

}  // namespace sluice
