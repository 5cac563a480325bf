// Writes whose outcome is unknown, and an etcd that is down, hung, wiped or restored.
#include "tests/journal/rig.h"

namespace sluice {
namespace {

using Fault = Relay::Fault;
using testing::ElementsAre;
using testing::IsEmpty;

TEST_F(Journals, AWriteWhoseRequestOrAnswerIsLostIsMadeOnceAndSucceeds) {
  Node& node = start({.is_relayed = true});
  lead(node);
  make_pool(node, 0);
  for (const Fault fault : {Fault::lose_answer, Fault::lose_request}) {
    relay_->plan(fault);
    EXPECT_THAT(claim(node), HasSubstr("web-"));
    EXPECT_TRUE(relay_->has_struck());
    relay_->plan(fault);
    EXPECT_EQ(outcome_of(block(node, fault == Fault::lose_answer ? "one" : "two")), "200");
    EXPECT_TRUE(relay_->has_struck());
  }
  Node& witness = start();
  EXPECT_THAT(instances(witness), ElementsAre("web-1", "web-2"));
  EXPECT_EQ(witness->tenant_count(), 2);
  EXPECT_EQ(node->tenant_count(), 2);
}

TEST_F(Journals, AChangeThatWasMadeUnheardIsNotDeniedAndComesIntoForce) {
  Node& node = start({.is_relayed = true});
  lead(node);
  relay_->plan(Fault::lose_answer_and_hang);
  const AdminResponse response = block(node, "spam");
  EXPECT_EQ(outcome_of(response), "503 OutcomeUnknown");
  EXPECT_THAT(response.body, HasSubstr("may or may not"));
  EXPECT_EQ(outcome_of(block(node, "other")), "503 EtcdUnavailable");
  relay_->resume();
  run_until([&] { return node->takes_changes() && node.blocks("spam"); });
  EXPECT_EQ(node->tenant_count(), 1);
}

TEST_F(Journals, AWriteThatArrivesLateCannotHandAMachineOutAgain) {
  Node& node = start({.is_relayed = true});
  lead(node);
  make_pool(node, 2);
  provision(node);
  relay_->plan(Fault::hold_and_hang);
  EXPECT_EQ(claim(node, "late"), "503 OutcomeUnknown");
  // While the relay hangs, the last attempt to resend is lost too.
  run_until([&] { return outcome_of(block(node, "spam")) == "503 EtcdUnavailable"; });
  relay_->resume();
  run_until([&] { return node->takes_changes(); });
  const uint64_t revision = stored().revision;
  EXPECT_THAT(relay_->deliver_held(), HasSubstr("200 OK"));
  EXPECT_EQ(stored().revision, revision);
  EXPECT_THAT(instances(node), IsEmpty());
  EXPECT_EQ(claim(node), "web-1");
}

TEST_F(Journals, WithoutEtcdReadsGoOnAndChangesAreRefusedUntilItIsBack) {
  Node& node = start();
  lead(node);
  make_pool(node, 1);
  block(node, "spam");
  const std::string claimed = claim(node);
  etcd_->kill();
  run_until([&] { return !node->takes_changes() && !node->pool_statistics(now_ms_).at(0).healthy; });
  EXPECT_TRUE(node->has_trouble());
  EXPECT_EQ(claim(node), "503 EtcdUnavailable");
  const AdminResponse refused = block(node, "acme");
  EXPECT_EQ(outcome_of(refused), "503 EtcdUnavailable");
  EXPECT_THAT(refused.body, HasSubstr("the change was not made"));
  EXPECT_THAT(instances(node), ElementsAre(claimed));
  EXPECT_THAT(texts_named("name", ok(node, "GET", "/v1/tenants")), ElementsAre("spam"));
  Node& newcomer = start({.awaits_loading = false});
  EXPECT_EQ(call(newcomer, "GET", "/v1/tenants").status, 503) << "it must not claim that there are none";
  EXPECT_FALSE(newcomer->is_loaded());

  etcd_->restart();
  run_until([&] { return node->takes_changes() && newcomer->is_loaded(); });
  EXPECT_FALSE(node->has_trouble());
  EXPECT_TRUE(newcomer.blocks("spam"));
  EXPECT_THAT(claim(node), testing::AllOf(HasSubstr("web-"), testing::Ne(claimed)));
}

TEST_F(Journals, RunningNodesPutBackWhatEtcdHasLost) {
  Node &leader = start(), &follower = start();
  lead(leader);
  make_pool(leader, 0);
  const etcd::Listing backup = stored("pools/");
  EXPECT_EQ(claim(leader), "web-1");
  block(leader, "spam");
  run_until([&] { return follower.blocks("spam") && instances(follower).size() == 1; });
  restore("pools/", backup);
  wipe("tenants/");
  run_until([&] { return !stored("tenants/head").entries.empty() && !stored("pools/snapshots/").entries.empty(); });
  EXPECT_TRUE(leader.blocks("spam") && follower.blocks("spam"));
  Node& newcomer = start();
  lead(newcomer);
  EXPECT_TRUE(newcomer.blocks("spam"));
  EXPECT_EQ(claim(newcomer), "web-2");
  run_until([&] { return instances(leader).size() == 2; });
}

}  // namespace
}  // namespace sluice
