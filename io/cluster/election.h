// Who leads, as each node works it out from the statuses that it has. Buckets need no lease, so nothing here waits for
// etcd: it gives only the order of the nodes, and the lease that settles which of two leaders stays.
#pragma once

#include <cstdint>
#include <string>

#include "io/cluster/peers.h"

namespace sluice::cluster {

// How long a node without a leader waits for the others to notice that too.
inline constexpr uint64_t kWaitForOthersMs = 250;

// Of two leaders, whether the first is the one that stays.
bool outranks(const Status& leader, const Status& other);
// The reached node that leads, and outranks the others that do; or null.
const Peer* best_leader(const Peers& peers);

// For a node that has reached no leader for this long, and could have led: whether it is the one to take over.
bool should_take_over(const Status& self, const Peers& peers, uint64_t seeking_ms);

// Who may be handed the lead.
struct Successor {
  std::string address = {};  // empty: any node
  // Checks would wait for one that has only just hung, so it must have been heard since the handover was asked for.
  uint64_t heard_after_ms = 0;
};
// The best such follower, or null if none can take the lead.
const Peer* best_successor(const Status& self, const Peers& peers, const Successor& wanted);

// For a node that has never had a leader: why it must not begin to lead, or an empty string. If it did so beside a
// cluster that it merely cannot reach, it would grant the full limits again for ever.
std::string why_newcomer_waits(const Peers& peers, const etcd::Roster& roster, uint64_t joined_revision);

}  // namespace sluice::cluster
