// Large changes, and many.
#include <fmt/format.h>

#include "tests/journal/rig.h"

namespace sluice {
namespace {

using testing::SizeIs;

// More than etcd takes in one request.
std::string many_tenants() {
  std::string body = "[";
  for (int number = 0; number < 3200; ++number) body += fmt::format(R"({{"name":"{:0500}","blocked":true}},)", number);
  body.back() = ']';
  return body;
}

TEST_F(Journals, ALargeChangeIsMadeWhollyOrNotAtAll) {
  tuning_.least_snapshot_interval_bytes = 1 << 30;
  Node &leader = start({.is_relayed = true}), &follower = start();
  lead(leader);
  relay_->plan(Relay::Fault::lose_answer, 2);
  const AdminResponse cut_short = call(leader, "POST", "/v1/tenants", many_tenants());
  EXPECT_EQ(outcome_of(cut_short), "503 EtcdUnavailable");
  EXPECT_THAT(cut_short.body, HasSubstr("the change was not made"));
  EXPECT_THAT(stored("tenants/parts/").entries, SizeIs(3));
  EXPECT_EQ(start()->tenant_count(), 0);

  run_until([&] { return leader->takes_changes(); });
  EXPECT_THAT(ok(leader, "POST", "/v1/tenants", many_tenants()), HasSubstr(R"("changed":3200)"));
  EXPECT_THAT(stored("tenants/parts/").entries, SizeIs(7)) << "the parts of the first try are gone";
  run_until([&] { return follower->tenant_count() == 3200; });
  EXPECT_TRUE(follower.blocks(fmt::format("{:0500}", 3199)));
}

TEST_F(Journals, TheNextLeaderHasEveryMachineOfALargeScaleSet) {
  Node &first = start(), &second = start();
  lead(first);
  make_pool(first, 0);
  ok(first, "PATCH", kSet, R"({"sku":{"capacity":20000}})");
  EXPECT_GT(stored("pools/parts/").entries.size(), 1);
  lead(second);
  EXPECT_EQ(second->pool_statistics(now_ms_).at(0).instances, 20'000);
  EXPECT_EQ(claim(second), "web-20001");
}

TEST_F(Journals, ThousandsOfChangesLeaveFewKeysAndLittleHistory) {
  constexpr int kChanges = 2000;
  tuning_.least_snapshot_interval_bytes = 100 << 10;
  tuning_.kept_history = 0ms;
  Node &leader = start(), &follower = start(), &cut_off = start({.is_relayed = true});
  lead(cut_off);
  block(cut_off, "first");
  const uint64_t early_revision = stored().revision;
  lead(leader);
  relay_->hang();
  for (int number = 0; number < kChanges; ++number) {
    ok(leader, "PUT", fmt::format("/v1/tenants/{}", number % 300),
       number / 300 % 2 ? R"({"plan":null})" : R"({"plan":"pro"})");
  }
  ok(leader, "DELETE", "/v1/tenants/first");
  relay_->resume();
  EXPECT_LT(stored("tenants/").entries.size(), 250);
  EXPECT_THROW(client_->get({kPrefix}, 30s, 0, early_revision), etcd::Error);
  for (Node* node : {&follower, &cut_off, &start()}) {
    run_until([&] { return !node->blocks("first"); });
    EXPECT_EQ(ok(*node, "GET", "/v1/tenants"), ok(leader, "GET", "/v1/tenants"));
    EXPECT_EQ((*node)->tenant_count(), 200);
  }
}

TEST_F(Journals, RecentHistoryIsLeftToEtcdsOtherUsers) {
  tuning_.least_snapshot_interval_bytes = 0;
  Node& node = start();
  lead(node);
  int number = 0;
  // The first change goes with the second snapshot.
  run_until([&] {
    block(node, std::to_string(++number));
    return stored("tenants/changes/0000000000000001").entries.empty();
  });
  stop(node);
  EXPECT_NO_THROW(client_->get({"/other"}, 30s, 0, 1));
}

}  // namespace
}  // namespace sluice
