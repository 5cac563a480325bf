// The parts of a configuration file that a real API needs: quotas, holds, plans, several limits, clients and answers.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "io/config/config_file.h"
#include "tables/rules.h"

namespace sluice {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using testing::ThrowsMessage;

const std::string kBucket = "[policy.p]\nsubscription = { refill = 1, capacity = 2 }\n";
const std::string kQuota = "[policy.p]\nwindow = 'day'\nsubscription = { quota = 5 }\n";
const std::string kHolds = "[policy.p]\nhold = '2m'\nsubscription = { concurrent = 5 }\n";
const std::string kRoute = "[[route]]\npath = '/**'\n";
const std::string kLimit = "{ policy = 'p', subscription = 'all' },\n";

Configuration parse(const std::string& text) { return parse_config(text, "a.toml").configuration; }

std::string repeated(const std::string& text, int times) {
  return fmt::to_string(fmt::join(std::vector(times, text), ""));
}

TEST(ApiRules, EveryKindOfPolicyTakesPlansAndOverrides) {
  const PolicySet set = parse(R"(
    azure_catalogue = false
    [policy.a]
    subscription = { refill = 1, capacity = 2, overdraft = 3 }
    [policy.b]
    window = "Week"
    resource = { quota = 0 }
    subscription = { quota = 8_000_000_000 }
    [policy.c]
    hold = "2m"
    subscription = { concurrent = 1024 }
    [plan.free]
    [plan.pro]
    B = { resource = { quota = 7 } }
    c.subscription.concurrent = 8
    [[override]]
    policy = "b"
    for = "acme"
    subscription = { quota = 9 }
  )")
                            .limits;
  EXPECT_TRUE(set.policies.at(0).subscription == (Limit{1, 2, 3}));
  const Policy& weekly = set.policies.at(1);
  EXPECT_EQ(weekly.window, Window::week);
  EXPECT_TRUE(weekly.resource == Limit{} && weekly.subscription == Limit{.quota = 8'000'000'000});
  EXPECT_TRUE(weekly.overrides.at(0).subscription == Limit{.quota = 9});
  EXPECT_EQ(set.policies.at(2).hold_ms, 120'000);
  EXPECT_TRUE(set.plans.at(0).limits.empty());
  const std::vector<PlanLimits>& pro = set.plans.at(1).limits;
  EXPECT_EQ(pro.at(0).policy, "b");
  EXPECT_TRUE(pro.at(0).resource == Limit{.quota = 7} && !pro.at(0).subscription);
  EXPECT_TRUE(pro.at(1).subscription == Limit{.concurrent = 8});
}

TEST(ApiRules, OnlyTheOlderSpellingsSpeakAzureWithoutItsHeader) {
  const struct {
    const char* text;
    LimitHeaders headers;
    bool x_ratelimit;
    bool speaks_azure;
  } cases[] = {
      {"", LimitHeaders::azure, false, true},
      {"refusal_body = 'no'", LimitHeaders::azure, false, true},
      {"headers = 'ietf'", LimitHeaders::ietf, false, true},
      {"headers = 'ietf'\nrefusal_body = 'no'", LimitHeaders::ietf, false, false},
      {"headers = ['ietf']", LimitHeaders::ietf, false, false},
      {"headers = 'X-RateLimit'", LimitHeaders::none, true, false},
      {"headers = 'none'", LimitHeaders::none, false, false},
      {"headers = ['x-ratelimit', 'ietf']", LimitHeaders::ietf, true, false},
      {"headers = ['ietf', 'azure', 'x-ratelimit']", LimitHeaders::both, true, true},
  };
  for (const auto& expected : cases) {
    const Configuration read = parse(expected.text);
    EXPECT_EQ(std::tie(read.headers, read.x_ratelimit_headers, read.speaks_azure),
              std::tie(expected.headers, expected.x_ratelimit, expected.speaks_azure))
        << expected.text;
  }
}

TEST(ApiRules, ARefusalBodyIsCutAtItsPlaceholders) {
  const RefusalBody body = parse(R"(refusal_body = '{"a":{"b":"{policy}"},"s":{retry_after}}')").refusal_body;
  std::vector<std::string> texts;
  texts.reserve(body.pieces.size());
  for (const RefusalBody::Piece& piece : body.pieces) texts.push_back(piece.text);
  EXPECT_THAT(texts, ElementsAre(R"({"a":{"b":")", "{policy}", R"("},"s":)", "{retry_after}", "}"));
  EXPECT_EQ(body.pieces.at(3).kind, RefusalBody::Piece::Kind::retry_after);
  EXPECT_EQ(body.format, RefusalBody::Format::json);
  EXPECT_EQ(parse("refusal_body = '{policy} says no'").refusal_body.format, RefusalBody::Format::text);
  EXPECT_EQ(parse("refusal_body = '''\n<p>{policy}</p>\n'''").refusal_body.format, RefusalBody::Format::html);
}

TEST(ApiRules, ErrorsNameTheLineAndTheCure) {
  const struct {
    std::string text;
    int line;
    const char* cure;
  } cases[] = {
      {kQuota + "period = '1h'", 4, "both period and window; remove one"},
      {kQuota + "refill = 'smooth'", 4, "both refill and window"},
      {kQuota + "hold = '1m'", 4, "both hold and window"},
      {kHolds + "period = '1m'", 4, "both period and hold"},
      {kBucket + "resource = { quota = 0 }", 3, R"(quota needs a policy with a window, such as window = "month")"},
      {kBucket + "resource = { concurrent = 1 }", 3, R"(such as hold = "2m")"},
      {kQuota + "resource = { quota = 1, overdraft = 1 }", 4, "give each its own policy"},
      {kQuota + "resource = {}", 4, "needs the key quota"},
      {kQuota + "resource = { quota = 8_000_000_001 }", 4, "from 0 to 8,000,000,000"},
      {kHolds + "resource = { concurrent = 1025 }", 4, "from 0 to 1,024"},
      {kBucket + "resource = { refill = 1, capacity = 1, overdraft = -1 }", 3, "overdraft must be a whole number"},
      {kBucket + "period = '30d'", 3, R"(write window = "month")"},
      {"[policy.p]\nwindow = '30d'", 2, R"("week" or "month" or "year")"},
      {"[policy.p]\nhold = 120", 2, "hold needs quotes and a unit"},
      {"[policy.p]\nhold = '25h'", 2, "from 100 ms to 24 h"},
      {kBucket + "[plan.pro]\nq = { subscription = { quota = 1 } }", 4, "unknown policy \"q\"; add [policy.q]"},
      {kBucket + "[plan.pro]\np = { refill = 1, capacity = 1 }", 4, "p in [plan.pro] takes resource, subscription"},
      {kBucket + "[plan.pro]\np = { subscription = { quota = 1 } }", 4, "quota needs a policy with a window"},
      {kQuota + "[plan.pro]\np = { resource = { quota = 1 } }", 5, "no resource limit"},
      {"[plan.PRO]\n[plan.pro]", 2, "plan pro is also at line 1"},
      {"[plan.'a b']", 1, "a plan's name"},
      {"[[plan]]", 1, "[plan.NAME]"},
      {kQuota + "[[override]]\npolicy = 'p'\nfor = 'a'\nsubscription = { refill = 1, capacity = 1 }", 7,
       "takes only a quota"},
      {kHolds + kRoute + "limits = [\n" + kLimit + "]", 7, "a proxy never tells Sluice that a request has ended"},
      {kHolds + kRoute + "policy = 'p'\nsubscription = 'all'", 6, "or use sluice run"},
      {"\n[policy.PutVM]\nhold = '1m'\nsubscription = { concurrent = 1 }", 2, "a route cannot use it"},
      {kBucket + kRoute + "limits = [\n" + repeated(kLimit, 16) + "]", 5, "at most 15 limits, and this one has 16"},
      {kBucket + kRoute + "limits = []", 5, "a list of one or more"},
      {kBucket + kRoute + "limits = ['p']", 5, "a limit must be a table"},
      {kBucket + kRoute + "cost = 2\nlimits = [" + kLimit + "]", 5, "takes no cost; move it into the list"},
      {kBucket + kRoute + "limits = [\n" + kLimit + "{ policy = 'p' }]", 7, "needs the key subscription"},
      {kBucket + kRoute + "policy = 'p'\nsubscription = [\n'{client}',\n'{ip}']", 8, "{client}, {bearer}"},
      {kBucket + kRoute + "policy = 'p'\nsubscription = ['{client}', '']", 6, "if_missing"},
      {kBucket + kRoute + "policy = 'p'\nsubscription = []", 6, "give it a template"},
      {kBucket + kRoute + "policy = 'p'\nsubscription = '{query:}'", 6, "{query:api_key}"},
      {kBucket + kRoute + "policy = 'p'\nsubscription = 'a'\nif_missing = 'admit'", 7, R"("error" or "skip")"},
      {kBucket + kRoute + "hosts = []", 5, "leave it out"},
      {kBucket + kRoute + "hosts = ['a',\n'https://b']", 6, "with no scheme, port or path"},
      {kBucket + kRoute + "hosts = 'a:443'", 5, "is no host"},
      {kBucket + kRoute + "hosts = ['a', 'b']\nlimits = [" + kLimit + "]\n" + kRoute + "hosts = 'B.'\nlimits = [" +
           kLimit + "]",
       8, "at line 3; to apply both, give one route a list of limits"},
      {"trusted_proxies = [\n'10.0.0.0/8',\n'10.0.0.0/33']", 3, R"(write each like "10.0.0.0/8")"},
      {"\nexempt = 'example.com'", 2, "in exempt is no network"},
      {"ipv6_prefix = 129", 1, "from 1 to 128"},
      {"preflight = true", 1, R"("limited" or "free")"},
      {"headers = ['ietf',\n'github']", 2, R"(or "x-ratelimit", or a list)"},
      {"headers = ['none', 'ietf']", 1, "cannot stand beside"},
      {"refusal_body = ''", 1, "leave it out"},
      {"refusal_body = \"a\\r\\nb\"", 1, "one line"},
      {"refusal_body = '" + std::string(4097, 'a') + "'", 1, "shorten it"},
      {R"(refusal_body = '{"limit":{policy}}')", 1, "write a name inside quotes"},
      {R"(refusal_body = '{"ms":{retry_after}000}')", 1, "valid JSON"},
      {R"(refusal_body = '{"a":"\{policy}"}')", 1, "valid JSON"},
      {R"(refusal_body = '{"s":{wait}}')", 1, "{wait} is sent as it stands; the placeholders are {policy},"},
  };
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { parse(bad.text); }, ThrowsMessage<std::runtime_error>(AllOf(
                                              StartsWith(fmt::format("a.toml:{}: ", bad.line)), HasSubstr(bad.cure))))
        << bad.text;
  }
}

TEST(ApiRules, AnOverrideNamesALongCredentialInFullAndNoMessageShowsIt) {
  const std::string token = repeated("s3cret", 150);
  const std::string routed = kQuota + kRoute + "policy = 'p'\nsubscription = '{bearer}'\n";
  const auto override_for = [](const std::string& name) {
    return "[[override]]\npolicy = 'p'\nsubscription = { quota = 9 }\nfor = '" + name + "'\n";
  };
  const Rules rules(parse(routed + override_for(token)), LimitHistory(1), 0);
  const auto scratch = std::make_unique<RouteScratch>();
  const std::string header = "Bearer " + token;
  const Check check = rules.routes.match("GET", "/", std::array{Header{"Authorization", header}}, *scratch).check;
  EXPECT_EQ(rules.policies.limits_for(*rules.policies.find("p"), check.subscription).subscription_most, 9);

  EXPECT_THAT([&] { parse(routed + repeated(override_for("s3cret"), 2)); },
              ThrowsMessage<std::runtime_error>(AllOf(HasSubstr("subscription digest:"), Not(HasSubstr("s3cret")))));
  EXPECT_THAT(parse_config(routed + override_for("Bearer s3cret"), "a.toml").warnings,
              ElementsAre(AllOf(HasSubstr("remove the word Bearer"), Not(HasSubstr("s3cret")))));
}

TEST(ApiRules, AHundredThousandTenantsEachHaveTheirOwnQuota) {
  constexpr uint64_t kTenants = 100'000;
  std::string text = kQuota;
  for (uint64_t at = 0; at < kTenants; ++at) {
    text += fmt::format("[[override]]\npolicy = 'p'\nfor = 't{}'\nsubscription = {{ quota = {} }}\n", at, at * 80'000);
  }
  const Rules rules(parse(text), LimitHistory(1), 0);
  const PolicyEntry& policy = *rules.policies.find("p");
  for (uint64_t at = 0; at < kTenants; ++at) {
    ASSERT_EQ(rules.policies.limits_for(policy, fmt::format("t{}", at)).subscription_most, at * 80'000);
  }
}

}  // namespace
}  // namespace sluice
