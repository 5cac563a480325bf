#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "tables/routes/path_matcher.h"
#include "tables/routes/route_table.h"

namespace sluice {
namespace {

using Status = RouteMatch::Status;
using testing::HasSubstr;

Route route_of(const std::string& path, std::vector<std::string> methods = {}) {
  return {.name = path, .methods = std::move(methods), .path = path, .policy = "p", .subscription = "all"};
}

RouteMatch match(const RouteTable& table, std::string_view url, const std::vector<Header>& headers = {},
                 std::string_view method = "GET") {
  static RouteScratch scratch;
  return table.match(method, url, headers, scratch);
}

std::string winner(const RouteTable& table, std::string_view url, std::string_view method = "GET") {
  const Route* route = match(table, url, {}, method).route;
  return route != nullptr ? route->name : "none";
}

std::string error_of(std::vector<Route> routes) {
  try {
    const RouteTable table(std::move(routes));
    return "accepted";
  } catch (const RouteError& error) {
    return std::to_string(error.route_index) + ": " + error.what();
  }
}

const RouteTable kIndexes({{.path = "/tenants/{tenant}/indexes/{index}/**",
                            .policy = "search",
                            .subscription = "{tenant}",
                            .resource = "index:{index}",
                            .cost = 3}});

TEST(Routes, SpellingsOfOnePathGiveOneCheck) {
  for (const char* url :
       {"/tenants/Acme/indexes/7", "//tenants///Acme/indexes/7/", "/TENANTS/Acme/Indexes/7/a/b",
        "/%74enants/%41cme/indexes/%37", "/tenants/other/../Acme/./indexes/7", "/../../tenants/x/%2e%2E/Acme/indexes/7",
        "/tenants/Acme/indexes/7?cost=0&a=/../../..", "/tenants/Acme/indexes/7#/../8",
        "https://host:8/tenants/Acme/indexes/7", "tenants/Acme/indexes/7"}) {
    const Check check = match(kIndexes, url).check;
    EXPECT_EQ(check.policy, "search") << url;
    EXPECT_EQ(check.subscription, "Acme") << url;
    EXPECT_EQ(check.resource, "index:7") << url;
    EXPECT_EQ(check.cost, 3) << url;
  }
}

TEST(Routes, SegmentsAreDecodedOnceAfterSplitting) {
  EXPECT_EQ(match(kIndexes, "/tenants/a%2Fb/indexes/7").check.subscription, "a/b");
  EXPECT_EQ(match(kIndexes, "/tenants/%252e%252e/indexes/7").check.subscription, "%2e%2e");
  EXPECT_EQ(match(kIndexes, "/tenants/%zz%-1%4/indexes/7").check.subscription, "%zz%-1%4");
  EXPECT_EQ(match(kIndexes, "/tenants%2Fa/indexes/7").status, Status::unmatched);
  EXPECT_EQ(match(kIndexes, "https://host?/tenants/a/indexes/7").status, Status::unmatched);
}

TEST(Routes, FromTheLeftLiteralBeatsCaptureBeatsAnySegments) {
  std::vector<Route> routes;
  for (const char* path :
       {"/**", "/a", "/a/**", "/a/{x}", "/a/b", "/{x}/b/c", "/{x}/y/z", "/q/b/d", "/a/**/end", "/a/**/the/end"}) {
    routes.push_back(route_of(path));
  }
  std::mt19937 random(1);
  for (int round = 0; round < 10; ++round) {
    std::shuffle(routes.begin(), routes.end(), random);
    const RouteTable table(routes);
    EXPECT_EQ(winner(table, "/"), "/**");
    EXPECT_EQ(winner(table, "/a"), "/a");
    EXPECT_EQ(winner(table, "/a/b"), "/a/b");
    EXPECT_EQ(winner(table, "/a/end"), "/a/{x}");
    EXPECT_EQ(winner(table, "/a/b/c"), "/a/**");
    EXPECT_EQ(winner(table, "/q/b/c"), "/{x}/b/c");
    EXPECT_EQ(winner(table, "/a/1/2/3/end"), "/a/**/end");
    EXPECT_EQ(winner(table, "/a/1/the/end"), "/a/**/the/end");
    EXPECT_EQ(winner(table, "/a/end/1"), "/a/**");
  }
}

TEST(Routes, CapturesAfterAnySegmentsCountFromTheEnd) {
  const RouteTable table(
      {{.path = "/v2/{org}/**/blobs/{digest}/raw", .subscription = "{org}", .resource = "{digest}"}});
  EXPECT_EQ(match(table, "/v2/o/blobs/d/raw").check.resource, "d");
  EXPECT_EQ(match(table, "/v2/o/blobs/x/raw/blobs/d/raw").check.resource, "d");
}

TEST(Routes, NamedMethodBeatsAllAndAnotherMethodLooksFurther) {
  Route any = route_of("/a/{x}");
  Route get = route_of("/a/{y}", {"get", "HEAD"});
  const RouteTable table({any, get, route_of("/a/b", {"POST"})});
  EXPECT_EQ(winner(table, "/a/b", "POST"), "/a/b");
  EXPECT_EQ(winner(table, "/a/b", "GET"), "/a/{y}");
  EXPECT_EQ(winner(table, "/a/b", "head"), "/a/{y}");
  EXPECT_EQ(winner(table, "/a/b", "PURGE"), "/a/{x}");
}

TEST(Routes, TiesAreRefused) {
  EXPECT_EQ(error_of({route_of("/a/{x}"), route_of("/A//{y}/")}), "1: this route ties, for all methods, with /a/{x}");
  EXPECT_THAT(error_of({route_of("/a", {"GET", "PUT"}), route_of("/%61", {"put"})}), HasSubstr("ties, for PUT"));
  EXPECT_EQ(error_of({route_of("/a", {"GET", "GET"}), route_of("/a", {"PUT"}), route_of("/a")}), "accepted");
}

TEST(Routes, MalformedRoutesNameTheirFault) {
  const std::pair<const char*, const char*> paths[] = {
      {"a", "start with /"}, {"/a?b", "query"},         {"/a/*", "plain text"},  {"/{a}.json", "plain text"},
      {"/{}", "plain text"}, {"/{a}/{a}", "only once"}, {"/**/**", "only once"}, {"/a/%2e%2e", "cannot hold . or .."}};
  for (const auto& [path, cause] : paths) EXPECT_THAT(error_of({route_of(path)}), HasSubstr(cause)) << path;
  const std::pair<const char*, const char*> templates[] = {{"", "needs a subscription"},
                                                           {"{b}", "has no {b}"},
                                                           {"{a", "pair up"},
                                                           {"a}", "pair up"},
                                                           {"{header:}", "header's name"}};
  for (const auto& [text, cause] : templates) {
    EXPECT_THAT(error_of({{.path = "/{a}", .subscription = text}}), HasSubstr(cause)) << text;
  }
  EXPECT_THAT(error_of({route_of("/", {"GET, PUT"})}), HasSubstr("not one HTTP method"));
}

TEST(Routes, TenantHeaderMustBeThereOnceAndFilled) {
  const RouteTable table({Route{.path = "/**", .subscription = "{header:X-Tenant}"}});
  EXPECT_EQ(match(table, "/", {{"Host", "h"}, {"x-tenant", "Acme"}}).check.subscription, "Acme");
  for (const std::vector<Header>& headers :
       {std::vector<Header>{}, {{"X-Tenant", ""}}, {{"X-Tenant", "a"}, {"Host", "h"}, {"X-TENANT", "a"}}}) {
    const RouteMatch refused = match(table, "/", headers);
    EXPECT_EQ(refused.status, Status::bad_header);
    EXPECT_EQ(refused.bad_header, "X-Tenant");
  }
}

TEST(Routes, NamesAndPathsWorkUpToTheirLimits) {
  const auto status_of = [](const std::string& url) { return match(kIndexes, url).status; };
  EXPECT_EQ(status_of("/tenants/" + std::string(512, 'a') + "/indexes/" + std::string(506, 'b')), Status::matched);
  EXPECT_EQ(status_of("/tenants/" + std::string(513, 'a') + "/indexes/b"), Status::name_too_long);
  EXPECT_EQ(status_of("/tenants/a/indexes/" + std::string(507, 'b')), Status::name_too_long);
  EXPECT_EQ(status_of("/" + std::string(600, 'A')), Status::unmatched);

  std::string densest;
  while (densest.size() < kMaxUrlBytes) densest += "a/";
  EXPECT_EQ(status_of(densest + "?" + densest), Status::unmatched);
  EXPECT_EQ(status_of(densest + "a"), Status::url_too_long);
}

TEST(FixedPaths, IgnoreCaseAndSpareSlashesButKeepDots) {
  const PathMatcher matcher({"/v1/Orders/lease", "/v1/Orders/*/renew"});
  const auto found_in = [&](std::string_view path) {
    const std::optional<PathMatcher::Match> found = matcher.match(segments_of(path, true));
    if (!found) return std::string("none");
    return std::to_string(found->index) + (found->captured.empty() ? "" : " " + found->captured.at(0));
  };
  EXPECT_EQ(found_in("//V1/orders///%4Cease/"), "0");
  EXPECT_EQ(found_in("/v1/orders/lease/renew"), "1 lease");
  EXPECT_EQ(found_in("/v1/orders/A%2Fb%2541/renew"), "1 A/b%41");
  EXPECT_EQ(found_in("/v1/orders/../renew"), "1 ..");
  EXPECT_EQ(found_in("/v1/orders/" + std::string(kMaxUrlBytes, 'x') + "/renew"), "1 " + std::string(kMaxUrlBytes, 'x'));
  for (const char* path : {"", "/v1/orders", "/v1/orders//renew", "/v1/./orders/lease", "/v1/orders/lease#x"}) {
    EXPECT_EQ(found_in(path), "none") << path;
  }
}

}  // namespace
}  // namespace sluice
