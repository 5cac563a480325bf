#include "io/protocol/http/routes.h"

#include "io/protocol/http/caller.h"
#include "io/protocol/http/checks.h"
#include "io/protocol/http/gate_reply.h"
#include "io/protocol/http/rls_routes.h"
#include "tables/hash.h"
#include "tables/routes/url_path.h"

namespace sluice {
namespace {

using Endpoint = HttpRequest::Endpoint;

constexpr std::string_view kUnknownEndpointCause =
    "no such route; use /v1/gate/<path>, /v1/auth, /v1/auth/403, each also under /v1/regions/<region>/, or /v1/admit; "
    "health, metrics, reloads and pools are on the admin port";
constexpr std::string_view kNoRlsCause =
    "/json and /healthcheck are served only by `sluice serve --rls-config DIR`; the admin port always has /healthz";

// If `rest` starts with these whole path segments, removes them and returns true.
// Inlined, it compares with a constant, and so needs no call of memcmp.
[[gnu::always_inline]] inline bool take_segments(std::string_view& rest, std::string_view segments) {
  if (!rest.starts_with(segments)) return false;
  if (rest.size() > segments.size() && rest[segments.size()] != '/' && rest[segments.size()] != '?') return false;
  rest.remove_prefix(segments.size());
  return true;
}

[[gnu::always_inline]] inline bool is_path(std::string_view rest, std::string_view path) {
  return take_segments(rest, path) && (rest.empty() || rest.front() == '?');
}

std::string_view from_first_of(std::string_view text, std::string_view bytes, size_t start) {
  return text.substr(std::min(text.find_first_of(bytes, start), text.size()));
}

// A client that takes us for a proxy sends an absolute URL. All that precedes its first "://" counts as the scheme.
std::string_view path_and_query_of(std::string_view target) {
  const size_t scheme_end = target.starts_with('/') ? std::string_view::npos : target.find("://");
  return scheme_end == std::string_view::npos ? target : without_scheme_and_host(target.substr(scheme_end));
}

struct HeaderValue {
  std::string_view text = {};
  size_t count = 0;

  [[nodiscard]] bool is_usable() const { return count == 1 && !text.empty(); }
};

HeaderValue find_header(const HttpHead& head, std::string_view name) {
  HeaderValue found;
  for (const Header& header : head.headers) {
    if (equal_folded(header.name, name)) found = {header.value, found.count + 1};
  }
  return found;
}

void refuse(const ReplySlot& reply, Batch& batch) {
  ++batch.malformed_count;
  batch.add(reply);
}

// For a request to a proxy route that cannot be decided. Shadow mode admits it, and it still counts as an error.
void refuse_unless_in_shadow(const ReplySlot& refusal, std::string_view policy_name, Batch& batch) {
  refuse(is_in_shadow(*batch.rules, policy_name) ? http_reply(write_http_pass, style_of(refusal)) : refusal, batch);
}

void add_checks(const HttpRequest& request, std::span<const Check> checks, Batch& batch) {
  static_assert((2 * kMaxGroupSize + 1) * (kMaxNameBytes + 1) <= kMaxRequestBytes, "the names fit what a batch keeps");
  // One byte over the limit is enough for the engine to refuse the name.
  std::string_view region = request.region.empty() ? checks.front().region : request.region;
  if (!region.empty()) region = batch.keep(region.substr(0, kMaxNameBytes + 1));
  const auto first = static_cast<uint32_t>(batch.checks().size());
  for (const Check& matched : checks) {
    Check& check = batch.add_check();
    check.policy = matched.policy;
    check.subscription = batch.keep(matched.subscription);
    if (!matched.resource.empty()) check.resource = batch.keep(matched.resource);
    if (!region.empty()) check.region = region;
    check.cost = matched.cost;
    check.group_size = matched.group_size;
    check.secret_levels = matched.secret_levels | kNamedByRoute;
  }
  batch.add(http_reply(write_http_gate, request.style, first, static_cast<uint32_t>(checks.size())));
}

// `asked` is the request that a proxy or a client asks about.
void add_routed(const HttpRequest& request, RequestToRoute asked, Batch& batch) {
  const HttpStyle style = request.style;
  asked.has_region = !request.region.empty();
  RouteScratch scratch;
  const RouteMatch match = batch.rules->routes.match(asked, scratch);
  switch (match.status) {
    case RouteMatch::Status::matched:
      return add_checks(request, match.checks(), batch);
    case RouteMatch::Status::free:
      return batch.add(http_reply(write_http_pass, style));
    case RouteMatch::Status::unmatched:
      ++batch.unmatched_count;
      return batch.add(batch.rules->unmatched == Unmatched::admit || batch.rules->shadow
                           ? http_reply(write_http_pass, style)
                           : http_error(style, 403, "no route matches this request, and such requests are denied"));
    case RouteMatch::Status::url_too_long:
      return refuse_unless_in_shadow(http_error(style, 414, "the URL's path is longer than 8192 bytes"), {}, batch);
    case RouteMatch::Status::name_too_long:
    case RouteMatch::Status::missing_key:
      return refuse_unless_in_shadow(http_error(style, 400, match.cause), match.check.policy, batch);
    case RouteMatch::Status::bad_header:
      return refuse_unless_in_shadow(http_bad_header(style, match.bad_header), match.check.policy, batch);
  }
}

void add_forwarded(const HttpRequest& request, const HttpCaller& caller, Batch& batch) {
  constexpr std::string_view kMethodHeader = "X-Forwarded-Method";
  constexpr std::string_view kUriHeader = "X-Forwarded-Uri";
  const HeaderValue method = find_header(request.head, kMethodHeader);
  if (!method.is_usable()) return refuse_unless_in_shadow(http_bad_header(request.style, kMethodHeader), {}, batch);
  const HeaderValue uri = find_header(request.head, kUriHeader);
  if (!uri.is_usable()) return refuse_unless_in_shadow(http_bad_header(request.style, kUriHeader), {}, batch);
  add_routed(request, {method.text, uri.text, request.head.headers, true, caller.address}, batch);
}

// For the routes whose body chooses what is charged or refunded. If it returns false, it has added the refusal.
bool accept_post(const HttpRequest& request, const HttpCaller& caller, std::string_view other_method_cause,
                 Batch& batch) {
  const HeaderValue host = find_header(request.head, "Host");
  const HeaderValue origin = find_header(request.head, "Origin");
  if (origin.count > 1 || !is_trusted_caller(host.text, origin.text, caller.allowed_hosts)) {
    refuse(http_error(request.style, 403, kUntrustedCallerCause), batch);
  } else if (request.head.method != "POST") {
    refuse(http_error(request.style, 405, other_method_cause), batch);
  } else {
    return true;
  }
  return false;
}

void add_rls_request(const HttpRequest& request, std::string_view body, const HttpCaller& caller, Batch& batch) {
  if (batch.rules->rls == nullptr) return refuse(http_error(request.style, 404, kNoRlsCause), batch);
  // It tells nothing and changes nothing, so a probe may use any method, under any name for this host.
  if (request.endpoint == Endpoint::healthcheck) return batch.add(http_reply(write_healthcheck, request.style));
  if (accept_post(request, caller, "/json takes POST", batch)) add_rls_json_call(body, request.style, batch);
}

}  // namespace

// The target is matched without decoding escapes or resolving dots. A proxy appends its client's path to /v1/gate, and
// this way nothing in that path, such as "/../", can select another endpoint or region.
HttpRequest::HttpRequest(const HttpHead& request_head)
    : head(request_head),
      style{.is_head = head.method == "HEAD", .is_http_10 = head.is_http_10, .close = !head.keep_alive} {
  std::string_view rest = path_and_query_of(head.target);
  if (!take_segments(rest, "/v1")) {
    if (is_path(rest, "/json")) endpoint = Endpoint::rls_json;
    if (is_path(rest, "/healthcheck")) endpoint = Endpoint::healthcheck;
    return;
  }
  if (take_segments(rest, "/regions")) {
    const std::string_view after = from_first_of(rest, "/?", 1);
    if (!rest.starts_with('/') || rest.size() - after.size() == 1) return;
    region = rest.substr(1, rest.size() - after.size() - 1);
    rest = after;
  }
  if (take_segments(rest, "/gate")) {
    endpoint = Endpoint::gate;
    gated_url = rest;
  } else if (is_path(rest, "/auth")) {
    endpoint = Endpoint::auth;
  } else if (is_path(rest, "/auth/403")) {
    endpoint = Endpoint::auth;
    style.is_403_form = true;
  } else if (is_path(rest, "/admit") && region.empty()) {
    endpoint = Endpoint::admit;
  }
}

void add_unreadable_request(const HttpError& error, Endpoint endpoint, HttpStyle style, Batch& batch) {
  if (endpoint == Endpoint::rls_json && batch.rules->rls != nullptr && error.status == 400) {
    return refuse_rls_json_call(error.cause, style, batch);
  }
  const ReplySlot refusal = http_error(style, error.status, error.cause);
  // A proxy passes on the sizes that its client chose, and may pass on a control character in a header too.
  const bool is_from_end_client = endpoint == Endpoint::gate || endpoint == Endpoint::auth;
  if (is_from_end_client) return refuse_unless_in_shadow(refusal, {}, batch);
  refuse(refusal, batch);
}

void add_http_request(const HttpRequest& request, std::string_view body, const HttpCaller& caller, Batch& batch) {
  switch (request.endpoint) {
    case Endpoint::gate:
      return add_routed(request, {request.head.method, request.gated_url, request.head.headers, false, caller.address},
                        batch);
    case Endpoint::auth:
      return add_forwarded(request, caller, batch);
    case Endpoint::admit:
      if (accept_post(request, caller, "/v1/admit takes POST", batch)) add_json_checks(body, request.style, batch);
      return;
    case Endpoint::rls_json:
    case Endpoint::healthcheck:
      return add_rls_request(request, body, caller, batch);
    case Endpoint::unknown:
      return refuse(http_error(request.style, 404, kUnknownEndpointCause), batch);
  }
}

}  // namespace sluice
