#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "io/cluster/node_thread.h"
#include "io/etcd/membership.h"
#include "io/server/cluster_options.h"
#include "io/server/control_loop.h"
#include "io/server/handover.h"
#include "io/server/rule_keeper.h"
#include "io/server/shared_seed.h"
#include "io/server/shared_services.h"

namespace sluice {

// The control thread's part in a cluster. It joins up the node, which decides and copies on a thread of its own, with
// etcd, the rules, and the pools and tenants.
class ClusterMember {
 public:
  // The rest of the server, which outlives it.
  struct Host {
    ControlLoop& control;
    WorkerGroup& group;
    ServerClock& clock;
    BucketStore& store;
    RuleKeeper& rules;
    TenantHost tenants;
    PoolService::Options pools;
    PoolService::Decide decide;
  };

  // It waits for neither etcd nor the other nodes.
  ClusterMember(const ClusterOptions& options, const Listeners& peer_port, Host host);

  // Call it at every tick, and more often while is_busy().
  void tick();
  [[nodiscard]] bool is_busy() const { return handover_.has_value() || !awaiting_lease_.empty(); }

  // Whether the request is one for the leader, wherever that is.
  static bool is_for_leader(const AdminRequest& request);
  void answer(const AdminRequest& request, const Respond& respond);
  // As RuleKeeper's. On the leader it returns once the followers have the rules too.
  std::vector<std::string> reload();
  void follow_rls_folder(uint64_t real_ms);
  void publish_rules(std::string rules);
  // Returns once the cluster thread has been between two turns, where it holds no pointer into rules or tenants.
  void await_turn() const;

  // A stop has two steps. The node hands the lead over before it drains its ports, and again before it ends, in case
  // it has had to take over meanwhile. After each, call tick() until is_relieved().
  void begin_leaving();
  void retire();
  [[nodiscard]] bool is_relieved() const { return is_relieved_; }

  [[nodiscard]] SharedServices& services() { return services_; }
  [[nodiscard]] const std::string& address() const { return identity_.address; }
  [[nodiscard]] ClusterStatistics statistics();
  [[nodiscard]] bool leads() const { return leads_; }
  // For any thread, even after this is destroyed.
  [[nodiscard]] std::function<std::string()> readiness_probe() const { return node_->readiness_probe(); }

 private:
  struct LeaderRequest {
    AdminRequest request;
    Respond respond;
    uint64_t deadline_ms;  // of its wait for the lease
    bool is_from_follower;
  };

  [[nodiscard]] cluster::NodeThread::Hooks node_hooks();
  [[nodiscard]] uint64_t real_ms() const { return host_.clock.now().real_ms; }
  [[nodiscard]] uint64_t server_ms() const { return host_.clock.now().server_ns / kNsPerMs; }
  cluster::SavedCopy take_saved_copy();
  void take_seed(std::optional<uint64_t> seed);
  [[nodiscard]] uint64_t seed_in_force() const { return host_.rules.rules().policies.history().seed(); }
  void adopt_rules(const std::string& rules, bool starts_over);
  void empty_tables();
  void decide_for_pools(std::span<const Check> checks, std::span<Answer> answers);
  void tell_node();
  void follow_lease();

  // In cluster_member_requests.cpp.
  void answer_for_follower(const AdminRequest& request, const Respond& respond);
  void answer_or_pass_on(LeaderRequest asked);
  void answer_those_waiting();
  void borrow_tenants();
  void ask_for_handover(const AdminRequest& request, const Respond& respond);
  void start_handover(const std::string& address, uint64_t deadline_ms);
  void advance_handover();
  void advance_leaving();

  const Host host_;
  const cluster::Identity identity_;
  cluster::NodeFacts facts_;
  cluster::NodeFacts told_facts_;
  bool leads_ = false;
  bool has_applied_own_files_ = false;  // since it began to lead
  bool has_saved_copy_ = false;         // which no leader's has replaced yet
  bool has_read_seed_ = false;
  bool has_adopted_rules_ = false;
  bool is_borrowing_tenants_ = false;
  bool has_borrowed_tenants_ = false;
  uint64_t lease_revision_ = 0;  // as the services were told
  uint64_t next_look_at_files_ms_ = 0;
  std::deque<LeaderRequest> awaiting_lease_;
  std::optional<Handover> handover_;
  Respond respond_to_handover_;
  uint64_t leave_by_ms_ = 0;
  bool is_relieved_ = false;

  etcd::Membership membership_;
  SharedSeed seed_;
  std::unique_ptr<cluster::NodeThread> node_;
  SharedServices services_;  // destroyed first, since it answers requests through the node
};

}  // namespace sluice
