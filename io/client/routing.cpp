#include "io/client/routing.h"

#include "io/protocol/native/long_frames.h"

namespace sluice {
namespace {

using RouteBody = wire::RouteBody<HttpHeader>;

RoutedAnswer copy_of(const wire::LongRoutedBody& body) {
  RoutedAnswer routed{.answer = {.verdict = body.verdict}, .matched = body.matched, .route = std::string(body.route)};
  for (const wire::RoutedCheckBody& check : body.checks()) {
    expect_leader(check.answer);
    routed.checks.push_back({check.answer, check.overridden, check.shadow, std::string(check.policy),
                             std::string(check.subscription), std::string(check.resource)});
  }
  if (routed.checks.empty()) return routed;
  const RoutedCheck& leading = routed.checks[body.leading_check];
  routed.answer = leading.answer;
  routed.overridden = leading.overridden;
  routed.shadow = leading.shadow;
  routed.policy = leading.policy;
  routed.subscription = leading.subscription;
  routed.resource = leading.resource;
  return routed;
}

RoutedAnswer read_long_reply(const wire::Frame& reply) {
  const std::optional<wire::LongRoutedBody> body = wire::read_long_routed(reply.body, reply.header.count);
  expect_reply(reply, wire::Type::long_routed, body.has_value());
  return copy_of(*body);
}

// On a server without long frames, a route has exactly one limit.
RoutedAnswer read_short_reply(const wire::Frame& reply) {
  const std::optional<wire::RoutedBody> body = wire::read_routed(reply.body);
  expect_reply(reply, wire::Type::routed, body.has_value());
  return copy_of(
      {.verdict = body->answer.verdict,
       .matched = body->matched,
       .route = body->route,
       .room = {{{body->answer, body->overridden, body->shadow, body->policy, body->subscription, body->resource}}},
       .count = body->matched ? 1U : 0U});
}

// Only the server knows how many limits the route has, so the long frame is tried first. A server without it has no
// route that needs the origin.
RoutedAnswer ask(Servers& servers, const wire::RouteOrigin& origin, const RouteBody& request,
                 std::string_view placed_by) {
  while (const std::optional<size_t> server = servers.choose(placed_by)) {
    const bool is_long = !servers.lacks_long_frames(*server);
    RoutedAnswer routed;
    const auto read = [&](const wire::Frame& reply) {
      const wire::ErrorBody error = wire::read_error(reply.body);
      if (reply.header.type == wire::Type::error && error.code == wire::Error::unroutable) {
        routed.answer = servers.refusal(std::string(error.cause));
      } else if (request.reserve_percent != 0 && says_frame_is_malformed(reply)) {
        routed.answer = servers.refusal_by(*server, kTooOldForReserves);
      } else {
        routed = is_long ? read_long_reply(reply) : read_short_reply(reply);
      }
    };
    const char* const end =
        wire::put_route(is_long ? wire::put_origin(servers.body(), origin) : servers.body(), request);
    const wire::Type type = is_long ? wire::Type::long_route : wire::Type::route;
    if (servers.ask(*server, type, 1, end, read) == Servers::Outcome::answered) return routed;
  }
  return {.answer = servers.silence()};
}

}  // namespace

RoutedAnswer send_to_route(Servers& servers, const RouteRequest& request) {
  const wire::RouteOrigin origin{request.client, request.host};
  const RouteBody body{request.method, request.url,    request.headers,        request.region,
                       request.cost,   request.refund, request.reserve_percent};
  if (body.headers.size() > wire::kMaxRouteHeaders ||
      wire::kHeaderBytes + wire::origin_bytes(origin) + wire::max_route_bytes(body) > wire::kMaxDatagramBytes) {
    return {.answer = servers.refusal("the request has over 255 headers or 16,000 bytes")};
  }
  if (servers.count() == 1) return ask(servers, origin, body, {});
  // The subscription decides which server to ask, but only a server can find it in the request. So ask first at no
  // cost.
  RouteBody look = body;
  look.cost = 0;
  look.refund = false;
  RoutedAnswer found = ask(servers, origin, look, request.url);
  if (found.checks.empty()) return found;
  const std::string& first = found.checks.front().subscription;
  for (const RoutedCheck& check : found.checks) {
    if (servers.refuses_to_join(first, check.subscription)) return {.answer = {.verdict = Verdict::error}};
  }
  return ask(servers, origin, body, first);
}

}  // namespace sluice
