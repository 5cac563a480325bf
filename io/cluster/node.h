#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "io/cluster/admin_relay.h"
#include "io/cluster/copier.h"
#include "io/cluster/copy_service.h"
#include "io/cluster/election.h"
#include "io/cluster/forwarder.h"
#include "io/cluster/lead_guard.h"
#include "io/stats/statistics.h"

namespace sluice::cluster {

// What the rest of the server has to say about a node.
struct NodeFacts {
  etcd::Roster roster = {};
  bool has_tenants = false;  // from etcd or from the leader; without them it must not lead
  bool files_differ = false;
  bool is_leaving = false;   // it leads only if no other node can
  bool has_retired = false;  // it is about to end, and must not begin to lead

  bool operator==(const NodeFacts&) const = default;
};

// One node's part in a cluster; docs/architecture.md says how that works. It has no thread, socket or clock of its
// own. Whoever runs it calls begin_turn(), hands it the network's events, and calls end_turn().
class Node {
 public:
  // After this long without a leader, a node refuses checks rather than keep their callers waiting.
  static constexpr uint64_t kPatienceMs = 5'000;
  static constexpr uint64_t kHandoverLimitMs = 1'000;
  static constexpr uint64_t kLeadWithoutEtcdMs = 3'000;

  // `own_rules` are those in force, as they would be published. The host, the network and the group outlive it.
  Node(Identity identity, NodeHost& host, Network& network, WorkerGroup& group, SharedBytes own_rules,
       const SavedCopy& saved);

  void begin_turn();
  [[nodiscard]] NetworkEvents& events() { return context_.links; }
  void end_turn();
  // How long the next turn can wait if nothing comes.
  [[nodiscard]] int sleep_ms() const;

  // These are called within a turn.

  void set_facts(NodeFacts facts);
  // For a node that has had no leader yet, and has put its rules under another seed.
  void set_own_rules(SharedBytes rules) { own_rules_ = std::move(rules); }
  void on_rules_adopted(const std::string& error);
  // The caller holds the lead, and puts the rules in force next.
  void publish_rules(SharedBytes rules) { recorder_.record_rules(std::move(rules)); }
  void relay(AdminRequest request, Respond respond) { relay_.add(std::move(request), std::move(respond)); }
  // Begins to hand the lead over. Returns false if no such node can take it.
  bool hand_over(const Successor& wanted);

  [[nodiscard]] bool can_hand_over(const Successor& wanted) const;
  // Whether some follower that cannot take over yet soon will.
  [[nodiscard]] bool expects_successor() const;
  [[nodiscard]] bool has_follower() const;
  [[nodiscard]] bool have_followers_got_rules() const;
  [[nodiscard]] Role role() const { return role_; }
  [[nodiscard]] const Gaps& gaps() const { return replica_.gaps; }
  [[nodiscard]] Status status() const;
  // Empty once it has a whole copy and can get answers.
  [[nodiscard]] std::string why_not_ready() const;
  [[nodiscard]] ClusterStatistics statistics() const;

  // Any thread may use it.
  LeadGuard lead_guard;

 private:
  struct SteppingDown {
    uint64_t successor_id;  // 0 if it gives way to another leader
    uint64_t began_ms;
    bool is_to_follower;       // and not to a node with a copy of its own
    bool has_stopped = false;  // the last round has been recorded
  };

  // In node.cpp.
  void follow_clock(const Peer& leader);
  void serve_workers(const Peer* leader);
  void trim_backlog();

  // In node_roles.cpp.
  void review_role();
  void review_lead();
  void review_step_down(SteppingDown& step);
  void review_leader();
  void take_over();
  bool step_down(uint64_t successor_id);
  void set_role(Role role, uint64_t leader_id);
  [[nodiscard]] bool has_cluster_decided() const;
  bool give_way_to_saved_copy(uint64_t node_id);

  // In node_report.cpp.
  [[nodiscard]] bool may_lead() const;
  [[nodiscard]] std::string fault_in_address() const;
  [[nodiscard]] uint64_t lag_ms() const;

  Context context_;
  Replica replica_;
  Peers peers_;
  Recorder recorder_;
  CheckService check_service_;
  CopyService copy_service_;
  Forwarder forwarder_;
  Copier copier_;
  AdminRelay relay_;

  NodeFacts facts_;
  SharedBytes own_rules_;  // null once it has led or followed
  Role role_ = Role::seeking;
  uint64_t leader_id_ = 0;
  uint64_t role_since_ms_;
  uint64_t unable_ms_ = 0;  // when it last sought a leader, and could not be one
  std::optional<SteppingDown> stepping_down_;
  uint64_t joined_revision_ = UINT64_MAX;
  bool has_twin_ = false;  // etcd lists another node at this one's address
  bool has_told_of_address_ = false;
  uint64_t reached_etcd_ms_;  // when it last did
  uint64_t served_ms_;        // when the workers' batches last had somewhere to go
  uint64_t followed_ns_ = 0;  // the time in the last status by which the clock was set
  uint64_t next_upkeep_ms_ = 0;
  bool began_cluster_ = false;  // it is the first leader since all nodes were stopped
  uint64_t takeover_count_ = 0;
};

}  // namespace sluice::cluster
