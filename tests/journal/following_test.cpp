// Who may change pools and tenants, and how the other nodes learn of it.
#include <fmt/format.h>

#include "tests/journal/rig.h"

namespace sluice {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

TEST_F(Journals, AFollowerKeepsItsTableCurrentAndTouchesNoBucket) {
  Node &leader = start(), &follower = start({.simulates_machines = true});
  lead(leader);
  ok(leader, "PUT", "/v1/tenants/acme", R"({"plan":"pro"})");
  ok(leader, "POST", "/v1/tenants", R"([{"name":"spam","blocked":true},{"name":"own","exempt":true}])");
  make_pool(leader, 2);
  run_until([&] { return follower.blocks("spam") && call(follower, "GET", kPool).status == 200; });
  EXPECT_EQ(follower.find("acme").plan_hash(), follower.rules->policies.hash_plan("pro"));
  EXPECT_TRUE(follower.find("own").is_exempt());
  EXPECT_EQ(follower->tenant_count(), 3);
  for (const char* path : {"/v1/tenants", "/v1/plans"}) EXPECT_EQ(ok(follower, "GET", path), ok(leader, "GET", path));

  ok(leader, "DELETE", "/v1/tenants/spam");
  run_until([&] { return !follower.blocks("spam"); });
  EXPECT_EQ(follower->tenant_count(), 2);
  EXPECT_EQ(outcome_of(block(follower, "acme")), "503 LeaseNotHeld");
  EXPECT_EQ(claim(follower), "503 LeaseNotHeld");
  EXPECT_EQ(outcome_of(call(follower, "GET", "/v1/other")), "404 NotFound");
  EXPECT_EQ(follower.bucket_calls, 0);

  follower.rules = rules_with_seed(99);
  follower->rehash_tenants();
  EXPECT_TRUE(follower.find("own").is_exempt());
  follower.rules = rules_with_seed(2);
  EXPECT_FALSE(follower.find("own").is_exempt()) << "the hashes of the old seed are gone";
}

TEST_F(Journals, SpellingsOfANameRankAndAreListedAsOnOneNode) {
  Node &leader = start(), &follower = start();
  lead(leader);
  const auto expect_in_any_case = [&](uint64_t count, bool is_blocked, bool is_exempt) {
    run_until([&] { return follower->tenant_count() == count; });
    for (Node* node : {&leader, &follower, &start()}) {
      EXPECT_EQ(node->find("ACME", true).is_blocked(), is_blocked) << count;
      EXPECT_EQ(node->find("ACME", true).is_exempt(), is_exempt) << count;
    }
  };
  block(leader, "aCME");
  ok(leader, "PUT", "/v1/tenants/Acme", R"({"exempt":true})");
  expect_in_any_case(2, true, false);
  ok(leader, "PUT", "/v1/tenants/acme", R"({"plan":"pro"})");
  expect_in_any_case(3, false, false);
  for (const char* name : {"acme%00", "acme%00A", "acme!"}) block(leader, name);
  run_until([&] { return follower->tenant_count() == 6; });
  EXPECT_THAT(texts_named("name", ok(follower, "GET", "/v1/tenants")),
              ElementsAre("acme", "Acme", "aCME", "acme\\u0000", "acme\\u0000A", "acme!"));
  for (const char* name : {"acme", "aCME"}) ok(leader, "DELETE", fmt::format("/v1/tenants/{}", name));
  expect_in_any_case(4, false, true);
}

TEST_F(Journals, ADeposedLeaderThatHasNotHeardChangesNothing) {
  Node &deposed = start(), &successor = start();
  for (int round = 0; round < 2; ++round) {
    lead(deposed);
    make_pool(deposed, 2);
    provision(deposed);
    block(deposed, "spam");
    new_lease();  // the journals are as they were, so only the leader key can stop these
    const uint64_t revision = stored().revision;
    const Pending claimed = send(deposed, {"POST", kSet + "/claim"});
    // The second of these would change nothing, and is refused all the same.
    EXPECT_EQ(outcome_of(block(deposed, round == 0 ? "acme" : "spam")), "503 LeaseNotHeld");
    EXPECT_EQ(outcome_of(await(claimed)), "503 LeaseNotHeld");
    EXPECT_EQ(stored().revision, revision);
    EXPECT_FALSE(deposed->takes_changes() || deposed.blocks("acme"));
    EXPECT_THAT(instances(deposed), IsEmpty());
  }
  lead(successor);
  EXPECT_EQ(claim(successor), "web-1");
  lead(deposed);
  EXPECT_EQ(claim(deposed), "web-2");
}

TEST_F(Journals, ARequestWaitsWhileTheNewLeaderCatchesUp) {
  Node& first = start();
  lead(first);
  make_pool(first, 1);
  block(first, "spam");
  const uint64_t lease = new_lease();
  Node& second = start({.awaits_loading = false});
  second->set_lease(lease);
  const Pending claimed = send(second, {"POST", kSet + "/claim"});
  EXPECT_THAT(ok(second, "PUT", "/v1/tenants/spam", R"({"plan":"pro"})"), HasSubstr(R"("blocked":true)"));
  EXPECT_EQ(await(claimed).status, 200);
}

TEST_F(Journals, AHandoverFailsNoRequestAndKeepsEveryClaim) {
  Node &first = start(), &second = start();
  lead(first);
  make_pool(first, 0);
  const Pending waiting = send(first, {"POST", kSet + "/claim", R"({"waitSeconds":60})"});
  EXPECT_THAT(texts_named("id", ok(first, "POST", "/v1/orders/lease")), SizeIs(1));
  std::vector<Pending> pending = {waiting,
                                  send(first, {"POST", "/v1/orders/lease", R"({"waitSeconds":60,"maxDeletes":0})"})};
  for (int count = 0; count < 20; ++count)
    pending.push_back(send(first, {"POST", kSet + "/claim", R"({"waitSeconds":60})"}));
  first->release();
  std::vector<std::string> claimed;
  for (const Pending& each : pending) {
    ASSERT_TRUE(each->has_value());
    ASSERT_EQ(outcome_of(each->value()), "200");
    if (each != pending[1]) claimed.push_back(texts_named("machine", each->value().body).at(0));
  }
  EXPECT_EQ(claim(first), "503 LeaseNotHeld");
  EXPECT_THAT(first->pool_statistics(now_ms_), SizeIs(1));
  EXPECT_THAT(second->pool_statistics(now_ms_), IsEmpty());

  lead(second);
  EXPECT_EQ(instances(second), claimed);
  EXPECT_EQ(second->pool_statistics(now_ms_).at(0).instances, claimed.size());
  run_until([&] { return first->pool_statistics(now_ms_).empty(); });
}

TEST_F(Journals, AClaimThatWaitsGetsItsInstanceWhenTheLeaseEnds) {
  Node& node = start();
  lead(node);
  make_pool(node, 0);
  const Pending waiting = send(node, {"POST", kSet + "/claim", R"({"waitSeconds":60})"});
  EXPECT_EQ(claim(node), "web-2");
  const uint64_t calls = node.bucket_calls;
  node->set_lease(0);
  EXPECT_THAT(texts_named("machine", await(waiting).body), ElementsAre("web-1"));
  EXPECT_EQ(node.bucket_calls, calls);
}

TEST_F(Journals, SimulatedMachinesAreRecordedAndGoOnUnderTheNextLeader) {
  Node &first = start({.simulates_machines = true}), &real = start(), &second = start({.simulates_machines = true});
  lead(first);
  make_pool(first, 2);
  lead(real);
  EXPECT_EQ(claim(real), "503 MachineKindMismatch");
  EXPECT_THAT(real->warnings(), ElementsAre(HasSubstr("add --simulate-machines")));
  EXPECT_EQ(outcome_of(block(real, "spam")), "200");
  lead(second);
  now_ms_ += 5000;
  EXPECT_EQ(second->pool_statistics(now_ms_).at(0).ready, 2);
}

TEST_F(Journals, AClockThatStepsOnAFollowerEndsNoClaim) {
  Node &first = start(), &second = start();
  lead(first);
  make_pool(first, 0);
  ok(first, "POST", kSet + "/claim", R"({"lifetimeSeconds":100})");
  first->release();
  run_until([&] { return instances(second).size() == 1; });
  second->tick(now_ms_ + 1'000'000'000);
  second->handle(
      {"GET", "/v1/pools"}, [](const AdminResponse&) {}, now_ms_ + 1'000'000'000);
  lead(second);
  EXPECT_THAT(instances(second), SizeIs(1));
  now_ms_ += 100'000;
  EXPECT_THAT(instances(second), IsEmpty());
}

TEST_F(Journals, StartingTakingOverAndIdlingWriteNothing) {
  Node& first = start({.folder = "first"});
  lead(first);
  EXPECT_THAT(stored().entries, SizeIs(1)) << "only the leader key";
  make_pool(first, 2);
  provision(first);
  block(first, "spam");
  Node& second = start({.folder = "second"});
  const uint64_t lease = new_lease();
  second->set_lease(lease);
  run_until([&] { return now_ms_ += 3'600'000, second->takes_changes() && first->pool_statistics(now_ms_).empty(); });
  ok(second, "POST", "/v1/orders/lease");
  stop(second);
  EXPECT_EQ(stored().revision, lease);
}

}  // namespace
}  // namespace sluice
