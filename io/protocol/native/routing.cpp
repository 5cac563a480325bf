#include "io/protocol/native/routing.h"

#include <array>
#include <optional>
#include <tuple>

#include "io/net/networks.h"
#include "io/protocol/native/reply.h"
#include "tables/name_digest.h"

namespace sluice {
namespace {

// The check that stands for a whole route: the one that decided a refusal, or else the enforced one with the least
// left. A look gives the first, because clients with several servers place the request by the subscription they are
// told.
size_t leading_check(std::span<const wire::RoutedCheckBody> checks, const GroupAnswer& group, bool is_look) {
  if (!group.admitted()) return group.deciding_check;
  if (is_look) return 0;
  const auto tightness = [](const wire::RoutedCheckBody& check) {
    // As unsigned, the -1 of a level that does not apply is the most.
    return std::tuple(check.shadow,
                      std::min<uint64_t>(check.answer.resource.remaining, check.answer.subscription.remaining));
  };
  return std::ranges::min_element(checks, {}, tightness) - checks.begin();
}

// The reply to a request, in the long form. It points into the batch, and at its own digests.
class RoutedReply {
 public:
  // The slot's text is the path of the route.
  RoutedReply(const ReplySlot& reply, const Batch& batch) {
    const std::span<const Check> checks = batch.checks().subspan(reply.first_check, reply.check_count);
    const std::span<const Answer> answers = batch.answers().subspan(reply.first_check, reply.check_count);
    const PolicyTable& policies = batch.rules->policies;
    for (const Check& check : checks) {
      const PolicyEntry* const policy = policies.find(check.policy);
      body_.room[body_.count] = {
          .answer = answers[body_.count],
          .overridden = policy != nullptr && policies.limits_for(*policy, check.subscription).overridden,
          .shadow = policy != nullptr && policy->shadow,
          .policy = check.policy,
          .subscription = shown(check.subscription, check.secret_levels & kSubscriptionLevel),
          .resource = shown(check.resource, check.secret_levels & kResourceLevel)};
      ++body_.count;
    }
    const GroupAnswer group = group_answer(answers);
    const bool is_look = std::ranges::all_of(checks, [](const Check& check) { return check.cost == 0; });
    body_.verdict = group.verdict;
    body_.matched = true;
    body_.leading_check = leading_check(body_.checks(), group, is_look);
    body_.route = reply.text.substr(0, kMaxUrlBytes);
  }
  RoutedReply(const RoutedReply&) = delete;
  RoutedReply& operator=(const RoutedReply&) = delete;

  [[nodiscard]] const wire::LongRoutedBody& body() const { return body_; }

 private:
  std::string_view shown(std::string_view name, uint8_t secret_level) {
    return secret_level == 0 || name.empty() ? name : digests_[digest_count_++].emplace(name).text();
  }

  wire::LongRoutedBody body_;
  std::array<std::optional<CredentialDigest>, 2 * kMaxGroupSize> digests_;
  size_t digest_count_ = 0;
};

using PutReply = void (*)(const wire::LongRoutedBody& body, uint64_t id, Buffer& out);

void put_long(const wire::LongRoutedBody& body, uint64_t id, Buffer& out) {
  wire::put_long_routed(wire::start_frame(out, wire::Type::long_routed, id, body.count, wire::long_routed_bytes(body)),
                        body);
}

void put_short(const wire::LongRoutedBody& body, uint64_t id, Buffer& out) {
  const wire::RoutedCheckBody check =
      body.count > 0 ? body.room[body.leading_check] : wire::RoutedCheckBody{.answer = {.verdict = body.verdict}};
  const wire::RoutedBody routed{check.answer, body.matched, check.overridden,   check.shadow,
                                body.route,   check.policy, check.subscription, check.resource};
  wire::put_routed(wire::start_frame(out, wire::Type::routed, id, 1, wire::routed_bytes(routed)), routed);
}

template <PutReply kPut>
void write_matched(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  kPut(RoutedReply(reply, batch).body(), reply.tag, out);
}

template <PutReply kPut>
void write_unmatched(const ReplySlot& reply, const Batch& batch, Buffer& out) {
  kPut({.verdict = batch.rules->unmatched == Unmatched::deny ? Verdict::too_costly : Verdict::admitted}, reply.tag,
       out);
}

void add_checks(std::span<const Check> checks, const wire::RouteBody<Header>& request, Batch& batch) {
  const std::string_view region = batch.keep(request.region.empty() ? checks.front().region : request.region);
  for (Check check : checks) {
    check.subscription = batch.keep(check.subscription);
    check.resource = batch.keep(check.resource);
    check.region = region;
    check.secret_levels |= kNamedByRoute;
    check.cost = request.cost.value_or(check.cost);
    check.reserve_percent = request.reserve_percent;
    check.operation = request.refund ? Operation::refund : Operation::charge;
    batch.add(check);
  }
}

}  // namespace

void read_route_request(const wire::Header& header, std::string_view body, const Peer& sender, Batch& batch) {
  const bool is_long = header.type == wire::Type::long_route;
  const wire::RouteOrigin origin = is_long ? wire::take_origin(body) : wire::RouteOrigin{};
  std::array<Header, wire::kMaxRouteHeaders + 1> header_room;  // and one for the origin's host
  wire::RouteBody<Header> given;
  const std::string_view flaw =
      wire::read_route(body, header.count, std::span(header_room).first<wire::kMaxRouteHeaders>(), given);
  if (!flaw.empty()) return wire::refuse<wire::Error::malformed>(batch, header.id, flaw);

  const auto unroutable = [&](std::string_view cause) {
    wire::refuse<wire::Error::unroutable>(batch, header.id, cause);
  };
  RequestToRoute request{.method = given.method,
                         .url = given.url,
                         .headers = given.headers,
                         .caller = origin.client.empty() ? ip_address_of(sender.any) : parse_ip_address(origin.client),
                         .has_region = !given.region.empty()};
  if (!origin.client.empty() && !request.caller) return unroutable("the client is not an IPv4 or IPv6 address");
  if (!origin.host.empty()) {
    header_room[given.headers.size()] = {"X-Forwarded-Host", origin.host};
    request.headers = std::span(header_room).first(given.headers.size() + 1);
    request.is_forwarded = true;
  }

  RouteScratch scratch;
  const RouteMatch match = batch.rules->routes.match(request, scratch);
  ReplySlot reply{.write = is_long ? write_matched<put_long> : write_matched<put_short>,
                  .text = match.route != nullptr ? match.route->path : std::string_view{},
                  .tag = header.id,
                  .first_check = static_cast<uint32_t>(batch.checks().size())};
  switch (match.status) {
    case RouteMatch::Status::url_too_long:
    case RouteMatch::Status::name_too_long:
    case RouteMatch::Status::bad_header:
    case RouteMatch::Status::missing_key:
      return unroutable(match.cause.substr(0, kMaxUrlBytes));
    case RouteMatch::Status::unmatched:
      ++batch.unmatched_count;
      reply.write = is_long ? write_unmatched<put_long> : write_unmatched<put_short>;
      break;
    case RouteMatch::Status::matched:
      add_checks(match.checks(), given, batch);
      reply.check_count = match.checks().size();
      break;
    case RouteMatch::Status::free:
      break;
  }
  batch.add(reply);
}

}  // namespace sluice
