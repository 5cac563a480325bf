#include "io/etcd/membership.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "tests/etcd/failure.h"
#include "tests/support/etcd_cluster.h"

namespace sluice::etcd {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

// A member that keeps every roster which it was told of.
class Node {
 public:
  Node(const Options& options, uint64_t id, const std::string& cluster = "test", const std::string& address = "")
      : membership(options, cluster, {id, address.empty() ? "127.0.0.1:" + std::to_string(id) : address},
                   [this](const Roster& roster) {
                     const std::lock_guard lock(mutex_);
                     rosters_.push_back(roster);
                     told_.notify_all();
                   }) {}

  Roster await(const std::function<bool(const Roster&)>& condition) {
    std::unique_lock lock(mutex_);
    if (told_.wait_for(lock, kLong, [&] { return condition(rosters_.back()); })) return rosters_.back();
    throw std::runtime_error("the awaited roster never came; trouble: " + rosters_.back().trouble);
  }
  Roster await_members(const std::vector<uint64_t>& ids) {
    return await([&](const Roster& roster) {
      return std::equal(ids.begin(), ids.end(), roster.members.begin(), roster.members.end(),
                        [](uint64_t id, const Member& member) { return id == member.id; });
    });
  }
  Roster await_holder(uint64_t id) {
    return await([&](const Roster& roster) { return roster.is_known && roster.lease_holder == id; });
  }
  uint64_t await_lease(uint64_t after_revision = 0) {
    return await([&](const Roster& roster) {
             return roster.own_lease_revision > after_revision && roster.trouble.empty();
           })
        .own_lease_revision;
  }
  Roster await_trouble() {
    return await([](const Roster& roster) { return !roster.trouble.empty(); });
  }
  std::vector<Roster> rosters() {
    const std::lock_guard lock(mutex_);
    return rosters_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable told_;
  std::vector<Roster> rosters_{1};

 public:
  Membership membership;  // last, so that its threads end first
};

class EtcdMembership : public testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_ETCD(); }

  const KeyRange leader_key{leader_key_of("test")};
};

TEST_F(EtcdMembership, ListsMembersInOrderAndHandsTheKeyOver) {
  const EtcdCluster etcd({.has_tls = true});
  Client client(etcd.options());
  Node first(etcd.options(), 9);
  first.await_members({9});
  std::optional<Node> second(std::in_place, etcd.options(), 2);
  Node stranger(etcd.options(), 5, "test2");
  EXPECT_EQ(first.await_members({9, 2}).members[1].address, "127.0.0.1:2");
  stranger.await_members({5});

  first.membership.want_lease(true);
  const uint64_t revision = first.await_lease();
  EXPECT_EQ(client.get(leader_key, kLong).entries.at(0).create_revision, revision);
  second->membership.want_lease(true);
  EXPECT_EQ(second->await_holder(9).own_lease_revision, 0);

  // For longer than a lease, nothing is written and nothing is reported.
  const size_t reports = first.rosters().size();
  EXPECT_FALSE(client.await_change(with_prefix(""), revision, 2600ms));
  EXPECT_EQ(first.rosters().size(), reports);

  first.membership.want_lease(false);
  second->await_lease(revision);
  EXPECT_EQ(first.await_holder(2).own_lease_revision, 0);

  second.reset();
  EXPECT_TRUE(client.get(leader_key, kLong).entries.empty());
  EXPECT_EQ(first.await_members({9}).lease_holder, 0);
}

TEST_F(EtcdMembership, EndsItsPredecessorsLeaseAndRecoversFromTheEndOfItsOwn) {
  const EtcdCluster etcd;
  Client client(etcd.options());
  const uint64_t old_lease = client.grant_lease(1h, kLong);
  client.commit(
      {.puts = {{prefix_of("test") + "members/07", "127.0.0.1:1", old_lease}, {leader_key.key, "07", old_lease}}},
      kLong);
  Node node(etcd.options(), 1);
  node.membership.want_lease(true);
  const uint64_t revision = node.await_lease();
  EXPECT_FALSE(client.renew_lease(old_lease, kLong));

  client.revoke_lease(client.get(leader_key, kLong).entries.at(0).lease, kLong);
  node.await_lease(revision);
  for (const Roster& roster : node.rosters()) {
    EXPECT_EQ(roster.members.size(), roster.is_known ? 1 : 0);
    EXPECT_EQ(roster.trouble, "");
  }

  // Two live nodes that were given one address come to rest.
  Node twin(etcd.options(), 2, "test", "127.0.0.1:1");
  twin.await([](const Roster& roster) { return roster.members.size() == 2 && roster.lease_holder == 1; });
  EXPECT_FALSE(client.await_change(with_prefix(""), client.get(leader_key, kLong).revision, 200ms));
}

TEST_F(EtcdMembership, ReportsAnOutageAndComesBack) {
  EtcdCluster etcd;
  etcd.kill();
  Node node(etcd.options(), 1);
  node.membership.want_lease(true);
  const Roster early = node.await_trouble();
  EXPECT_THAT(early.trouble, HasSubstr("Connection refused"));
  EXPECT_FALSE(early.is_known);
  etcd.restart();
  node.await_lease();

  std::optional<Node> leaving(std::in_place, etcd.options(), 2);
  node.await_members({1, 2});
  etcd.pause();
  leaving.reset();
  const Roster during = node.await_trouble();
  EXPECT_EQ(during.own_lease_revision, 0);
  EXPECT_EQ(during.members.size(), 2);
  etcd.resume();
  node.await_members({1});
  node.await_lease();
}

TEST_F(EtcdMembership, SitsOutTheLossOfOneMemberOfThreeButNotOfTwo) {
  EtcdCluster etcd({.members = 3});
  const size_t leader = etcd.leader();
  Node node(etcd.options(leader), 1);
  node.membership.want_lease(true);
  node.await_lease();

  etcd.kill(leader);
  const Node other(etcd.options(leader), 2);
  node.await([](const Roster& roster) { return roster.members.size() == 2 && roster.own_lease_revision != 0; });
  for (const Roster& roster : node.rosters()) EXPECT_EQ(roster.trouble, "");

  etcd.kill((leader + 1) % 3);
  node.await([](const Roster& roster) { return !roster.trouble.empty() && roster.own_lease_revision == 0; });
  etcd.restart(leader);
  node.await_lease();
}

}  // namespace
}  // namespace sluice::etcd
