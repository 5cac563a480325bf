// What a node says of itself: to the other nodes, to the rest of its server, and to operators.
#include <algorithm>

#include "io/cluster/election.h"
#include "io/cluster/node.h"

namespace sluice::cluster {
namespace {

bool is_leader(Role role) { return role == Role::leading || role == Role::stepping_down; }

MemberStatistics member_at(const std::string& address, const Status& status) {
  constexpr const char* kCopyNames[] = {"too small", "unusable", "joining", "joining", "joining", "whole"};
  return {.address = address,
          .role = is_leader(status.role) ? "leader" : "follower",
          .copy = kCopyNames[static_cast<size_t>(status.copy)],
          .holds_lease = status.lease_revision != 0,
          .files_differ = status.files_differ != 0,
          .lag_ms = status.lag_ms};
}

}  // namespace

Status Node::status() const {
  return {.id = context_.self.id,
          .joined_revision = joined_revision_,
          .lease_revision = facts_.roster.own_lease_revision,
          .leader_id = leader_id_,
          .position = replica_.backlog.end(),
          .copy_ns = replica_.copy_ns,
          .now_ns = context_.now_ns(),
          .calendar_offset_ms = context_.group.calendar_offset_ms,
          .lag_ms = lag_ms(),
          .rules_digest = replica_.rules_digest,
          .answered_batch = forwarder_.answered_batch(),
          .role = role_,
          .copy = replica_.copy,
          .may_lead = may_lead(),
          .is_leaving = facts_.is_leaving,
          .reaches_etcd = facts_.roster.is_known && facts_.roster.trouble.empty(),
          .files_differ = facts_.files_differ};
}

std::string Node::fault_in_address() const {
  if (has_twin_) {
    return "another node has the address " + context_.self.address +
           " too, so the two cannot reach each other; give each its own with --bind or --advertise";
  }
  if (!peers_.seems_unreachable()) return "";
  return "this node reaches others, but none has reached it at " + context_.self.address +
         "; check --advertise, --bind and the firewall";
}

bool Node::may_lead() const {
  if (peers_.seems_unreachable()) return false;
  if (!facts_.has_tenants || facts_.has_retired || !copier_.unfitness().empty()) return false;
  if (replica_.rules != nullptr) return true;
  return !facts_.is_leaving &&
         (role_ == Role::following || why_newcomer_waits(peers_, facts_.roster, joined_revision_).empty());
}

uint64_t Node::lag_ms() const {
  if (is_leader(role_) || replica_.backlog.end().term == 0) return 0;
  const uint64_t now_ns = context_.now_ns();
  return (now_ns - std::min(now_ns, replica_.copy_ns)) / kNsPerMs / context_.self.time_scale;
}

bool Node::can_hand_over(const Successor& wanted) const {
  return role_ == Role::leading && best_successor(status(), peers_, wanted) != nullptr;
}

bool Node::expects_successor() const {
  bool expects = false;
  peers_.for_each([&](const Peer& peer) {
    const Status& status = peer.status;
    expects |= peer.is_reached() && status.copy > Copy::unusable && !status.is_leaving &&
               (status.role == Role::following || status.may_lead || status.reaches_etcd);
  });
  return expects;
}

bool Node::has_follower() const {
  bool has = false;
  peers_.for_each([&](const Peer& peer) {
    has |= peer.is_reached() && peer.status.role == Role::following && peer.status.leader_id == context_.self.id;
  });
  return has;
}

bool Node::have_followers_got_rules() const {
  bool have_all = true;
  peers_.for_each([&](const Peer& peer) {
    const bool follows =
        peer.is_reached() && peer.status.leader_id == context_.self.id && peer.status.rules_digest != 0;
    have_all &= !follows || peer.status.rules_digest == replica_.rules_digest;
  });
  return have_all;
}

// A change of leader takes milliseconds, during which requests wait and do not fail. So that leaves a node ready.
std::string Node::why_not_ready() const {
  if (std::string fault = fault_in_address(); !fault.empty()) return fault;
  if (!copier_.unfitness().empty()) return copier_.unfitness();
  if (replica_.rules == nullptr && role_ == Role::seeking) {
    if (std::string cause = why_newcomer_waits(peers_, facts_.roster, joined_revision_); !cause.empty()) return cause;
  }
  if (!facts_.has_tenants) return "it has not read the tenants from etcd yet";
  if (role_ == Role::seeking && (replica_.copy != Copy::whole || context_.now_ms - role_since_ms_ > kHandoverLimitMs)) {
    return "it has no leader";
  }
  return replica_.copy == Copy::whole ? "" : "it is fetching a copy from the leader";
}

ClusterStatistics Node::statistics() const {
  const Peer* const leader = role_ == Role::following ? peers_.reached_with_id(leader_id_) : nullptr;
  const Status own = status();
  ClusterStatistics cluster{.name = context_.self.cluster,
                            .role = is_leader(role_) ? "leader" : "follower",
                            .members = 1,
                            .lag_ms = own.lag_ms,
                            .leader = is_leader(role_)    ? context_.self.address
                                      : leader != nullptr ? leader->address
                                                          : "",
                            .reaches_etcd = own.reaches_etcd != 0,
                            .trouble = why_not_ready(),
                            .forwarded = forwarder_.forwarded_count(),
                            .takeovers = takeover_count_,
                            .copies = copier_.copy_count(),
                            .nodes = {member_at(context_.self.address, own)}};
  cluster.nodes.front().is_this_node = true;
  peers_.for_each([&](const Peer& peer) {
    if (!peer.is_reached()) {
      const auto is_this_peer = [&](const etcd::Member& member) { return member.address == peer.address; };
      if (std::ranges::any_of(facts_.roster.members, is_this_peer)) cluster.nodes.push_back({peer.address});
      return;
    }
    ++cluster.members;
    MemberStatistics& member = cluster.nodes.emplace_back(member_at(peer.address, peer.status));
    // A node that hangs reports no lag.
    const uint64_t silent_ms = context_.now_ms - peer.heard_ms;
    if (silent_ms > 2 * kStatusEveryMs && !is_leader(peer.status.role)) member.lag_ms += silent_ms;
    if (is_leader(role_) && peer.status.copy == Copy::whole) cluster.lag_ms = std::max(cluster.lag_ms, member.lag_ms);
  });
  std::ranges::sort(cluster.nodes, {}, &MemberStatistics::address);
  return cluster;
}

}  // namespace sluice::cluster
