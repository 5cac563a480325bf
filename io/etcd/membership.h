#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "io/etcd/client.h"

namespace sluice::etcd {

// All of a cluster's keys begin with this. Those from "leader" to "members/" are read as one range, several times a
// second, so no other key should sort between the two.
inline std::string prefix_of(const std::string& cluster) { return "/sluice/" + cluster + "/"; }
inline std::string leader_key_of(const std::string& cluster) { return prefix_of(cluster) + "leader"; }

struct Member {
  uint64_t id = 0;      // of the process, which draws it when it starts
  std::string address;  // of its peer port, in numbers
  uint64_t joined_revision = 0;

  bool operator==(const Member&) const = default;
};

// What etcd last said.
struct Roster {
  bool is_known = false;        // etcd has listed this node at least once
  std::string trouble;          // why etcd cannot be reached just now; empty if it can
  std::vector<Member> members;  // the earliest first; they stay as they were while there is trouble
  uint64_t lease_holder = 0;    // the id in the leader key; 0 if there is no such key
  // The leader key's create revision if this node holds it, which every change to pools and tenants compares. It is 0
  // as soon as the lease may have ended, by this node's own clock.
  uint64_t own_lease_revision = 0;

  bool operator==(const Roster&) const = default;
};

// Keeps this node listed in etcd under a lease of 2 s, and follows the list, on threads of its own. It never gives up:
// after an outage, or a lease that etcd has ended, it lists the node again.
class Membership {
 public:
  // `on_change` is called on one of those threads, one call at a time, until the destructor returns.
  Membership(const Options& options, const std::string& cluster, Member self,
             std::function<void(const Roster&)> on_change);
  // Revokes the lease, waiting for at most a second.
  ~Membership();

  // While this is set, it takes the leader key whenever that is free. When it is cleared, it gives the key up. Any
  // thread may call it, and it does not block.
  void want_lease(bool is_wanted);

 private:
  class Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sluice::etcd
