#include "sluice/client.h"

#include <algorithm>
#include <stdexcept>

#include "io/client/check_sender.h"
#include "io/client/routing.h"
#include "io/client/servers.h"

namespace sluice {

struct Client::Parts {
  explicit Parts(ClientOptions options) : servers(std::move(options)) {}

  Servers servers;
  CheckSender sender{servers};
  std::vector<Check> group;  // decide_all()'s copy, in which it marks the first check
};

Client::Client(ClientOptions options) : parts_(std::make_unique<Parts>(std::move(options))) {}
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

void Client::decide(std::span<const Check> checks, std::span<Answer> answers) {
  if (answers.size() != checks.size()) throw std::invalid_argument("there must be one answer for each check");
  if (std::ranges::any_of(checks, is_throttle, &Check::operation)) {
    throw std::invalid_argument("throttles need the Redis port");
  }
  if (std::ranges::any_of(checks, is_counting, &Check::operation)) {
    throw std::invalid_argument("counts need the port of Envoy's rate-limit service");
  }
  parts_->servers.begin_call();
  parts_->sender.decide(checks, answers);
}

Answer Client::decide(const Check& check) {
  Answer answer;
  decide({&check, 1}, {&answer, 1});
  return answer;
}

GroupAnswer Client::decide_all(std::span<const Check> checks, std::span<Answer> answers) {
  if (checks.empty() || checks.size() > kMaxGroupSize) {
    std::ranges::fill(answers, Answer{.verdict = Verdict::error, .fault = Fault::bad_group});
    return {.verdict = Verdict::error};
  }
  std::vector<Check>& group = parts_->group;
  group.assign(checks.begin(), checks.end());
  group.front().group_size = checks.size();
  decide(group, answers);
  return group_answer(answers);
}

Answer Client::settle(Check check) {
  check.operation = Operation::settle;
  return decide(check);
}

Answer Client::acquire(Check check) {
  check.operation = Operation::acquire;
  return decide(check);
}

Answer Client::renew(uint64_t hold_id) { return decide({.operation = Operation::renew, .hold_id = hold_id}); }

Answer Client::release(uint64_t hold_id) { return decide({.operation = Operation::release, .hold_id = hold_id}); }

RoutedAnswer Client::route(const RouteRequest& request) {
  parts_->servers.begin_call();
  return send_to_route(parts_->servers, request);
}

size_t Client::home_of(std::string_view subscription) const { return parts_->servers.home_of(subscription); }

const std::string& Client::last_error() const { return parts_->servers.last_error(); }

}  // namespace sluice
