#include "io/cluster/election.h"

#include <tuple>

namespace sluice::cluster {
namespace {

// It is greater for the node that etcd has listed for longer.
auto seniority_of(const Status& status) { return std::tuple(~status.joined_revision, status.id); }

// The newest copy goes before etcd's order. It forgives least, and the other nodes can go on from theirs, since they
// lack only its last few changes.
auto fitness_of(const Status& status) {
  return std::tuple(status.copy, !status.is_leaving, status.copy_ns, seniority_of(status));
}

}  // namespace

bool outranks(const Status& leader, const Status& other) {
  return std::tuple(leader.lease_revision, seniority_of(leader)) >
         std::tuple(other.lease_revision, seniority_of(other));
}

const Peer* best_leader(const Peers& peers) {
  const Peer* best = nullptr;
  peers.for_each([&](const Peer& peer) {
    if (!peer.is_reached() || peer.status.role != Role::leading) return;
    if (best == nullptr || outranks(peer.status, best->status)) best = &peer;
  });
  return best;
}

// A node that seeks takes no more changes. So once all do, they compare the same numbers and make the same choice.
bool should_take_over(const Status& self, const Peers& peers, uint64_t seeking_ms) {
  bool should = self.may_lead != 0;
  peers.for_each([&](const Peer& peer) {
    if (peer.reach == Peer::Reach::lost) return;
    const bool seeks = peer.is_reached() && peer.status.role == Role::seeking;
    if (seeks && fitness_of(self) > fitness_of(peer.status)) return;
    // One that may not lead yet, or does not seek yet, may be about to.
    should &= !(seeks && peer.status.may_lead) && seeking_ms >= kWaitForOthersMs;
  });
  return should;
}

const Peer* best_successor(const Status& self, const Peers& peers, const Successor& wanted) {
  const auto rank_of = [](const Status& status) {
    return std::tuple(!status.is_leaving, status.reaches_etcd, seniority_of(status));
  };
  const Peer* best = nullptr;
  peers.for_each([&](const Peer& peer) {
    const Status& status = peer.status;
    if (!peer.is_reached() || peer.heard_ms <= wanted.heard_after_ms) return;
    if (!wanted.address.empty() && peer.address != wanted.address) return;
    if (status.role != Role::following || status.leader_id != self.id || status.position.term != self.position.term) {
      return;
    }
    // Checks wait while the successor catches up, so it must be close behind.
    const bool is_close = status.lag_ms <= kStatusEveryMs;
    if (status.copy != Copy::whole || !status.may_lead || !is_close || status.rules_digest != self.rules_digest) return;
    if (best == nullptr || rank_of(status) > rank_of(best->status)) best = &peer;
  });
  return best;
}

std::string why_newcomer_waits(const Peers& peers, const etcd::Roster& roster, uint64_t joined_revision) {
  if (!roster.is_known) return "it has not reached etcd" + (roster.trouble.empty() ? "" : ": " + roster.trouble);
  std::string cause;
  peers.for_each([&](const Peer& peer) {
    if (peer.reach == Peer::Reach::untried) cause = "it is calling the node at " + peer.address;
    if (peer.is_reached() && peer.status.role != Role::seeking) cause = "it has not reached the cluster's leader";
  });
  peers.for_each([&](const Peer& peer) {
    for (const etcd::Member& member : roster.members) {
      const bool goes_first = member.id == roster.lease_holder || member.joined_revision < joined_revision;
      if (member.address != peer.address || peer.reach != Peer::Reach::lost || !goes_first) continue;
      cause = peer.refusal.empty() ? "etcd lists a node at " + peer.address + ", which it cannot reach"
                                   : "the node at " + peer.address + " refuses it: " + peer.refusal;
    }
  });
  return cause;
}

}  // namespace sluice::cluster
