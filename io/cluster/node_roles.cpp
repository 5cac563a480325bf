// How a node comes to lead, to follow and to step down. election.h has the rules by which it chooses.
#include <algorithm>

#include "io/base/log.h"
#include "io/cluster/election.h"
#include "io/cluster/node.h"
#include "io/worker/borrowed_shards.h"

namespace sluice::cluster {

void Node::review_role() {
  if (role_ == Role::leading) return review_lead();
  if (stepping_down_) review_step_down(*stepping_down_);
  if (role_ == Role::seeking || role_ == Role::following) review_leader();
}

void Node::review_lead() {
  if (const Peer* const rival = best_leader(peers_); rival != nullptr && outranks(rival->status, status())) {
    if (step_down(0)) log_warning("the node at " + rival->address + " has been leading too; this one gives way");
    return;
  }
  // Pools and tenants cannot change under a leader that is cut off from etcd.
  if (context_.now_ms - reached_etcd_ms_ < kLeadWithoutEtcdMs) return;
  const Peer* const successor = best_successor(status(), peers_, {.heard_after_ms = context_.now_ms - kStatusEveryMs});
  if (successor != nullptr && successor->status.reaches_etcd && !successor->status.is_leaving) {
    step_down(successor->status.id);
  }
}

bool Node::hand_over(const Successor& wanted) {
  const Peer* const successor = role_ == Role::leading ? best_successor(status(), peers_, wanted) : nullptr;
  return successor != nullptr && step_down(successor->status.id);
}

bool Node::has_cluster_decided() const {
  if (!began_cluster_ || copy_service_.has_merged()) return true;
  const BorrowedShards shards(context_.group);
  return std::any_of(shards.all().begin(), shards.all().end(),
                     [](const Shard* shard) { return shard->total_counts() != VerdictCounts{}; });
}

// A cluster that has decided nothing yet can take the newer copy as it is, with its seed, and need not merge.
bool Node::give_way_to_saved_copy(uint64_t node_id) {
  if (has_cluster_decided()) return false;
  // If it cannot step down just now, the other node asks again.
  if (const Peer* const peer = peers_.reached_with_id(node_id); peer != nullptr && peer->status.may_lead) {
    if (step_down(node_id)) log_info("the node at " + peer->address + " has saved a newer copy, and takes over");
  }
  return true;
}

bool Node::step_down(uint64_t successor_id) {
  if (!lead_guard.try_to_end_lead()) return false;
  const Peer* const successor = peers_.reached_with_id(successor_id);
  stepping_down_ = {successor_id, context_.now_ms, successor != nullptr && successor->status.copy == Copy::whole};
  set_role(Role::stepping_down, 0);
  return true;
}

void Node::review_step_down(SteppingDown& step) {
  if (!step.has_stopped) {
    const Forwarding& forwarding = *context_.group.forwarding;
    if (forwarding.decider() == Decider::worker || forwarding.is_any_worker_deciding()) return;
    recorder_.stop();
    step.has_stopped = true;
    leader_id_ = step.successor_id;
  }
  const Peer* const successor = peers_.reached_with_id(step.successor_id);
  const bool has_other_leader = best_leader(peers_) != nullptr;
  const bool still_waits =
      successor != nullptr && successor->status.may_lead && context_.now_ms - step.began_ms < kHandoverLimitMs;
  if (still_waits && !has_other_leader) return;
  replica_.has_own_decisions = has_cluster_decided();
  const bool resumes = step.successor_id != 0 && !has_other_leader;
  // Tables that nobody has changed are still the copy that was saved, which the new leader may have missed in its turn.
  if (!resumes && !replica_.has_own_decisions && !step.is_to_follower) {
    replica_.copy_ns = replica_.gaps.latest().saved_ns;
    replica_.copy = replica_.copy_ns != 0 ? Copy::saved : Copy::empty;
    replica_.backlog.restart_at({});
  }
  stepping_down_.reset();
  if (resumes) return take_over();
  copy_service_.hang_up_all();
  set_role(Role::seeking, 0);
}

void Node::review_leader() {
  if (const Peer* const leader = best_leader(peers_)) {
    if (leader->status.id == leader_id_) return;
    log_info("this node follows the leader at " + leader->address);
    return set_role(Role::following, leader->status.id);
  }
  const Status own = status();
  const Peer* const former = peers_.reached_with_id(leader_id_);
  if (former != nullptr && former->status.role == Role::stepping_down) {
    const bool has_all = own.position == former->status.position || own.copy == Copy::saved;
    if (former->status.leader_id == own.id && has_all && own.may_lead) take_over();
    return;
  }
  if (role_ == Role::following) {
    set_role(Role::seeking, 0);
    // The others are told first, with a position that no longer changes.
    copier_.follow(nullptr);
  }
  if (!own.may_lead) unable_ms_ = context_.now_ms;
  if (should_take_over(status(), peers_, context_.now_ms - std::max(role_since_ms_, unable_ms_))) take_over();
}

void Node::take_over() {
  copier_.follow(nullptr);
  const uint64_t now_ns = context_.now_ns();
  if (replica_.copy_ns > now_ns) context_.host.shift_clock(static_cast<int64_t>(replica_.copy_ns - now_ns));
  began_cluster_ = replica_.rules == nullptr;
  if (began_cluster_) {
    replica_.gaps.add({replica_.copy_ns, context_.now_ns()});
    replica_.rules = std::move(own_rules_);
    replica_.rules_digest = Replica::digest_of(*replica_.rules);
  }
  context_.receipts.take_in(std::exchange(replica_.receipts, {}), context_.now_ms);
  recorder_.start();
  replica_.copy = Copy::whole;
  ++takeover_count_;
  lead_guard.begin_lead();
  set_role(Role::leading, 0);
  log_info("this node leads");
}

void Node::set_role(Role role, uint64_t leader_id) {
  role_ = role;
  leader_id_ = leader_id;
  role_since_ms_ = context_.now_ms;
  check_service_.set_open(role == Role::leading);
  copy_service_.set_open(role == Role::leading);
}

}  // namespace sluice::cluster
