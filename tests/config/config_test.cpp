#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include "io/config/config_file.h"
#include "tables/azure/catalogue.h"
#include "tables/rules.h"
#include "tools/input/table_reader.h"

namespace sluice {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

const std::string kSource = SLUICE_SOURCE_DIR;
const std::string kPolicy = "[policy.p]\nsubscription = { refill = 1, capacity = 2 }\n";
const std::string kRoute = "[[route]]\npath = '/{t}'\npolicy = 'p'\nsubscription = '{t}'\n";

ConfigFile parse(const std::string& text) { return parse_config(text, "etc/a.toml"); }

std::string error_of(const std::string& text) {
  try {
    parse(text);
    return "accepted";
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

std::string text_of(const std::optional<Limit>& limit) {
  return limit ? fmt::format("{},{}", limit->refill, limit->capacity) : ",";
}

std::string text_of(const Policy& policy) {
  return fmt::format("{} {} {} {}ms{}{}{}", policy.name, text_of(policy.resource), text_of(policy.subscription),
                     policy.period_ms, policy.refill == Refill::smooth ? " smooth" : "",
                     policy.ignore_case ? " ignore_case" : "", policy.shadow ? " shadow" : "");
}

std::string text_of(const Route& route) {
  return fmt::format("{} {} {} {} {} {} {}{}", route.name, fmt::join(route.methods, ","), route.path, route.policy,
                     route.subscription, route.resource, route.cost, route.region);
}

std::string text_of(const Configuration& configuration) {
  std::string text;
  for (const Route& route : configuration.routes) text += text_of(route) + '\n';
  for (const Policy& policy : configuration.limits.policies) text += text_of(policy) + '\n';
  return text;
}

TEST(Catalogue, CompiledFormEqualsTheFileAsTomlReadsIt) {
  const ConfigFile built_in = load_config("");
  EXPECT_EQ(built_in.configuration.limits.policies.size(), 15);
  EXPECT_EQ(built_in.configuration.routes.size(), 87);

  LineReader lines(kSource + "/tables/azure/azure.toml");
  std::string text = "azure_catalogue = false\n";
  while (const auto line = lines.next()) text += std::string(*line) + '\n';
  Configuration compiled = built_in.configuration;
  std::sort(compiled.limits.policies.begin(), compiled.limits.policies.end(),
            [](const Policy& left, const Policy& right) { return left.name < right.name; });
  EXPECT_EQ(text_of(parse(text).configuration), text_of(compiled));
}

class PublishedAzure : public testing::Test {
 protected:
  void SetUp() override {
    if (access(folder_.c_str(), R_OK) != 0) GTEST_SKIP() << "../shared/azure is absent";
  }
  const std::string folder_ = kSource + "/../shared/azure/";
};

TEST_F(PublishedAzure, PoliciesMatch) {
  LineReader lines(folder_ + "policies.csv");
  TableReader row(lines, {{"policy"}});
  for (const Policy& policy : azure_policies()) {
    ASSERT_TRUE(row.next());
    EXPECT_EQ(text_of(policy),
              fmt::format("{} {},{} {},{} 60000ms ignore_case", row[0], row[2], row[3], row[4], row[5]));
  }
  EXPECT_FALSE(row.next());
}

// A published path, sent as it is, puts each placeholder's own name in its place.
TEST_F(PublishedAzure, EveryOperationReachesItsBuckets) {
  const RouteTable table(azure_routes());
  const auto scratch = std::make_unique<RouteScratch>();
  LineReader lines(folder_ + "operations.csv");
  size_t count = 0;
  for (TableReader row(lines, {{"operation"}}); row.next(); ++count) {
    const RouteMatch match = table.match(row[1], row[2], {}, *scratch);
    ASSERT_NE(match.route, nullptr) << row[0];
    EXPECT_EQ(fmt::format("{} {} {} {}", match.route->name, match.check.policy, match.check.subscription,
                          match.check.resource),
              fmt::format("{} {} {{subscriptionId}} {}", row[0], row[3], row[5]));
  }
  EXPECT_EQ(count, table.routes().size());
}

TEST(Config, ReadsEveryRuleKey) {
  const Configuration read = parse(R"(
    region = "westus"
    azure_catalogue = false
    unmatched = "deny"
    on_full = "Admit"
    headers = "both"
    [policy.Search]
    period = "1h30m"
    refill = "smooth"
    shadow = true
    ignore_case = true
    resource = { refill = 4, capacity = 12 }
    subscription = { refill = 500, capacity = 1_500 }
    [[route]]
    name = "find"
    methods = ["get", "HEAD"]
    cost = 2
    path = "/t/{tenant}/{index}/**"
    policy = "SEARCH"
    subscription = "{tenant}"
    resource = "{index}"
    [[override]]
    policy = "search"
    for = ["a", "b", "A"]
    subscription = { refill = 7, capacity = 9 }
  )")
                                 .configuration;
  EXPECT_EQ(text_of(read),
            "find GET,HEAD /t/{tenant}/{index}/** Search {tenant} {index} 2\n"
            "Search 4,12 500,1500 5400000ms smooth ignore_case shadow\n");
  EXPECT_EQ(read.limits.region, "westus");
  EXPECT_EQ(read.unmatched, Unmatched::deny);
  EXPECT_EQ(read.limits.on_full, OnFull::admit);
  EXPECT_EQ(read.headers, LimitHeaders::both);
  const Override& plan = read.limits.policies.at(0).overrides.at(0);
  EXPECT_THAT(plan.subscriptions, ElementsAre("a", "b"));
  EXPECT_EQ(text_of(plan.resource) + " " + text_of(plan.subscription), ", 7,9");
}

TEST(Config, ReadsEveryServerKeyWithPathsFromTheFilesFolder) {
  const ConfigFile read = parse(R"(
    pools.prices = { compute = 2, network = 0 }
    [server]
    bind = "::"
    admin_bind = "::1"
    port = 0
    http_port = "80"
    resp_port = "OFF"
    admin_port = "unix:Admin.sock"
    shards = 2
    buckets = 3
    max_connections = 4
    time_scale = 5
    state = "/var/state"
    io = "Epoll"
    shadow = true
    simulate_machines = false
    operator_token_file = "o"
    reader_token_file = "r"
    provisioner_token_file = "p"
    allow = ["10.0.0.0/8", "::1"]
    allowed_hosts = "sluice"
  )");
  EXPECT_TRUE(read.server == (ServerSettings{"::",
                                             "::1",
                                             {{"port", "0"}, {"http_port", "80"}, {"resp_port", "off"}},
                                             "unix:etc/Admin.sock",
                                             2,
                                             3,
                                             4,
                                             5,
                                             "/var/state",
                                             "epoll",
                                             true,
                                             false,
                                             "etc/o",
                                             "etc/r",
                                             "etc/p",
                                             {"10.0.0.0/8", "::1"},
                                             {"sluice"}}));
  EXPECT_TRUE(read.prices == (Prices{2, Prices{}.storage, 0}));
  EXPECT_TRUE(parse("").server == ServerSettings{});
}

TEST(Config, AddsToTheCatalogueAndReplacesItsEntries) {
  const Configuration read = parse(kPolicy + R"(
    [policy.putvm]
    subscription = { refill = 1, capacity = 2 }
    [policy.UpdateVM]
    shadow = true
    [[route]]
    methods = ["GET", "OPTIONS"]
    path = "/Subscriptions/{s}/providers/microsoft.compute/virtualMachines"
    policy = "p"
    subscription = "{s}"
  )")
                                 .configuration;
  ASSERT_EQ(read.limits.policies.size(), 16);
  EXPECT_EQ(text_of(read.limits.policies[0]), "PutVM , 1,2 60000ms ignore_case");
  EXPECT_EQ(text_of(read.limits.policies[1]), "UpdateVM 4,12 500,1500 60000ms ignore_case shadow");
  EXPECT_EQ(read.routes.size(), 87);
  EXPECT_THAT(text_of(read), AllOf(HasSubstr("GET,OPTIONS"), testing::Not(HasSubstr("VirtualMachines_ListAll"))));
}

TEST(Config, ErrorsNameTheLineAndTheCause) {
  const std::string plan = "[[override]]\npolicy = 'UpdateVM'\nresource = { refill = 1, capacity = 1 }\n";
  const struct {
    std::string text;
    int line;
    const char* cause;
  } cases[] = {
      {"\nregoin = 'a'", 2, "unknown key \"regoin\"; the top of the file takes region,"},
      {kPolicy + "region = 'a'", 3, "unknown key \"region\"; [policy.p] takes"},
      {"[policy.p]\n[policy.p.resource]\nrefill = 1\nburst = 1", 4, "unknown key \"burst\""},
      {kPolicy + kRoute + "method = 'GET'", 7, "unknown key \"method\""},
      {"[server]\nhttp-port = 1", 2, "unknown key \"http-port\""},
      {"[pools]\nprices = { disk = 1 }", 2, "unknown key \"disk\""},
      {"\"\\u001b[2J\" = 1", 1, "unknown key \"\\x1b[2J\""},
      {"\n\nregion = \"open", 3, "string"},
      {"region = ''", 1, "1 to 512 bytes"},
      {"unmatched = true", 1, R"(unmatched must be "admit" or "deny")"},
      {"azure_catalogue = 'no'", 1, "true or false"},
      {"\n[policy.p]", 2, "needs a resource limit, a subscription limit or both"},
      {"[policy.'a b']\nresource = { refill = 1, capacity = 1 }", 1, "a policy's name"},
      {"[[policy]]", 1, "[policy.NAME]"},
      {kPolicy + "[policy.P]\nresource = { refill = 1, capacity = 1 }", 1, "also at line 3"},
      {kPolicy + "period = 60", 3, "a unit"},
      {kPolicy + "period = '999ms'", 3, "from 1 s to 24 h"},
      {kPolicy + "period = '4294968296ms'", 3, "duration"},
      {kPolicy + "period = '50d'", 3, "from 1 s to 24 h"},
      {kPolicy + "resource = 5", 3, "must be a table, with the keys refill, capacity"},
      {kPolicy + "resource = { refill = 1 }", 3, "needs the key capacity"},
      {kPolicy + "resource = { refill = -1, capacity = 1 }", 3, "refill must be a whole number from 1"},
      {kPolicy + "resource = { refill = 0.5, capacity = 1 }", 3, "whole number"},
      {kPolicy + "resource = { refill = 1, capacity = 4294967297 }", 3, "to 1,000,000,000"},
      {kPolicy + "resource = { refill = 1, capacity = 1000000000 }", 3, "100 years"},
      {"[policy.HighCostGet]\nresource = { refill = 1, capacity = 1 }", 1, "needs a subscription limit"},
      {kRoute, 3, "unknown policy \"p\""},
      {"[route]", 1, "[[route]]"},
      {"[[route]]\npath = '/'", 1, "needs the key policy"},
      {kPolicy + kRoute + "resource = '{r}'", 7, "has no {r}"},
      {kPolicy + kRoute + "methods = []", 7, "methods is empty"},
      {kPolicy + kRoute + kRoute, 7, "ties, for all methods, with /{t} at line 3"},
      {"[policy.p]\nresource = { refill = 1, capacity = 1 }\n" + kRoute, 3, "this route needs a resource"},
      {plan + "for = ['a']\n" + plan + "for = ['A']", 8, "already has an override of UpdateVM, at line 1"},
      {plan + "for = [\n'a',\n7]", 6, "each in quotes"},
      {"[[override]]\npolicy = 'HighCostGet'\nfor = 'a'\nresource = { refill = 1, capacity = 1 }", 1,
       "no resource limit"},
      {"[server]\nport = 65536", 2, "from 0 to 65535"},
      {"[server]\nshards = '2'", 2, "without quotes"},
      {"[pools.prices]\ncompute = nan", 2, "0 or more"},
  };
  for (const auto& bad : cases) {
    EXPECT_THAT(error_of(bad.text), AllOf(StartsWith(fmt::format("etc/a.toml:{}: ", bad.line)), HasSubstr(bad.cause)))
        << bad.text;
  }
}

TEST(Config, TakesWindowsFilesAndNamesOtherEncodings) {
  EXPECT_EQ(parse("\xEF\xBB\xBFregion = 'a'\r\n\r\n").configuration.limits.region, "a");
  EXPECT_THAT(error_of(std::string("\xFF\xFEr\0", 4)), HasSubstr("save it as UTF-8"));
  EXPECT_THAT([] { load_config(kSource); }, testing::ThrowsMessage<std::runtime_error>(HasSubstr("Is a directory")));
  EXPECT_THAT([] { load_config("/dev/zero"); }, testing::ThrowsMessage<std::runtime_error>(HasSubstr("32 MiB")));
}

TEST(Config, HoldsTenThousandRoutesAndOverridesForAHundredThousandSubscriptions) {
  std::string text = kPolicy + "[[override]]\npolicy = 'p'\nsubscription = { refill = 5, capacity = 50 }\nfor = [";
  for (int at = 0; at < 100'000; ++at) text += fmt::format("'s{}',", at);
  text += "]\n";
  for (int at = 0; at < 10'000; ++at) {
    text += fmt::format("[[route]]\npath = '/api{0}/{{t}}'\npolicy = 'p'\nsubscription = '{{t}}'\ncost = {0}\n", at);
  }
  const Rules rules(parse(text).configuration, LimitHistory(1), 0);
  const auto scratch = std::make_unique<RouteScratch>();
  for (uint64_t at = 0; at < 10'000; ++at) {
    ASSERT_EQ(rules.routes.match("GET", fmt::format("/api{}/a", at), {}, *scratch).check.cost, at);
  }
  const PolicyEntry& policy = *rules.policies.find("p");
  EXPECT_EQ(rules.policies.limits_for(policy, "s99999").subscription->capacity, 50);
  EXPECT_EQ(rules.policies.limits_for(policy, "s100000").subscription->capacity, 2);
}

}  // namespace
}  // namespace sluice
