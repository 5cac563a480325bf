#include "io/azure/pacer/links.h"

#include <algorithm>
#include <optional>

#include "io/base/json_writer.h"
#include "tables/ascii_case.h"

namespace sluice::pacer {
namespace {

constexpr std::string_view kLinkHeaders[] = {"Azure-AsyncOperation", "Location", "Operation-Location"};

// What follows the host, if the link leads to the upstream. Azure writes its own port in some links.
std::optional<std::string_view> target_of(std::string_view link, const Url& upstream) {
  const std::string scheme = upstream.is_tls ? "https://" : "http://";
  const size_t end = std::min(link.size(), link.find_first_of("/?#", scheme.size()));
  const std::string_view origin = link.substr(0, end);
  const bool is_upstream =
      equal_folded(origin, scheme + upstream.authority()) || equal_folded(origin, scheme + upstream.short_authority());
  return is_upstream ? std::optional(link.substr(end)) : std::nullopt;
}

}  // namespace

void point_links_at(std::string_view origin, const Url& upstream, const BodyFields& fields, https::Response& response) {
  for (https::Header& header : response.headers) {
    const auto is_name = [&](std::string_view name) { return equal_folded(header.name, name); };
    if (std::none_of(std::begin(kLinkHeaders), std::end(kLinkHeaders), is_name)) continue;
    if (const auto target = target_of(header.value, upstream)) header.value = std::string(origin).append(*target);
  }
  if (fields.next_links.empty()) return;
  std::string body;
  size_t copied_bytes = 0;
  for (const BodyFields::Link& link : fields.next_links) {
    const auto target = target_of(link.url, upstream);
    if (!target) continue;
    body.append(response.body, copied_bytes, link.offset - copied_bytes);
    body += json_string(std::string(origin).append(*target));
    copied_bytes = link.offset + link.bytes;
  }
  response.body = std::move(body.append(response.body, copied_bytes));
}

}  // namespace sluice::pacer
