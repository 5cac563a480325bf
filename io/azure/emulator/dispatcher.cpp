#include "io/azure/emulator/dispatcher.h"

#include <fmt/format.h>

#include <algorithm>

#include "io/azure/arm/route_headers.h"
#include "io/azure/emulator/definitions.h"
#include "io/azure/emulator/ids.h"
#include "io/azure/emulator/resource_types.h"
#include "io/base/text.h"
#include "io/base/utf8.h"
#include "io/pools/route_table.h"
#include "tables/azure/region.h"

namespace sluice::emulator {
namespace {

constexpr size_t kMostSegmentBytes = 256;

std::vector<std::string> patterns_of(const Cloud& cloud) {
  std::vector<std::string> patterns;
  patterns.reserve(cloud.handlers.size());
  for (const auto& [pattern, by_method] : cloud.handlers) patterns.push_back(pattern);
  return patterns;
}

std::string id_of(const std::vector<std::string>& segments, size_t depth) {
  return fmt::format("/{}", fmt::join(segments.begin(), segments.begin() + depth, "/"));
}

bool is_word_at(const std::vector<std::string>& segments, size_t at, std::string_view word) {
  return at < segments.size() && equal_folded(segments[at], word);
}

bool leads_to_group(const std::vector<std::string>& segments) {
  return segments.size() >= kGroupDepth && is_word_at(segments, 0, "subscriptions") &&
         is_word_at(segments, 2, "resourceGroups");
}

https::Response missing_token() {
  https::Response response = https::error_response(
      401, "AuthenticationFailed", "The 'Authorization' header has no bearer token. Any will do: \"Bearer dummy\".");
  response.headers.push_back({"WWW-Authenticate", "Bearer"});
  return response;
}

// The location that a PUT asks for. Its handler reports what is wrong with the body.
std::string location_in(const std::string& body) {
  try {
    return checked_location(Document(body).text("location"));
  } catch (const std::runtime_error&) {
    return "";
  }
}

std::string filled_in(std::string_view pattern, const std::vector<std::string>& names) {
  std::string id;
  auto name = names.begin();
  for (const char byte : pattern) id += byte == '*' ? *name++ : std::string{byte};
  return id;
}

}  // namespace

Dispatcher::Dispatcher(Cloud& cloud) : cloud_(cloud), patterns_(patterns_of(cloud)), matcher_(patterns_) {}

https::Response Dispatcher::answer(const https::Request& request) {
  https::Response token_counts;
  https::Response response;
  try {
    response = pay_and_route(request, token_counts);
  } catch (const ArmError& error) {
    response = https::error_response(error.status, error.code, error.what());
  } catch (const pools::Refusal& refusal) {
    response = https::error_response(pools::http_status_of(refusal), refusal.code, refusal.what());
  }
  response.headers.insert(response.headers.end(), token_counts.headers.begin(), token_counts.headers.end());
  response.headers.push_back({"x-ms-request-id", new_guid()});
  return response;
}

https::Response Dispatcher::pay_and_route(const https::Request& request, https::Response& token_counts) {
  if (cloud_.options.requires_token && arm::bearer_token_in(request).empty()) return missing_token();
  Segments segments = checked_segments_of(request);
  if (auto refusal = cloud_.buckets.pay_resource_manager(request, cloud_.now_ms, token_counts))
    return std::move(*refusal);
  const Home home = home_of(request, segments);
  if (auto refusal = cloud_.buckets.pay_provider(request, home, cloud_.now_ms, token_counts))
    return std::move(*refusal);
  return route(request, std::move(segments), home.serial);
}

Dispatcher::Segments Dispatcher::checked_segments_of(const https::Request& request) {
  if (!path_->assign(request.target)) {
    throw ArmError(414, "RequestUriTooLong", fmt::format("A path has at most {} bytes.", with_commas(kMaxUrlBytes)));
  }
  Segments segments;
  for (size_t at = 0; at < path_->size(); ++at) {
    const std::string& segment = segments.emplace_back((*path_)[at]);
    const auto is_barred = [](unsigned char byte) { return byte == '/' || byte < ' ' || byte == 0x7f; };
    if (segment.size() > kMostSegmentBytes || std::any_of(segment.begin(), segment.end(), is_barred) ||
        !is_utf8(segment)) {
      throw ArmError(400, "InvalidResourceId",
                     fmt::format("{} cannot be a name, which is at most {} bytes of UTF-8, with no slash or control "
                                 "character.",
                                 in_quotes(segment), kMostSegmentBytes));
    }
  }
  return segments;
}

Home Dispatcher::home_of(const https::Request& request, const Segments& segments) {
  if (!leads_to_group(segments)) {
    // /subscriptions/S/providers/P/locations/L/…
    return {is_word_at(segments, 4, "locations") && segments.size() > 5 ? plain_location(segments[5]) : ""};
  }
  Home home;
  if (segments.size() >= kResourceDepth) {
    const std::string id = id_of(segments, kResourceDepth);
    if (const Resource* resource = cloud_.resources.find(id)) return {resource->location, resource->serial};
  }
  if (request.method == "PUT" && segments.size() == kResourceDepth) {
    home = {location_in(request.body), cloud_.new_serial()};
  }
  const Resource* group = cloud_.resources.find(id_of(segments, kGroupDepth));
  if (home.region.empty() && group != nullptr) home.region = group->location;
  return home;
}

https::Response Dispatcher::route(const https::Request& request, Segments segments, uint64_t serial) {
  const Resource* group = leads_to_group(segments) ? cloud_.resources.find(id_of(segments, kGroupDepth)) : nullptr;
  if (group != nullptr) segments[1] = name_of(ancestor_of(group->id, kSubscriptionDepth));
  if (group != nullptr) segments[3] = name_of(group->id);

  const auto asked = [&] { return printable(request.method) + ' ' + printable(request.path()); };
  std::optional<PathMatcher::Match> match = matcher_.match(segments);
  if (!match && !is_word_at(segments, 0, "subscriptions") && !is_word_at(segments, 0, "providers")) {
    throw ArmError(404, "NotFound",
                   asked() + " is not a call that the emulator knows. Those start with /subscriptions/.");
  }
  if (!match) throw not_modelled(asked());
  const std::string& pattern = patterns_[match->index];
  const auto& by_method = cloud_.handlers.at(pattern);
  const auto handler = by_method.find(request.method);
  if (handler == by_method.end()) throw not_modelled(asked());

  if (leads_to_group(segments) && segments.size() > kGroupDepth) {
    if (group == nullptr) throw not_found(id_of(segments, kGroupDepth));
    if (request.method != "GET" && request.method != "DELETE") require_not_deleting(*group);
    if (request.method == "PUT") require_registered(cloud_, segments[1], segments[kGroupDepth + 1]);
  }
  if (request.method != "GET" && request.method != "HEAD" && cloud_.operations.is_full()) {
    throw ArmError(503, "ServerBusy",
                   "The emulator has too many operations in progress. Wait, or raise max_operations in [emulate].");
  }
  std::string id = filled_in(pattern, match->captured);
  return handler->second({request, std::move(match->captured), std::move(id), serial});
}

}  // namespace sluice::emulator
