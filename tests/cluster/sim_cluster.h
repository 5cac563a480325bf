#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "tests/cluster/sim_node.h"

namespace sluice::test {

// Three simulated nodes, a model of etcd, and clients that keep the books of what they were told.
class SimCluster {
 public:
  static constexpr size_t kNodeCount = 3;
  static constexpr size_t kTenantCount = 8;
  static constexpr uint64_t kLeaseMs = 2'000;

  explicit SimCluster(uint64_t seed) : random(seed), wires(seed + 1) {
    for (size_t tenant = 0; tenant < kTenantCount; ++tenant) tenants_.push_back("tenant-" + std::to_string(tenant));
    for (size_t name = 0; name < 600; ++name) names_.push_back("name-" + std::to_string(name));
  }

  // Nodes differ in their shards, their seeds and their clocks. One with a disk has the clock that it had.
  SimNode& start(size_t index, std::shared_ptr<SimDisk> disk = nullptr, uint64_t bucket_count = 8'000) {
    if (!disk) disk = std::make_shared<SimDisk>(1 + random() % 3, bucket_count, random());
    const int64_t error_ms = has_skewed_clocks ? static_cast<int64_t>(random() % 7'200'000) - 3'600'000 : 0;
    nodes[index].reset();
    nodes[index] = std::make_unique<SimNode>("node-" + std::to_string(index), wires, disk, now_ms, error_ms, random());
    return *nodes[index];
  }
  void start_all() {
    for (size_t index = 0; index < kNodeCount; ++index) start(index);
    settle();
  }

  // Returns its disk.
  std::shared_ptr<SimDisk> kill(size_t index) { return std::exchange(nodes[index], nullptr)->disk; }
  // As a server does on SIGTERM.
  std::shared_ptr<SimDisk> stop(size_t index) {
    SimNode& leaving = *nodes[index];
    leaving.facts.is_leaving = leaving.facts.has_retired = true;
    leaving.node->set_facts(leaving.facts);
    run_until([&] {
      cluster::Node& node = *leaving.node;
      if (leaving.leads() && node.expects_successor()) node.hand_over({});
      const bool is_relieved =
          node.role() != cluster::Role::stepping_down && !(leaving.leads() && node.expects_successor());
      return is_relieved && leaving.is_idle();
    });
    std::erase_if(leases_, [&](const Lease& lease) { return lease.member.id == leaving.id; });
    return kill(index);
  }

  void run(uint64_t ms) {
    for (; ms > 0; --ms) step();
  }
  template <class Condition>
  void run_until(Condition condition, uint64_t limit_ms = 20'000) {
    for (uint64_t ms = 0; !condition(); ++ms) {
      if (ms == limit_ms) throw std::runtime_error("the cluster did not get there in time");
      step();
    }
  }
  // Until there is one leader, with the lease, and every other node follows it closely with a whole copy.
  void settle() {
    run_until([&] {
      const size_t index = leader();
      if (index == kNodeCount || (is_etcd_up && nodes[index]->facts.roster.own_lease_revision == 0)) return false;
      const cluster::Status led = nodes[index]->node->status();
      return std::all_of(nodes.begin(), nodes.end(), [&](const auto& each) {
        if (!each || each->leads()) return true;
        const cluster::Status status = each->node->status();
        return each->is_ready() && status.leader_id == led.id && status.position.term == led.position.term &&
               status.lag_ms < 30 && status.rules_digest == led.rules_digest;
      });
    });
  }
  // kNodeCount unless there is exactly one.
  [[nodiscard]] size_t leader() const {
    const auto leads = [](const auto& each) { return each && each->leads(); };
    if (std::count_if(nodes.begin(), nodes.end(), leads) != 1) return kNodeCount;
    return std::find_if(nodes.begin(), nodes.end(), leads) - nodes.begin();
  }
  [[nodiscard]] size_t some_follower() { return (leader() + 1 + random() % (kNodeCount - 1)) % kNodeCount; }

  std::vector<Answer> ask(size_t index, const std::vector<Check>& checks) {
    std::vector<Answer> answers;
    nodes[index]->ask(checks, [&](std::span<const Answer> given) { answers.assign(given.begin(), given.end()); });
    run_until([&] { return !answers.empty(); });
    return answers;
  }

  // Ends the load, and waits for the last answers.
  void quieten() {
    is_loaded = false;
    run_until([&] {
      return std::all_of(nodes.begin(), nodes.end(), [](const auto& each) { return !each || each->is_idle(); });
    });
    run(100);
    settle();
  }

  // What the leader says has been spent.
  uint64_t spent_by_everyone() {
    return kSimCapacity -
           ask(leader(), {{.policy = "everyone", .subscription = "all", .cost = 0}})[0].subscription.remaining;
  }
  uint64_t spent_by_tenants() {
    uint64_t spent = 0;
    for (const std::string& tenant : tenants_) {
      const int64_t left =
          ask(leader(), {{.policy = "tenant", .subscription = tenant, .cost = 0}})[0].subscription.remaining;
      spent += nodes[leader()]->rules().policies.find("tenant")->common.subscription_most - left;
    }
    return spent;
  }
  void expect_equal_copies() {
    run(200);
    const auto original = nodes[leader()]->disk->entries();
    EXPECT_GT(original.size(), kTenantCount);
    for (const auto& each : nodes) EXPECT_TRUE(!each || each->disk->entries() == original) << each->address;
  }
  [[nodiscard]] uint64_t admitted_since(uint64_t ms) const {
    return admitted_ms.end() - std::lower_bound(admitted_ms.begin(), admitted_ms.end(), ms);
  }
  [[nodiscard]] uint64_t copies_fetched() const {
    uint64_t count = 0;
    for (const auto& each : nodes) count += each ? each->node->statistics().copies : 0;
    return count;
  }

  std::mt19937_64 random;
  SimWires wires;
  uint64_t now_ms = 0;
  std::array<std::unique_ptr<SimNode>, kNodeCount> nodes;
  bool has_skewed_clocks = true;
  bool is_etcd_up = true;
  std::array<bool, kNodeCount> is_cut_from_etcd = {};
  bool is_loaded = true;
  bool loads_leader = true;

  std::vector<uint64_t> admitted_ms;  // when each group was answered
  uint64_t failed_count = 0;
  uint64_t longest_wait_ms = 0;
  uint64_t most_spent_told = 0;  // by everyone, in any answer

 private:
  struct Lease {
    etcd::Member member;
    uint64_t renewed_ms;
  };

  void step() {
    ++now_ms;
    if (now_ms % 10 == 0) step_etcd();
    for (const auto& each : nodes) {
      if (!each || each->is_hung) continue;
      const bool takes_load =
          is_loaded && each->is_ready() && !each->facts.is_leaving && (loads_leader || !each->leads());
      if (takes_load && random() % 3 == 0) send_group(*each);
      if (is_loaded && random() % 500 == 0) each->start_pass();
      each->step();
    }
  }

  // Each group charges one tenant and everyone, so the two sums must stay equal. The last check leaves entries that
  // come and go.
  void send_group(SimNode& node) {
    const std::vector<Check> checks{{.policy = "tenant",
                                     .subscription = tenants_[random() % kTenantCount],
                                     .resource = names_[random() % 50],
                                     .group_size = 2},
                                    {.policy = "everyone", .subscription = "all"},
                                    {.policy = "brief", .subscription = names_[random() % names_.size()]}};
    node.ask(checks, [this, asked_ms = now_ms](std::span<const Answer> answers) {
      longest_wait_ms = std::max(longest_wait_ms, now_ms - asked_ms);
      if (!group_answer(answers.first(2)).admitted()) {
        ++failed_count;
        return;
      }
      admitted_ms.push_back(now_ms);
      most_spent_told = std::max(most_spent_told, kSimCapacity - answers[1].subscription.remaining);
    });
  }

  void step_etcd() {
    if (is_etcd_up) std::erase_if(leases_, [&](const Lease& lease) { return now_ms - lease.renewed_ms > kLeaseMs; });
    if (std::none_of(leases_.begin(), leases_.end(), [&](const Lease& lease) { return lease.member.id == holder_; }))
      holder_ = 0;
    for (size_t index = 0; index < kNodeCount; ++index) {
      SimNode* const each = nodes[index].get();
      if (each == nullptr || each->is_hung) continue;
      etcd::Roster roster = each->facts.roster;
      if (is_etcd_up && !is_cut_from_etcd[index]) {
        roster = renew(*each);
      } else {
        roster.trouble = "no answer";
        roster.own_lease_revision = 0;
      }
      if (roster == each->facts.roster) continue;
      each->facts.roster = roster;
      each->node->set_facts(each->facts);
    }
  }

  etcd::Roster renew(const SimNode& node) {
    auto lease =
        std::find_if(leases_.begin(), leases_.end(), [&](const Lease& each) { return each.member.id == node.id; });
    if (lease == leases_.end()) {
      std::erase_if(leases_, [&](const Lease& each) { return each.member.address == node.address; });
      lease = leases_.insert(leases_.end(), {{node.id, node.address, ++revision_}, 0});
    }
    lease->renewed_ms = now_ms;
    if (holder_ == node.id && !node.leads()) holder_ = 0;
    if (holder_ == 0 && node.leads()) {
      holder_ = node.id;
      holder_revision_ = ++revision_;
    }
    etcd::Roster roster{
        .is_known = true, .lease_holder = holder_, .own_lease_revision = holder_ == node.id ? holder_revision_ : 0};
    for (const Lease& each : leases_) roster.members.push_back(each.member);
    return roster;
  }

  std::vector<std::string> tenants_;
  std::vector<std::string> names_;
  std::vector<Lease> leases_;
  uint64_t revision_ = 0;
  uint64_t holder_ = 0;
  uint64_t holder_revision_ = 0;
};

}  // namespace sluice::test
