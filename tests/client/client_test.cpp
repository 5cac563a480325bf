#include "sluice/client.h"

#include <gmock/gmock.h>

#include <array>
#include <set>

#include "tests/client/small_server.h"

namespace sluice {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Mood = SmallServer::Mood;

ClientOptions options_for(std::vector<std::string> servers) {
  return {.servers = std::move(servers), .deadline = 60s, .resend_after = 60s, .fail_over_after = 30s};
}

int64_t left(Client& client, std::string_view policy, std::string_view subscription) {
  return client.decide({.policy = policy, .subscription = subscription, .cost = 0}).subscription.remaining;
}

class OneServer : public testing::Test {
 protected:
  SmallServer server;
  Client client{options_for({server.address()})};
  std::array<Answer, 2> two;
};

TEST_F(OneServer, AGroupIsChargedWholeOrNotAtAll) {
  const std::array checks{Check{"monthly", "s"}, Check{.policy = "rate", .subscription = "s", .cost = 2}};
  EXPECT_TRUE(client.decide_all(checks, two).admitted());
  const GroupAnswer refused = client.decide_all(checks, two);
  EXPECT_EQ(refused.verdict, Verdict::throttled);
  EXPECT_EQ(refused.retry_after_ms, 10'000);
  EXPECT_EQ(refused.deciding_check, 1);
  EXPECT_EQ(left(client, "monthly", "s"), 4);
}

TEST_F(OneServer, NoGroupIsCutBetweenFrames) {
  std::vector<std::string> names(1000);
  std::vector<Check> checks;
  for (size_t at = 0; at < names.size(); ++at) {
    names[at] = std::string(at % 300, 'n') + std::to_string(at);
    const auto size = static_cast<uint8_t>(at % 16);
    checks.push_back({.policy = "database", .subscription = names[at], .group_size = size});
    checks.resize(checks.size() + std::max(size - 1, 0), {"database", names[at]});
  }
  std::vector<Answer> answers(checks.size());
  client.decide(checks, answers);
  for (size_t at = 0, first = 0; at < names.size(); ++at) {
    const size_t count = std::max<size_t>(at % 16, 1);
    for (const Answer& answer : std::span(answers).subspan(first, count))
      ASSERT_EQ(answer.subscription.remaining, 100 - count);
    first += count;
  }
}

TEST_F(OneServer, AGroupThatCannotBeSentChargesNothing) {
  const std::string name(kMaxNameBytes + 1, 'n');
  EXPECT_EQ(client.decide_all(std::array{Check{"rate", "s"}, Check{"rate", name}}, two).deciding_check, 1);
  EXPECT_EQ(two[1].fault, Fault::name_too_long);
  EXPECT_EQ(client.decide({.policy = "rate", .subscription = "s", .group_size = 2}).fault, Fault::bad_group);
  EXPECT_EQ(client.decide_all(std::array{Check{"rate", "s"}, Check{.operation = Operation::renew}}, two).verdict,
            Verdict::error);
  std::vector<Answer> answers(16);
  EXPECT_EQ(client.decide_all(std::vector(16, Check{"rate", "s"}), answers).verdict, Verdict::error);
  const std::string_view longest = std::string_view(name).substr(1);
  answers.resize(15);
  EXPECT_EQ(client.decide_all(std::vector(15, Check{"tokens", longest, longest, longest}), answers).verdict,
            Verdict::error);
  EXPECT_THAT(client.last_error(), HasSubstr("use TCP"));
  EXPECT_THAT(server.take_frame_types(), IsEmpty());
}

TEST_F(OneServer, SettlesAndHolds) {
  EXPECT_EQ(client.settle({.policy = "monthly", .subscription = "s", .cost = 9}).subscription.remaining, 0);
  std::set<uint64_t> ids;
  for (int cycle = 0; cycle < 2'000; ++cycle) {
    const Hold hold = client.acquire({"jobs", "s"}).hold;
    ASSERT_TRUE(ids.insert(hold.id).second);
    ASSERT_EQ(client.renew(hold.id).hold.ends_in_ms, 2'000);
    ASSERT_TRUE(client.release(hold.id).admitted());
    ASSERT_EQ(client.release(hold.id).fault, Fault::not_held);
  }
}

TEST_F(OneServer, PlainChecksGoInShortFramesAndStillLearnEverything) {
  server.set_tenant("bad", {.blocked = true});
  server.set_tenant("big", {.plan = "pro"});
  EXPECT_EQ(client.decide({"rate", "bad"}).verdict, Verdict::blocked);
  EXPECT_EQ(client.decide({.policy = "rate", .subscription = "s", .cost = 4}).verdict, Verdict::too_costly);
  EXPECT_THAT(server.take_frame_types(), ElementsAre(1, 1));
  EXPECT_EQ(client.decide({"jobs", "s"}).fault, Fault::needs_acquire);
  EXPECT_EQ(client.decide({"nothing", "s"}).fault, Fault::unknown_policy);
  EXPECT_EQ(client.decide({"monthly", "big"}).subscription.remaining, 7'999'999'999);
  EXPECT_EQ(client.decide({"monthly", "big"}).subscription.remaining, 7'999'999'998);
  EXPECT_THAT(server.take_frame_types(), ElementsAre(1, 3, 1, 3, 1, 3, 3));
}

TEST_F(OneServer, AnOldServerGetsWhatItKnowsAndIsNamedForTheRest) {
  server.set_mood(Mood::knows_only_short_frames);
  const std::array checks{Check{"rate", "s"}, Check{.policy = "rate", .subscription = "s", .group_size = 2},
                          Check{"rate", "s"}, Check{"rate", "s"}};
  std::array<Answer, 4> answers;
  client.decide(checks, answers);
  EXPECT_THAT(client.last_error(), HasSubstr("too old"));
  EXPECT_EQ(answers[1].verdict, Verdict::error);
  EXPECT_EQ(answers[2].verdict, Verdict::error);
  EXPECT_EQ(answers[3].subscription.remaining, 1);

  Client fresh(options_for({server.address()}));
  const RoutedAnswer routed = fresh.route({.url = "/?key=s"});
  EXPECT_EQ(routed.answer.subscription.remaining, 0);
  EXPECT_EQ(routed.checks.at(0).policy, "rate");
  EXPECT_EQ(fresh.last_error(), "");
}

TEST_F(OneServer, AReserveIsKeptAndOneOverAHundredCountsAsAll) {
  const Check all_or_nothing{.policy = "rate", .subscription = "s", .reserve_percent = 200};
  EXPECT_TRUE(client.decide(all_or_nothing).admitted());
  EXPECT_EQ(client.decide(all_or_nothing).verdict, Verdict::throttled);
  EXPECT_EQ(client.route({.url = "/?key=s", .reserve_percent = 50}).answer.verdict, Verdict::throttled);
  EXPECT_EQ(client.route({.url = "/?key=s", .reserve_percent = 30}).answer.subscription.remaining, 1);
}

TEST_F(OneServer, AServerFromBeforeReservesIsNamedAndNotTakenForSilent) {
  server.set_mood(Mood::finds_all_malformed);
  ClientOptions options = options_for({server.address()});
  options.on_silence = OnSilence::admit;
  Client lenient(options);
  EXPECT_EQ(lenient.decide({.policy = "rate", .subscription = "s", .reserve_percent = 1}).verdict, Verdict::error);
  EXPECT_THAT(lenient.last_error(), HasSubstr("too old for reserves"));
  EXPECT_EQ(lenient.route({.url = "/?key=s", .reserve_percent = 1}).answer.verdict, Verdict::error);
  EXPECT_THAT(lenient.last_error(), HasSubstr("too old for reserves"));
}

TEST_F(OneServer, ARouteGivesAllItsLimitsAndTheDecidingOne) {
  EXPECT_EQ(client.route({.url = "/v1/x"}).subscription, "127.0.0.1");
  EXPECT_EQ(client.route({.url = "/site", .host = "a.example.com"}).subscription, "a.example.com");
  client.settle({.policy = "database", .subscription = "everyone", .cost = 100});
  const RoutedAnswer routed = client.route({.url = "/v1/x", .client = "192.0.2.1"});
  EXPECT_EQ(routed.answer.verdict, Verdict::throttled);
  EXPECT_EQ(routed.policy, "database");
  ASSERT_EQ(routed.checks.size(), 2);
  EXPECT_EQ(routed.checks[0].subscription, "192.0.2.1");
  EXPECT_EQ(routed.checks[0].answer.subscription.remaining, 3);
}

class TwoServers : public testing::Test {
 protected:
  // A subscription that lives on that server.
  std::string tenant_of(size_t server) const {
    std::string name = "t";
    while (client.home_of(name) != server) name += 't';
    return name;
  }

  std::array<SmallServer, 2> servers;
  ClientOptions options = options_for({servers[0].address(), servers[1].address()});
  Client client{options};
};

TEST_F(TwoServers, ASplitGroupIsRefusedUnlessItMayGoToItsFirstHome) {
  const size_t home = 1 - client.home_of("everyone");
  const std::string tenant = tenant_of(home);
  const std::array checks{Check{"rate", tenant}, Check{"database", "everyone"}};
  const std::array headers{HttpHeader{"X-Tenant", tenant}};
  std::array<Answer, 2> answers;
  EXPECT_EQ(client.decide_all(checks, answers).verdict, Verdict::error);
  EXPECT_THAT(client.last_error(), HasSubstr("different servers"));
  EXPECT_EQ(client.route({.url = "/v1/x", .headers = headers}).answer.verdict, Verdict::error);
  EXPECT_THAT(client.last_error(), HasSubstr("different servers"));
  EXPECT_TRUE(client.decide_all(std::array{checks[0], Check{"monthly", tenant}}, answers).admitted());
  EXPECT_EQ(left(client, "rate", tenant), 2);

  options.on_split_group = OnSplitGroup::first_home;
  Client lenient(options);
  EXPECT_TRUE(lenient.decide_all(checks, answers).admitted());
  EXPECT_EQ(lenient.route({.url = "/v1/x", .headers = headers}).checks.at(2).answer.subscription.remaining, 97);
  EXPECT_EQ(left(client, "rate", tenant), 0);
  EXPECT_EQ(left(client, "database", "everyone"), 100);
}

TEST_F(TwoServers, AHoldIsRenewedWhereItWasGivenAndAnyClientCanReleaseIt) {
  const std::string tenant = tenant_of(1);
  const uint64_t id = client.acquire({"jobs", tenant}).hold.id;
  EXPECT_TRUE(client.renew(id).admitted());
  EXPECT_THAT(servers[0].take_frame_types(), IsEmpty());
  EXPECT_TRUE(Client(options).release(id).admitted());
  EXPECT_EQ(client.renew(id).fault, Fault::not_held);
  EXPECT_EQ(Client(options).release(id).fault, Fault::not_held);
}

TEST_F(TwoServers, AHoldIsNotCalledLostWhileItsServerIsSilent) {
  const std::string tenant = tenant_of(0);
  const uint64_t id = client.acquire({"jobs", tenant}).hold.id;
  servers[0].set_mood(Mood::is_silent);
  options.deadline = 200ms;
  EXPECT_EQ(Client(options).renew(id).fault, Fault::no_answer);
  servers[0].set_mood(Mood::answers);
  EXPECT_TRUE(client.renew(id).admitted());
}

}  // namespace
}  // namespace sluice
