// The input is three lines: a route's path, its resource template, and a URL.
#include <cassert>
#include <cstdint>

#include "tables/azure/catalogue.h"
#include "tables/routes/route_table.h"

namespace sluice {
namespace {

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

// The same path, with every byte escaped and needless segments added.
std::string respelled(std::string_view url) {
  static UrlPath path;
  if (!path.assign(url)) return std::string(url);
  std::string spelling = "http://host/../x/..";
  for (size_t at = 0; at < path.size(); ++at) {
    spelling += "//./";
    for (const uint8_t byte : path[at]) spelling += {'%', "0123456789abcdef"[byte / 16], "0123456789ABCDEF"[byte % 16]};
  }
  return spelling + "/?query";
}

void require_spellings_agree(const RouteTable& table, std::string_view url) {
  static RouteScratch scratch;
  static RouteScratch other_scratch;
  const Header headers[] = {{"X-Tenant", "acme"}};
  const RouteMatch match = table.match("GET", url, headers, scratch);
  const RouteMatch other = table.match("get", respelled(url), headers, other_scratch);
  if (other.status == RouteMatch::Status::url_too_long) return;
  assert(match.status == other.status && match.route == other.route);
  assert(match.check.subscription == other.check.subscription && match.check.resource == other.check.resource);
  assert(match.status != RouteMatch::Status::matched || !match.check.subscription.empty());
}

void fuzz(std::string_view input) {
  static const RouteTable catalogue(azure_routes());
  const std::string path(take_line(input));
  const std::string resource(take_line(input));
  require_spellings_agree(catalogue, input);
  try {
    require_spellings_agree(RouteTable({{.path = "/a/{x}/**/b", .subscription = "{x}"},
                                        {.path = path, .subscription = "{header:x-tenant}", .resource = resource}}),
                            input);
  } catch (const RouteError& error) {
    assert(error.route_index == 1);
  }
}

}  // namespace
}  // namespace sluice

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  sluice::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
