// Whole clusters on one thread, under load, with a seed for every choice of the network and the scheduler.
#include "tests/cluster/sim_cluster.h"
#include "tests/support/seeds.h"

namespace sluice::test {
namespace {

template <class Scenario>
void for_each_seed(uint64_t usual_count, Scenario scenario) {
  const Seeds seeds(usual_count);
  for (uint64_t seed = seeds.first; seed < seeds.end && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("SLUICE_FIRST_SEED=" + std::to_string(seed));
    const SeedOnCrash on_crash(seed);
    SimCluster cluster(seed);
    EXPECT_NO_THROW(scenario(cluster));
  }
}

void expect_exact(SimCluster& cluster) {
  cluster.quieten();
  EXPECT_GT(cluster.admitted_ms.size(), 100U);
  EXPECT_EQ(cluster.failed_count, 0U);
  EXPECT_EQ(cluster.spent_by_everyone(), cluster.admitted_ms.size());
  EXPECT_EQ(cluster.spent_by_tenants(), cluster.admitted_ms.size());
  cluster.expect_equal_copies();
}

TEST(ClusterSimulation, NodesThatJoinUnderLoadGetTheSameEntries) {
  for_each_seed(4, [](SimCluster& cluster) {
    for (size_t index = 0; index < SimCluster::kNodeCount; ++index) {
      cluster.start(index, nullptr, 1'500);  // so full that inserts move entries during the walk
      cluster.run(cluster.random() % 1'000);
    }
    cluster.settle();
    cluster.run(300);
    expect_exact(cluster);
  });
}

// A server's workers outlive its node, and would otherwise write to logs that have been freed.
TEST(ClusterSimulation, ANodeThatEndsWhileItLeadsTakesItsLogsFromTheShards) {
  for_each_seed(1, [](SimCluster& cluster) {
    cluster.start_all();
    SimNode& leader = *cluster.nodes[cluster.leader()];
    EXPECT_TRUE(leader.is_any_shard_noting_changes());
    leader.node.reset();
    EXPECT_FALSE(leader.is_any_shard_noting_changes());
  });
}

TEST(ClusterSimulation, HandoversReloadsAndBrokenLinksForgiveNothingAndNeedNoNewCopy) {
  for_each_seed(3, [](SimCluster& cluster) {
    cluster.start_all();
    for (uint8_t round = 1; round <= 12; ++round) {
      const size_t before = cluster.leader();
      cluster.run_until([&] { return cluster.nodes[before]->reload(round); });
      cluster.run(cluster.random() % 40);
      cluster.run_until([&] { return cluster.nodes[before]->node->hand_over({}); });
      cluster.settle();
      EXPECT_NE(cluster.leader(), before);
      cluster.nodes[cluster.random() % SimCluster::kNodeCount]->sockets.break_some_link();
      cluster.run(100);
    }
    expect_exact(cluster);
    EXPECT_LT(cluster.longest_wait_ms, 250U);
    EXPECT_EQ(cluster.copies_fetched(), 2U);
  });
}

TEST(ClusterSimulation, ReplacingEveryNodeInTurnForgivesNothing) {
  for_each_seed(3, [](SimCluster& cluster) {
    cluster.start_all();
    for (size_t round = 0; round < 6; ++round) {
      const size_t index = round % 2 == 0 ? cluster.leader() : cluster.some_follower();
      cluster.stop(index);
      cluster.run(cluster.random() % 100);
      cluster.start(index);
      cluster.run(cluster.random() % 100);
      cluster.settle();
    }
    expect_exact(cluster);
    EXPECT_LT(cluster.longest_wait_ms, 250U);
  });
}

TEST(ClusterSimulation, AFailoverAppliesNothingTwiceSplitsNoGroupAndForgivesOnlyTheLastMoment) {
  for_each_seed(3, [](SimCluster& cluster) {
    // A caller of the node that is killed gets no answer, and could not say whether it was charged.
    cluster.loads_leader = false;
    cluster.start_all();
    uint64_t forgiven = 0;
    for (size_t round = 0; round < 4; ++round) {
      cluster.is_loaded = true;
      cluster.is_etcd_up = round != 3;
      cluster.run(120 + cluster.random() % 50);
      const uint64_t may_forgive = cluster.admitted_since(cluster.now_ms - 100);
      const size_t index = cluster.leader();
      cluster.kill(index);
      cluster.run(200);
      cluster.quieten();
      const uint64_t spent = cluster.spent_by_everyone();
      ASSERT_LE(spent + forgiven, cluster.admitted_ms.size());
      EXPECT_LE(cluster.admitted_ms.size() - spent - forgiven, may_forgive);
      EXPECT_EQ(cluster.spent_by_tenants(), spent);
      forgiven = cluster.admitted_ms.size() - spent;
      cluster.is_etcd_up = true;
      cluster.start(index);
      cluster.settle();
    }
    EXPECT_EQ(cluster.failed_count, 0U);
    EXPECT_LT(cluster.longest_wait_ms, 100U);
    cluster.expect_equal_copies();
  });
}

// The round of changes arrives, and the answer does not.
TEST(ClusterSimulation, ABatchThatIsSentAgainIsAnsweredAndNotCharged) {
  for_each_seed(3, [](SimCluster& cluster) {
    cluster.is_loaded = false;
    cluster.start_all();
    const size_t leader = cluster.leader();
    SimNode& asker = *cluster.nodes[cluster.some_follower()];
    std::optional<Answer> answer;
    asker.ask({{.policy = "jobs", .subscription = "a", .operation = Operation::acquire}},
              [&](std::span<const Answer> answers) { answer = answers[0]; });
    asker.sockets.is_deaf = true;
    cluster.run(100);
    ASSERT_FALSE(answer);
    const auto charged = cluster.kill(leader)->entries();
    asker.sockets.break_all_links();
    asker.sockets.is_deaf = false;
    cluster.run_until([&] { return answer.has_value(); });
    EXPECT_EQ(answer->subscription.remaining, 1);
    EXPECT_TRUE(charged.contains(answer->hold.id));
    cluster.settle();
    EXPECT_EQ(cluster.nodes[cluster.leader()]->disk->entries(), charged);
  });
}

// Its answer came from the other side, and the leader gets it only when the split has healed.
TEST(ClusterSimulation, WhatWasSentIntoASplitIsNotAppliedWhenItArrivesLate) {
  for_each_seed(4, [](SimCluster& cluster) {
    cluster.is_loaded = false;
    cluster.start_all();
    const size_t leader = cluster.leader();
    const size_t asker = cluster.some_follower();
    const Check charge{.policy = "everyone", .subscription = "all"};
    std::vector<unsigned> statuses;
    const auto put = [&] {
      cluster.nodes[asker]->node->relay({.method = "PUT"},
                                        [&](const AdminResponse& response) { statuses.push_back(response.status); });
    };
    put();
    cluster.ask(asker, {charge});
    cluster.run(100);
    cluster.nodes[leader]->sockets.hold_up_present_links(true);
    for (const auto& other : cluster.nodes) cluster.wires.cut(cluster.nodes[leader]->address, other->address);
    put();
    cluster.ask(asker, {charge});
    cluster.run(100);
    if (cluster.random() % 2 == 0 && !cluster.nodes[asker]->leads()) cluster.stop(asker);
    cluster.wires.mend();
    cluster.run(1'500);
    cluster.nodes[leader]->sockets.hold_up_present_links(false);
    cluster.run(100);
    cluster.settle();
    EXPECT_EQ(cluster.spent_by_everyone(), 2U);
    EXPECT_EQ(statuses, (std::vector<unsigned>{200, 503}));
    EXPECT_EQ(cluster.nodes[leader]->admin_request_count, 1U);
  });
}

TEST(ClusterSimulation, AFollowerThatLagsHoldsNobodyUpAndCatchesUp) {
  for_each_seed(1, [](SimCluster& cluster) {
    cluster.start_all();
    for (const uint64_t hung_ms : {300, 1'500, 11'000}) {
      SimNode& laggard = *cluster.nodes[cluster.some_follower()];
      const size_t leader = cluster.leader();
      const uint64_t copies_before = cluster.copies_fetched();
      laggard.is_hung = true;
      cluster.longest_wait_ms = 0;
      cluster.run(250);
      EXPECT_GT(cluster.nodes[leader]->node->statistics().lag_ms, 150U);
      cluster.run(hung_ms - 250);
      EXPECT_LT(cluster.longest_wait_ms, 50U);
      if (hung_ms > 1'000) laggard.sockets.break_all_links();
      laggard.is_hung = false;
      cluster.run(50);
      cluster.settle();
      EXPECT_EQ(cluster.leader(), leader);
      EXPECT_EQ(cluster.copies_fetched() - copies_before, hung_ms > cluster::Peers::kRememberMs ? 1U : 0U);
    }
    expect_exact(cluster);
  });
}

TEST(ClusterSimulation, BothSidesOfASplitDecideAndTheGreaterUsageStays) {
  for_each_seed(6, [](SimCluster& cluster) {
    cluster.start_all();
    cluster.run(100);
    const size_t alone = cluster.random() % SimCluster::kNodeCount;
    const bool hangs = alone == cluster.leader() && cluster.random() % 2 == 0;
    cluster.nodes[alone]->is_hung = hangs;
    cluster.is_cut_from_etcd[alone] = cluster.random() % 2 == 0;
    for (const auto& other : cluster.nodes) {
      if (!hangs && other != cluster.nodes[alone]) cluster.wires.cut(cluster.nodes[alone]->address, other->address);
    }
    cluster.run(1'000 + cluster.random() % 2 * 1'500);
    const size_t other = (alone + 1) % SimCluster::kNodeCount;
    const Check acquire{.policy = "jobs", .subscription = "a", .operation = Operation::acquire};
    const Check throttle{
        .subscription = "key", .cost = 7, .operation = Operation::throttle, .rate = {10, 3'600'000'000'000}};
    const size_t spender = hangs || cluster.random() % 2 == 0 ? other : alone;
    const std::vector<Answer> taken = cluster.ask(spender, {acquire, acquire, throttle});
    if (!hangs) {
      const size_t rival = spender == alone ? other : alone;
      EXPECT_EQ(cluster.ask(rival, {acquire})[0].subscription.remaining, 1);
      if (cluster.nodes[alone]->leads()) cluster.nodes[alone]->reload(2);
    }
    cluster.wires.mend();
    cluster.nodes[alone]->is_hung = cluster.is_cut_from_etcd[alone] = false;
    cluster.run(1'000);
    cluster.quieten();
    EXPECT_EQ(cluster.failed_count, 0U);
    EXPECT_GE(cluster.spent_by_everyone(), cluster.most_spent_told);
    EXPECT_LE(cluster.spent_by_everyone(), cluster.admitted_ms.size());
    EXPECT_GE(cluster.spent_by_tenants(), cluster.most_spent_told * 9 / 10);
    const std::vector<Answer> after = cluster.ask(cluster.some_follower(), {acquire, throttle});
    EXPECT_EQ(after[0].verdict, Verdict::throttled);
    EXPECT_EQ(after[1].subscription.remaining, 3);
    EXPECT_TRUE(
        cluster.ask(cluster.some_follower(), {{.operation = Operation::release, .hold_id = taken[1].hold.id}})[0]
            .admitted());
    cluster.expect_equal_copies();
  });
}

TEST(ClusterSimulation, TheNewestSavedCopyWinsInAnyOrderOfStarting) {
  for_each_seed(6, [](SimCluster& cluster) {
    cluster.has_skewed_clocks = false;
    cluster.start_all();
    std::array<std::shared_ptr<SimDisk>, SimCluster::kNodeCount> disks;
    std::array<size_t, SimCluster::kNodeCount> order{0, 1, 2};
    std::shuffle(order.begin(), order.end(), cluster.random);
    for (const size_t index : order) {
      cluster.run(150);
      disks[index] = cluster.stop(index);
    }
    cluster.is_loaded = false;
    std::shuffle(order.begin(), order.end(), cluster.random);
    for (const size_t index : order) {
      cluster.run(1 + cluster.random() % 2 * 300);
      cluster.start(index, disks[index]);
      // A stale node that runs alone for a while must not pass for the newest after that.
      for (uint64_t restarts = cluster.random() % 2 * (cluster.random() % 12); restarts > 0; --restarts) {
        cluster.run(200);
        cluster.settle();
        cluster.start(index, cluster.stop(index));
      }
      // Once the cluster has decided something, the copies are merged.
      if (cluster.random() % 4 == 0) cluster.ask(index, {{.policy = "brief", .subscription = "a"}});
    }
    cluster.run(300);
    expect_exact(cluster);
  });
}

TEST(ClusterSimulation, ANodeThatIsTooSmallForwardsAndNeverLeads) {
  for_each_seed(2, [](SimCluster& cluster) {
    cluster.start(0);
    cluster.run(1'500);
    SimNode& small = cluster.start(1, nullptr, 30);
    cluster.run(200);
    EXPECT_NE(small.node->why_not_ready().find("too small"), std::string::npos);
    EXPECT_TRUE(cluster.ask(1, {{.policy = "brief", .subscription = "a"}})[0].admitted());
    EXPECT_FALSE(cluster.nodes[0]->node->hand_over({}));
    cluster.kill(0);
    EXPECT_EQ(cluster.ask(1, {{.policy = "brief", .subscription = "a"}})[0].fault, Fault::no_answer);
    EXPECT_FALSE(small.leads());
  });
}

TEST(ClusterSimulation, ALeaderThatIsCutOffFromEtcdHandsOver) {
  for_each_seed(1, [](SimCluster& cluster) {
    cluster.start_all();
    const size_t before = cluster.leader();
    cluster.is_cut_from_etcd[before] = true;
    cluster.run(cluster::Node::kLeadWithoutEtcdMs + 500);
    EXPECT_NE(cluster.leader(), before);
    expect_exact(cluster);
  });
}

TEST(ClusterSimulation, ANewNodeThatCannotReachTheClusterDoesNotStartAnother) {
  for_each_seed(1, [](SimCluster& cluster) {
    cluster.start(0);
    cluster.settle();
    cluster.wires.cut("node-0", "node-1");
    const SimNode& newcomer = cluster.start(1);
    cluster.run(3'000);
    EXPECT_FALSE(newcomer.leads());
    EXPECT_EQ(newcomer.node->why_not_ready(), "etcd lists a node at node-0, which it cannot reach");
    cluster.wires.mend();
    expect_exact(cluster);
  });
}

TEST(ClusterSimulation, AGroupWithAPolicyThatHasJustBeenRemovedIsDecidedWithoutIt) {
  for_each_seed(2, [](SimCluster& cluster) {
    cluster.is_loaded = false;
    cluster.start_all();
    SimNode& leader = *cluster.nodes[cluster.leader()];
    const size_t follower = cluster.some_follower();
    cluster.run_until([&] { return leader.reload(1); });
    cluster.nodes[follower]->is_slow_to_adopt = true;
    cluster.run(50);
    const std::vector<Check> group{{.policy = "extra", .subscription = "a", .group_size = 2},
                                   {.policy = "everyone", .subscription = "all"}};
    EXPECT_EQ(cluster.ask(follower, group)[0].fault, Fault::unknown_policy);
    EXPECT_EQ(cluster.spent_by_everyone(), 0U);
    cluster.nodes[follower]->is_slow_to_adopt = false;
    cluster.settle();
    cluster.nodes[follower]->is_slow_to_adopt = true;
    cluster.run_until([&] { return leader.reload(2); });
    cluster.run(50);
    EXPECT_TRUE(group_answer(cluster.ask(follower, group)).admitted());
    EXPECT_EQ(cluster.spent_by_everyone(), 1U);
  });
}

TEST(ClusterSimulation, AdminRequestsReachTheLeaderThroughHandovers) {
  for_each_seed(2, [](SimCluster& cluster) {
    cluster.start_all();
    std::vector<AdminResponse> responses;
    for (size_t count = 0; count < 300; ++count) {
      if (const size_t leader = cluster.leader(); count % 20 == 0 && leader < SimCluster::kNodeCount) {
        cluster.nodes[leader]->node->hand_over({});
      }
      cluster.nodes[count % SimCluster::kNodeCount]->node->relay(
          {.method = count % 2 == 0 ? "GET" : "PUT", .body = "!"},
          [&](AdminResponse response) { responses.push_back(std::move(response)); });
      cluster.run(3);
    }
    cluster.run_until([&] { return responses.size() == 300; });
    std::set<std::string> bodies;
    for (const AdminResponse& response : responses) bodies.insert(response.status == 200 ? response.body : "failed");
    EXPECT_FALSE(bodies.contains("failed"));
    EXPECT_GT(bodies.size(), 1U);
  });
}

}  // namespace
}  // namespace sluice::test
